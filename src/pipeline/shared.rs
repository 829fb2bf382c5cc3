//! What all requests share: the models, the limits, and the cores.

use std::sync::Arc;

use super::admission::{Admission, Intake, Load, Reservation};
use super::limits::Limits;
use super::workers::Workers;
use crate::error::Result;
use crate::models::Catalog;

pub struct Pipeline {
    pub catalog: Catalog,
    pub limits: Limits,
    pub(super) admission: Admission,
    pub(super) workers: Workers,
}

impl Pipeline {
    /// All later work runs on the caller's runtime, whichever thread asks for it.
    pub fn new(catalog: Catalog, limits: Limits) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self { catalog, limits, admission: Admission::new(limits), workers: Workers::new()? }))
    }

    pub fn load(&self) -> Load {
        self.admission.load()
    }

    /// Counts a file that is about to arrive from the network.
    pub fn intake(&self) -> Intake {
        self.admission.intake()
    }

    /// Sets memory aside for unpacking a request, at once or not at all.
    pub fn reserve_scratch(&self, bytes: u64) -> Result<Reservation> {
        let mut reservation = self.admission.empty_data_reservation();
        reservation.grow_to(bytes).map(|()| reservation)
    }
}
