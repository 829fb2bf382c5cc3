//! Whether a datum needs a shift to WGS 84, by the EPSG registry's transformations.

use proj_core::{
    Coord, CoordinateOperation, CrsDef, Datum, Ellipsoid, GeographicCrsDef, OperationMethod, Transform, lookup_epsg,
    operations_between,
};

pub const WGS84_DATUM: u32 = 6326;
/// China 2000 is defined as a frame of the ITRF, as WGS 84 is, but the registry has no transformation that says so.
const CHINA_2000_DATUM: u32 = 1043;
const WGS84_SYSTEM: u32 = 4326;
/// WGS 84 itself is defined to 2 m.
const MAX_SHIFT_METRES: f64 = 1.5;
const METRES_PER_DEGREE: f64 = 111_320.0;

/// Whether the registry has a transformation to WGS 84, and none that holds at `place` moves it by over
/// [`MAX_SHIFT_METRES`]. `place` is a longitude and a latitude.
pub fn needs_no_shift(datum: &Datum, place: [f64; 2]) -> bool {
    if [WGS84_DATUM, CHINA_2000_DATUM].contains(&datum.epsg()) {
        return true;
    }
    let Some(wgs84) = lookup_epsg(WGS84_SYSTEM).filter(|wgs84| has_size_of(wgs84.datum(), datum.ellipsoid())) else {
        return false;
    };
    let mut operations = operations_between(&in_degrees(datum), &wgs84);
    operations
        .retain(|operation| !operation.deprecated && !matches!(operation.method, OperationMethod::GridShift { .. }));
    let holds_here = |operation: &CoordinateOperation| {
        operation.areas_of_use.iter().any(|area| area.contains_point(Coord::new(place[0], place[1])))
    };
    if operations.iter().any(holds_here) {
        operations.retain(holds_here);
    }
    let shifts = operations.iter().filter_map(|operation| shift_metres(operation, place));
    shifts.reduce(f64::max).is_some_and(|largest| largest <= MAX_SHIFT_METRES)
}

/// The system of longitude and latitude on a datum.
pub fn in_degrees(datum: &Datum) -> CrsDef {
    CrsDef::Geographic(GeographicCrsDef::new(0, datum.clone(), ""))
}

/// Whether the datum's ellipsoid has the same two radii, to a centimetre. GRS 80 and WGS 84 differ by less.
pub fn has_size_of(datum: &Datum, ellipsoid: Ellipsoid) -> bool {
    let own = datum.ellipsoid();
    (own.semi_major_axis() - ellipsoid.semi_major_axis()).abs() < 0.01 && (own.b() - ellipsoid.b()).abs() < 0.01
}

/// The distance between two longitudes and latitudes that lie close together.
pub fn metres_between(from: [f64; 2], to: [f64; 2]) -> f64 {
    let east = wrapped(to[0] - from[0]) * from[1].to_radians().cos();
    east.hypot(to[1] - from[1]) * METRES_PER_DEGREE
}

/// The same longitude, from -180 to 180.
pub fn wrapped(longitude: f64) -> f64 {
    if longitude.abs() <= 180.0 { longitude } else { (longitude + 180.0).rem_euclid(360.0) - 180.0 }
}

fn shift_metres(operation: &CoordinateOperation, place: [f64; 2]) -> Option<f64> {
    let [from, to] = [operation.source_crs_epsg?, operation.target_crs_epsg?].map(|code| format!("EPSG:{code}"));
    let shifted = Transform::from_operation(operation.id?, &from, &to).ok()?.convert((place[0], place[1])).ok()?;
    Some(metres_between(place, shifted.into()))
}
