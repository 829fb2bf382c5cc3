//! GeoTIFF's tags and keys, as the OGC standard 19-008r4 numbers them.

use super::affine::Affine;
use super::crs::registered;

pub(super) const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
pub(super) const PROJECTED_CRS: u16 = 3072;
pub(super) const LINEAR_UNITS: u16 = 3076;
const LINEAR_UNIT_SIZE: u16 = 3077;
const PIXEL_IS_POINT: u16 = 2;
const USER_DEFINED: u16 = 32767;
/// The tag of a key whose value is a double.
const DOUBLE_PARAMS: u16 = 34736;

/// The values of a TIFF's tags. An absent tag is empty.
#[derive(Default)]
pub struct GeoTags {
    pub pixel_scale: Vec<f64>,
    pub tie_points: Vec<f64>,
    pub transformation: Vec<f64>,
    pub keys: Vec<u16>,
    pub doubles: Vec<f64>,
    /// The citations, each ended by `|`.
    pub text: String,
    /// Whether the file has a satellite's rational polynomial coefficients (RPC).
    pub has_polynomials: bool,
}

impl GeoTags {
    /// Whether the file is placed in a way that no affine transform can say.
    pub(super) fn needs_warping(&self) -> bool {
        self.transform().is_none() && (self.has_polynomials || self.tie_points.len() > 6)
    }

    /// The transform from pixels to map coordinates, in the unit of its system.
    pub(super) fn transform(&self) -> Option<Affine> {
        let stated = match (&self.pixel_scale[..], &self.tie_points[..], &self.transformation[..]) {
            // As in GDAL, rows go south whichever sign the scale has.
            (&[across, down, ..], &[column, row, _, x, y, ..], _) if across != 0.0 && down != 0.0 => {
                Affine::shift(x, y).after(Affine::scaling(across, -down.abs())).after(Affine::shift(-column, -row))
            }
            (.., &[a, b, _, c, d, e, _, f, ..]) => Affine([[a, b, c], [d, e, f]]),
            _ => return None,
        };
        let to_centre = if self.code(RASTER_TYPE) == Some(PIXEL_IS_POINT) { -0.5 } else { 0.0 };
        // A file may name a system in metres, and count in feet.
        let system = self.code(PROJECTED_CRS).and_then(|code| registered(code.into()));
        let units =
            self.unit_metres().zip(system.and_then(|system| Some(system.as_projected()?.linear_unit_to_meter())));
        let ratio = units.map(|(own, of_crs)| own / of_crs).filter(|ratio| (ratio - 1.0).abs() > 1e-9).unwrap_or(1.0);
        Some(Affine::scaling(ratio, ratio).after(stated).after(Affine::shift(to_centre, to_centre)))
    }

    pub(super) fn unit_metres(&self) -> Option<f64> {
        match self.code(LINEAR_UNITS) {
            Some(9001) => Some(1.0),
            Some(9002) => Some(0.3048),
            Some(9003) => Some(1200.0 / 3937.0),
            Some(9036) => Some(1000.0),
            _ => self.double(LINEAR_UNIT_SIZE),
        }
    }

    /// After a header of four numbers, each key has four: its id, its tag, a count, and its value or index.
    pub(super) fn entry(&self, key: u16) -> Option<[u16; 4]> {
        self.keys.as_chunks().0.iter().skip(1).copied().find(|entry| entry[0] == key)
    }

    pub(super) fn code(&self, key: u16) -> Option<u16> {
        let [_, tag, _, code] = self.entry(key)?;
        (tag == 0 && code != 0 && code != USER_DEFINED).then_some(code)
    }

    pub(super) fn double(&self, key: u16) -> Option<f64> {
        self.doubles_of(key)?.first().copied()
    }

    pub(super) fn doubles_of(&self, key: u16) -> Option<&[f64]> {
        let [_, tag, count, index] = self.entry(key)?;
        let values = self.doubles.get(usize::from(index)..)?.get(..usize::from(count))?;
        (tag == DOUBLE_PARAMS && values.iter().all(|value| value.is_finite())).then_some(values)
    }

    /// The citation that starts with `prefix`, without it.
    pub(super) fn citation(&self, prefix: &str) -> Option<&str> {
        self.text.split('|').find_map(|citation| citation.strip_prefix(prefix))
    }
}
