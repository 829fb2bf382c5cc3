//! How a result picture looks.

use super::fonts::Fonts;
use super::palette::{ColorBy, Colour, class_colour};
use crate::instance::Instance;
use crate::tracking::TrackRef;

/// The colour of an object whose track has no id yet.
const UNCONFIRMED: Colour = [160; 3];

pub struct Style<'a> {
    pub boxes: bool,
    pub labels: bool,
    pub color_by: ColorBy,
    pub opacity: f32,
    /// How far the renders that redact reach past a mask, as a share of its box's longer side.
    pub margin: f32,
    pub fonts: &'a Fonts,
    /// The class names, by id.
    pub names: &'a [String],
    /// In a video, the track of each instance.
    pub tracks: Option<&'a [TrackRef]>,
}

impl Style<'_> {
    /// `index` is the instance's place in the reply.
    pub(super) fn colour(&self, index: usize, instance: &Instance) -> Colour {
        match (self.color_by, self.tracks) {
            (ColorBy::Class, _) => class_colour(instance.class_id),
            (ColorBy::Instance, None) => class_colour(index),
            (ColorBy::Instance, Some(_)) => {
                self.track_id(index).map_or(UNCONFIRMED, |id| class_colour(id as usize - 1))
            }
        }
    }

    pub(super) fn track_id(&self, index: usize) -> Option<u64> {
        self.tracks?.get(index)?.id
    }
}
