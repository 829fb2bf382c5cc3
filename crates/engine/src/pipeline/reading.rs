//! How one window's reply is read, which also tells a backend what it need not compute.

use std::ops::Range;
use std::sync::Arc;

use seggate_vision::error::Result;
use seggate_vision::tensor::Tensor;
use seggate_vision::{Decoding, Filter, Placement};

use crate::backend::Demand;
use crate::models::Profile;

#[derive(Debug)]
pub struct Reading {
    pub profile: Arc<Profile>,
    pub placement: Placement,
    pub filter: Filter,
}

impl Reading {
    pub fn decode<'a>(&'a self, reply: &'a [Tensor]) -> Result<Decoding<'a>> {
        self.profile.head_for(self.placement).decode(reply, self.placement, &self.filter)
    }
}

impl Demand for Reading {
    fn threshold(&self, class_id: usize) -> f32 {
        self.profile.head.lowest_read(class_id, &self.filter)
    }

    fn prototype_cells(&self, table: &Tensor, grid: [usize; 2]) -> Result<Vec<[Range<usize>; 2]>> {
        let head = self.profile.head_for(self.placement);
        head.cells_read(std::slice::from_ref(table), grid, self.placement, &self.filter)
    }
}
