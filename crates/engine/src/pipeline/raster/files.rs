//! What a raster is made of, and which part of it is wanted.

use std::sync::Arc;

use seggate_vision::codec::Member;
use seggate_vision::error::Result;
use seggate_vision::geo::Georeference;
use seggate_vision::mosaic::Area;
use seggate_vision::warning::Warning;
use seggate_vision::{Size, Window};

pub struct RasterFiles {
    /// The name of the file or the folder, for messages.
    pub(super) name: Arc<str>,
    pub size: Size,
    pub georeference: Option<Georeference>,
    /// Later members cover earlier ones, where they have data.
    pub(super) members: Vec<Member>,
    /// With `None`, the whole raster is wanted.
    pub(super) area: Option<Area>,
}

impl RasterFiles {
    /// The members that lie outside the `area` are left out.
    pub fn new(
        name: &str,
        size: Size,
        georeference: Option<Georeference>,
        members: Vec<Member>,
        area: Option<Area>,
    ) -> Self {
        let all = Self { name: name.into(), size, georeference, members: Vec::new(), area };
        Self { members: members.into_iter().filter(|member| all.is_wanted(member.place)).collect(), ..all }
    }

    /// A text that changes whenever the pixels do. Hashing a file reads all of it, which an area is meant to spare, so
    /// with an area a file is known by its revision. This blocks.
    pub fn fingerprint(&self) -> Result<String> {
        let of_member = |Member { file, part, place }: &Member| {
            let contents = if self.area.is_some() { file.revision() } else { file.fingerprint() };
            let contents = contents.map_err(|error| file.blame(error))?;
            let is_whole_raster = file.size == self.size && place.size == self.size;
            Ok(if is_whole_raster { contents } else { format!("{contents} {:?}\n", (self.size, part, place)) })
        };
        self.members.iter().map(of_member).collect()
    }

    pub(super) fn is_wanted(&self, window: Window) -> bool {
        self.area.as_ref().is_none_or(|area| area.reaches_into(window))
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Warning> {
        let missed = (self.area.is_some() && self.members.is_empty()).then(|| Warning {
            code: "outside_area",
            message: "the area misses this map, so nothing was read and its layer is empty".into(),
        });
        self.georeference.as_ref().and_then(Georeference::warning).into_iter().chain(missed)
    }

    /// This blocks.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        self.members
            .iter()
            .try_for_each(|Member { file, .. }| file.reopen().map(drop).map_err(|error| file.blame(error)))
    }
}
