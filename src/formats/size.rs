//! A detection's `size`, as a report and as GeoJSON give it.

use seggate_vision::Measurement;
use seggate_vision::error::Result;
use seggate_vision::geo::Georeference;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::rounding::{COORDINATE_DECIMALS, rounded, significant};

/// The mask's area, and the smallest rectangle around its pixels.
#[derive(Serialize, ToSchema)]
pub struct ObjectSize {
    /// In the square of `unit`. Holes do not count.
    area: f64,
    /// The rectangle's longer side, in `unit`.
    length: f64,
    /// The rectangle's shorter side, in `unit`.
    width: f64,
    /// The direction of the longer side, in degrees above -90 and up to 90. It counts anticlockwise from the
    /// picture's horizontal, or from east if the size is taken from a map.
    angle: f64,
    centroid: Centroid,
    /// The unit of `pixel_size`; without one, `m` for a georeferenced picture, and otherwise `px`.
    unit: &'static str,
}

/// The mask's centre of mass, in pixels of the upright original picture.
#[derive(Serialize, ToSchema)]
struct Centroid {
    x: f64,
    y: f64,
}

impl From<Measurement> for ObjectSize {
    fn from(Measurement { area, length, width, angle, centroid, unit }: Measurement) -> Self {
        let [x, y, angle] = [centroid[0], centroid[1], angle].map(|value| rounded(value, 2));
        Self {
            area: significant(area, 10),
            length: significant(length, 6),
            width: significant(width, 6),
            // Both ends of the range are one direction, and adding 0 takes the sign from a negative zero.
            angle: if angle <= -90.0 { 90.0 } else { angle + 0.0 },
            centroid: Centroid { x, y },
            unit,
        }
    }
}

impl ObjectSize {
    /// A GIS makes a column only of a flat property. The centroid is in the coordinates of the feature's geometry.
    pub(super) fn properties(self, place: Option<&Georeference>) -> Result<[(&'static str, Value); 7]> {
        let Self { area, length, width, angle, centroid: Centroid { x, y }, unit } = self;
        let placed = place.map(|place| place.place(&[[x, y]])).transpose()?;
        let [x, y] = placed.and_then(|points| points.first().copied()).unwrap_or([x, y]);
        Ok([
            ("area", area.into()),
            ("length", length.into()),
            ("width", width.into()),
            ("angle", angle.into()),
            ("centroid_x", rounded(x, COORDINATE_DECIMALS).into()),
            ("centroid_y", rounded(y, COORDINATE_DECIMALS).into()),
            ("unit", unit.into()),
        ])
    }
}
