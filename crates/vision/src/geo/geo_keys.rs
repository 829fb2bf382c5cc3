//! GeoTIFF's tags and keys, as the OGC standard 19-008r4 numbers them.

use super::affine::Affine;
use super::crs::Crs;

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const GEODETIC_CRS: u16 = 2048;
const GEODETIC_DATUM: u16 = 2050;
const PROJECTED_CRS: u16 = 3072;
const PROJECTION: u16 = 3074;
const PROJECTION_METHOD: u16 = 3075;
const LINEAR_UNITS: u16 = 3076;
const LINEAR_UNIT_SIZE: u16 = 3077;
const GEOGRAPHIC_MODEL: u16 = 2;
const PIXEL_IS_POINT: u16 = 2;
const USER_DEFINED: u16 = 32767;
/// The tag of a key whose value is a double.
const DOUBLE_PARAMS: u16 = 34736;
/// Each of PROJ's parameters, with the keys that may hold it.
const PARAMETERS: [(&str, &[u16]); 7] = [
    ("lat_1", &[3078]),
    ("lat_2", &[3079]),
    ("lon_0", &[3080, 3084, 3088]),
    ("lat_0", &[3081, 3085, 3089]),
    ("x_0", &[3082, 3086, 3090]),
    ("y_0", &[3083, 3087, 3091]),
    ("k_0", &[3092, 3093]),
];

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

    /// The transform from pixels to map coordinates, in the unit of [`Self::crs`].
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
        let units = self.unit_metres().zip(self.crs().and_then(|crs| crs.unit_metres()));
        let ratio = units.map(|(own, of_crs)| own / of_crs).filter(|ratio| (ratio - 1.0).abs() > 1e-9).unwrap_or(1.0);
        Some(Affine::scaling(ratio, ratio).after(stated).after(Affine::shift(to_centre, to_centre)))
    }

    pub(super) fn crs(&self) -> Option<Crs> {
        let is_geographic = self.code(MODEL_TYPE) == Some(GEOGRAPHIC_MODEL);
        if let Some(code) = self.code(if is_geographic { GEODETIC_CRS } else { PROJECTED_CRS }) {
            return Some(Crs::from_epsg(code));
        }
        if let Some(wkt) = self.text.split('|').find_map(|citation| citation.strip_prefix("ESRI PE String = ")) {
            return Some(Crs::from_text(wkt));
        }
        let name = self.text.split('|').next().filter(|name| !name.is_empty()).unwrap_or("a user-defined system");
        let projection = if is_geographic { Some("+proj=longlat".into()) } else { self.projection() };
        match projection.zip(self.datum()) {
            Some((projection, datum)) => {
                Some(Crs::from_proj_string(format!("{name:.100}"), &format!("{projection} {datum}")))
            }
            None => self.entry(MODEL_TYPE).map(|_| Crs::unknown(name)),
        }
    }

    /// The part of a PROJ string that says how a user-defined system is projected.
    fn projection(&self) -> Option<String> {
        let unit = self.unit_metres()?;
        let name = match (self.code(PROJECTION), self.code(PROJECTION_METHOD)) {
            (Some(zone @ 16001..=16060), _) => {
                return Some(format!("+proj=utm +zone={} +to_meter={unit}", zone - 16000));
            }
            (Some(zone @ 16101..=16160), _) => {
                return Some(format!("+proj=utm +zone={} +south +to_meter={unit}", zone - 16100));
            }
            (_, Some(1)) => "tmerc",
            (_, Some(8)) => "lcc",
            (_, Some(10)) => "laea",
            (_, Some(11)) => "aea",
            (_, Some(16)) => "sterea",
            _ => return None,
        };
        let parameters = PARAMETERS.iter().filter_map(|&(parameter, keys)| {
            let value = keys.iter().find_map(|&key| self.double(key))?;
            Some(format!(" +{parameter}={}", if matches!(parameter, "x_0" | "y_0") { value * unit } else { value }))
        });
        Some(format!("+proj={name}{} +to_meter={unit}", parameters.collect::<String>()))
    }

    /// The part of a PROJ string that gives the datum.
    fn datum(&self) -> Option<&'static str> {
        // The geographic system of each older datum has a code that is lower by 2000.
        let of_datum = || self.code(GEODETIC_DATUM).filter(|code| (6000..7000).contains(code)).map(|code| code - 2000);
        Crs::proj_string_of(self.code(GEODETIC_CRS).or_else(of_datum)?)?.strip_prefix("+proj=longlat ")
    }

    fn unit_metres(&self) -> Option<f64> {
        match self.code(LINEAR_UNITS) {
            Some(9001) => Some(1.0),
            Some(9002) => Some(0.3048),
            Some(9003) => Some(1200.0 / 3937.0),
            _ => self.double(LINEAR_UNIT_SIZE),
        }
    }

    /// After a header of four numbers, each key has four: its id, its tag, a count, and its value or index.
    fn entry(&self, key: u16) -> Option<[u16; 4]> {
        self.keys.as_chunks().0.iter().skip(1).copied().find(|entry| entry[0] == key)
    }

    fn code(&self, key: u16) -> Option<u16> {
        let [_, tag, _, code] = self.entry(key)?;
        (tag == 0 && code != 0 && code != USER_DEFINED).then_some(code)
    }

    fn double(&self, key: u16) -> Option<f64> {
        let [_, tag, _, index] = self.entry(key)?;
        self.doubles.get(usize::from(index)).copied().filter(|value| tag == DOUBLE_PARAMS && value.is_finite())
    }
}
