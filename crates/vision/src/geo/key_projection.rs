//! The projection in a GeoTIFF's keys, as the `PROJECTION` and `PARAMETER` nodes of GDAL's WKT.

use super::crs::indescribable;
use super::geo_keys::GeoTags;
use crate::error::Result;

pub const PROJECTION: u16 = 3074;
pub const PROJECTION_METHOD: u16 = 3075;
const FIRST_PARALLEL: u16 = 3078;
const SCALE: &[u16] = &[3092, 3093];
/// WKT's two ways to name the latitude and longitude of a projection's middle.
const ORIGIN: [&str; 2] = ["latitude_of_origin", "central_meridian"];
const CENTRE: [&str; 2] = ["latitude_of_center", "longitude_of_center"];

impl GeoTags {
    /// `unit` is the length of the map's unit, in metres.
    pub(super) fn projection_wkt(&self, unit: f64) -> Result<String> {
        let (method, parameters) = match (self.code(PROJECTION_METHOD), self.code(PROJECTION)) {
            (Some(method), _) => self.stated_projection(method)?,
            (None, Some(code @ 16001..=16060)) => utm(code - 16000, 0.0, unit),
            (None, Some(code @ 16101..=16160)) => utm(code - 16100, 1e7, unit),
            (None, Some(code)) => return Err(indescribable(&format!("its projection, EPSG:{code}, is not known"))),
            (None, None) => return Err(indescribable("it states no projection")),
        };
        let parameters = parameters.iter().map(|(name, value)| format!(r#",PARAMETER["{name}",{value}]"#));
        Ok(format!(r#"PROJECTION["{method}"]{}"#, parameters.collect::<String>()))
    }

    fn stated_projection(&self, code: u16) -> Result<Projection> {
        let (method, [latitude, longitude], has_scale) = match code {
            1 => ("Transverse_Mercator", ORIGIN, true),
            3 => ("Hotine_Oblique_Mercator", CENTRE, true),
            4 => ("Laborde_Oblique_Mercator", CENTRE, true),
            7 if self.double(FIRST_PARALLEL).is_some() => ("Mercator_2SP", ORIGIN, false),
            7 => ("Mercator_1SP", ORIGIN, true),
            8 => ("Lambert_Conformal_Conic_2SP", ORIGIN, false),
            9 => ("Lambert_Conformal_Conic_1SP", ORIGIN, true),
            10 => ("Lambert_Azimuthal_Equal_Area", CENTRE, false),
            11 => ("Albers_Conic_Equal_Area", CENTRE, false),
            12 => ("Azimuthal_Equidistant", CENTRE, false),
            13 => ("Equidistant_Conic", CENTRE, false),
            14 => ("Stereographic", ORIGIN, true),
            15 => ("Polar_Stereographic", ORIGIN, true),
            16 => ("Oblique_Stereographic", ORIGIN, true),
            17 => ("Equirectangular", ORIGIN, false),
            18 => ("Cassini_Soldner", ORIGIN, false),
            19 => ("Gnomonic", ORIGIN, false),
            20 => ("Miller_Cylindrical", CENTRE, false),
            21 => ("Orthographic", ORIGIN, false),
            22 => ("Polyconic", ORIGIN, false),
            23 => ("Robinson", CENTRE, false),
            24 => ("Sinusoidal", CENTRE, false),
            25 => ("VanDerGrinten", ORIGIN, false),
            26 => ("New_Zealand_Map_Grid", ORIGIN, false),
            27 => ("Transverse_Mercator_South_Orientated", ORIGIN, true),
            28 => ("Cylindrical_Equal_Area", ORIGIN, false),
            9815 => ("Hotine_Oblique_Mercator_Azimuth_Center", CENTRE, true),
            _ => return Err(indescribable(&format!("its projection method, {code}, is not known"))),
        };
        // Each parameter has the keys that may hold it, and the value that GDAL gives it if none does.
        let parameters: [(&str, &[u16], Option<f64>); 9] = [
            (latitude, if code == 8 { &[3085, 3081, 3089] } else { &[3081, 3085, 3089] }, None),
            (longitude, if code == 8 { &[3084, 3080, 3088] } else { &[3095, 3080, 3084, 3088] }, Some(0.0)),
            ("standard_parallel_1", &[FIRST_PARALLEL], None),
            ("standard_parallel_2", &[3079], None),
            ("azimuth", &[3094], None),
            ("rectified_grid_angle", &[3096], method.starts_with("Hotine").then_some(90.0)),
            ("scale_factor", SCALE, has_scale.then_some(1.0)),
            ("false_easting", &[3082, 3090, 3086], Some(0.0)),
            ("false_northing", &[3083, 3091, 3087], Some(0.0)),
        ];
        let stated = parameters.into_iter().filter_map(|(name, keys, default)| {
            Some((name, keys.iter().find_map(|&key| self.double(key)).or(default)?))
        });
        Ok((method, stated.collect()))
    }
}

/// A method's name, and its parameters.
type Projection = (&'static str, Vec<(&'static str, f64)>);

fn utm(zone: u16, false_northing_metres: f64, unit: f64) -> Projection {
    let parameters = vec![
        ("latitude_of_origin", 0.0),
        ("central_meridian", f64::from(zone) * 6.0 - 183.0),
        ("scale_factor", 0.9996),
        ("false_easting", 5e5 / unit),
        ("false_northing", false_northing_metres / unit),
    ];
    ("Transverse_Mercator", parameters)
}
