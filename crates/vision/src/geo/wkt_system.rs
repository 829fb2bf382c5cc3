//! What a system in GDAL's or ESRI's WKT 1 means. One node, parameter or unit that is not understood gives `None`.
//!
//! The libraries that read WKT pass over the parameters that they do not know, which can move a map by 2,000 km.

use proj_core::{
    CrsDef, Datum, DatumToWgs84, Ellipsoid, GeographicCrsDef, LinearUnit, ProjectedCrsDef, ProjectionMethod,
    lookup_datum_code_for_name, lookup_datum_epsg, lookup_epsg,
};

use super::datum::{WGS84_DATUM, has_size_of};
use super::wkt::{Node, normalised};
use super::wkt_projection::projection_method;

const WEB_MERCATOR: u32 = 3857;
/// WKT 1 cannot say that web maps project from a sphere, so GDAL adds this PROJ string.
const WEB_MERCATOR_EXTENSION: &str =
    "+proj=merc +a=6378137 +b=6378137 +lat_ts=0 +lon_0=0 +x_0=0 +y_0=0 +k=1 +units=m +nadgrids=@null +wktext +no_defs";

pub fn understand(system: &Node) -> Option<CrsDef> {
    match system.keyword.as_str() {
        "GEOGCS" => Some(CrsDef::Geographic(GeographicCrsDef::new(0, datum_of(system)?, ""))),
        "PROJCS" => projected(system),
        _ => None,
    }
}

fn projected(system: &Node) -> Option<CrsDef> {
    if let Some(extension) = system.child("EXTENSION") {
        let is_web_mercator =
            extension.values.get(1)?.replace(".0", "").split_whitespace().eq(WEB_MERCATOR_EXTENSION.split(' '));
        return lookup_epsg(WEB_MERCATOR).filter(|_| is_web_mercator);
    }
    let datum = datum_of(system.child("GEOGCS")?)?;
    let unit = LinearUnit::from_meters_per_unit(system.child("UNIT")?.number(1)?).ok()?;
    let method = projection_method(system, unit)?;
    let is_plain = system.has_only(&["GEOGCS", "PROJECTION", "PARAMETER", "UNIT", "AXIS", "AUTHORITY"]);
    let is_polar = match method {
        ProjectionMethod::PolarStereographic { .. } => true,
        ProjectionMethod::LambertAzimuthalEqualArea { lat0, .. } => lat0.abs() == 90.0,
        _ => false,
    };
    // At a pole, both axes point north, or both south.
    let has_polar_axes = is_polar && matches!(&directions(system)[..], [first, second] if first == second);
    let suits_datum = !matches!(method, ProjectionMethod::WebMercator) || datum.epsg() == WGS84_DATUM;
    (is_plain && suits_datum && (has_usual_axes(system) || has_polar_axes))
        .then(|| CrsDef::Projected(ProjectedCrsDef::new(0, datum, method, unit, "")))
}

/// The datum of a geographic system that counts degrees from Greenwich. It has an EPSG code only if the registry's
/// shifts hold for it.
fn datum_of(system: &Node) -> Option<Datum> {
    let datum = system.child("DATUM")?;
    let is_plain = system.has_only(&["DATUM", "PRIMEM", "UNIT", "AXIS", "AUTHORITY"])
        && datum.has_only(&["SPHEROID", "TOWGS84", "AUTHORITY"])
        && system.child("PRIMEM")?.number(1)? == 0.0
        && (system.child("UNIT")?.number(1)?.to_degrees() - 1.0).abs() < 1e-8
        && has_usual_axes(system);
    let spheroid = datum.child("SPHEROID").filter(|_| is_plain)?;
    let ellipsoid = match (spheroid.number(1)?, spheroid.number(2)?) {
        (radius, 0.0) => Ellipsoid::sphere(radius).ok()?,
        (radius, inverse_flattening) => Ellipsoid::from_a_rf(radius, inverse_flattening).ok()?,
    };
    // As in GDAL, a shift that the file states wins over the datum's name.
    let code = match datum.child("TOWGS84") {
        Some(shift) => (0..shift.values.len()).all(|index| shift.number(index) == Some(0.0)).then_some(WGS84_DATUM),
        None => lookup_datum_code_for_name(datum.name()).or_else(|| datum.epsg_code()),
    };
    let known = code.and_then(lookup_datum_epsg).filter(|known| has_size_of(known, ellipsoid));
    known.or_else(|| Datum::new(ellipsoid, DatumToWgs84::Unknown).ok())
}

/// A raster's map coordinates have east first, in whichever order its system lists the axes.
fn has_usual_axes(system: &Node) -> bool {
    let mut directions = directions(system);
    directions.sort();
    directions.is_empty() || directions == ["east", "north"]
}

fn directions(system: &Node) -> Vec<String> {
    system.all("AXIS").map(|axis| normalised(axis.values.get(1).unwrap_or(&""))).collect()
}
