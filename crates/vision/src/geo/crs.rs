//! Coordinate reference systems.
//!
//! A system is converted to WGS 84 only if all of it is understood, and its datum is known to need no shift. Any other
//! keeps its whole definition, by which GDAL places the result.

use std::sync::Arc;

use proj_core::{CrsDef, Datum, DatumToWgs84, ProjectedCrsDef, Transform, lookup_epsg};

use super::datum::{in_degrees, metres_between, needs_no_shift, wrapped};
use super::wkt::{Node, quotable};
use super::wkt_system::understand;
use crate::error::{Code, Error, Result};

/// How the names start that GDAL reads as a system, besides WKT.
const NAME_PREFIXES: [&str; 6] = ["EPSG:", "ESRI:", "IGNF:", "OGC:", "urn:ogc:def:crs", "+proj="];

#[derive(Clone)]
pub struct Crs {
    /// The system's name, for messages.
    pub name: String,
    /// What GDAL reads as this system: an EPSG code, WKT, a URN or a PROJ string.
    pub definition: String,
    /// From map coordinates to longitude and latitude on the system's own datum, if that is known.
    projection: Option<Projection>,
    converts_to_wgs84: bool,
}

#[derive(Clone)]
enum Projection {
    /// Map coordinates are degrees already.
    Geographic,
    Projected {
        to_degrees: Arc<Transform>,
        from_degrees: Arc<Transform>,
    },
}

/// Each constructor takes `corner`, a point of the picture in map coordinates, since a datum's shift varies by place.
impl Crs {
    pub(super) fn from_epsg(code: u32, corner: [f64; 2]) -> Self {
        let name = format!("EPSG:{code}");
        Self::new(name.clone(), name, registered(code), corner)
    }

    /// `text` is WKT of either version, ESRI's form of it, or a name such as `EPSG:32633`.
    pub(crate) fn from_text(text: &str, corner: [f64; 2]) -> Result<Self> {
        let text = text.trim();
        if let Some(code) = text.strip_prefix("EPSG:").and_then(|code| code.parse().ok()) {
            return Ok(Self::from_epsg(code, corner));
        }
        if NAME_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) {
            return Ok(Self::new(quotable(text), text.into(), None, corner));
        }
        // ESRI writes a vertical system after the horizontal one, with no node around the two.
        let list = format!("LIST[{text}]");
        let list = Node::parse(&list);
        let whole = list.as_ref().and_then(|list| list.children.first());
        let whole = whole.ok_or_else(|| indescribable(&format!("{:?} is not WKT", quotable(text))))?;
        let horizontal = whole.children.first().filter(|_| whole.keyword.starts_with("COMP")).unwrap_or(whole);
        let stated = Self::new(quotable(whole.name()), text.into(), understand(horizontal), corner);
        let Some(coded) = horizontal.epsg_code().map(|code| Self::from_epsg(code, corner)) else { return Ok(stated) };
        // An edited definition may keep the code that it had, so the code alone is trusted only for areas.
        Ok(match (stated.agrees_with(&coded, corner), stated.converts_to_wgs84 && coded.converts_to_wgs84) {
            (true, true) => coded,
            (true, false) => stated,
            (false, _) => {
                Self { projection: stated.projection.or(coded.projection), converts_to_wgs84: false, ..stated }
            }
        })
    }

    /// The system of a file that states none. GDAL takes it for a plane that lies nowhere.
    pub(super) fn unknown(name: &str) -> Self {
        let name = quotable(name);
        Self { definition: format!("LOCAL_CS[\"{name}\"]"), name, projection: None, converts_to_wgs84: false }
    }

    fn new(name: String, definition: String, system: Option<CrsDef>, corner: [f64; 2]) -> Self {
        let projection = system.as_ref().and_then(Projection::of);
        let mut crs = Self { name, definition, projection, converts_to_wgs84: false };
        // The corner of a map of the whole world may lie off the earth.
        let place = crs.to_degrees(corner).unwrap_or_default();
        crs.converts_to_wgs84 =
            crs.projection.is_some() && system.is_some_and(|system| needs_no_shift(system.datum(), place));
        crs
    }

    /// Whether both systems are understood, and give the point the same longitude and latitude to a centimetre.
    pub(crate) fn agrees_with(&self, other: &Self, point: [f64; 2]) -> bool {
        let places = self.to_degrees(point).zip(other.to_degrees(point));
        places.is_some_and(|(own, others)| metres_between(own, others) < 0.01)
    }

    pub fn converts_to_wgs84(&self) -> bool {
        self.converts_to_wgs84
    }

    /// Whether map coordinates are longitude and latitude.
    pub(crate) fn is_geographic(&self) -> bool {
        matches!(self.projection, Some(Projection::Geographic))
    }

    /// Longitude from -180 to 180 and latitude, on the system's own datum. Gives `None` for a point that is not on the
    /// earth.
    pub fn to_degrees(&self, [x, y]: [f64; 2]) -> Option<[f64; 2]> {
        let (longitude, latitude) = match self.projection.as_ref()? {
            Projection::Geographic => (x, y),
            Projection::Projected { to_degrees, .. } => to_degrees.convert((x, y)).ok()?,
        };
        (longitude.abs() <= 540.0 && latitude.abs() <= 90.0 + 1e-9).then(|| [wrapped(longitude), latitude])
    }

    /// The inverse of [`Self::to_degrees`]. Gives `None` for a place that the projection does not show.
    pub fn project(&self, [longitude, latitude]: [f64; 2]) -> Option<[f64; 2]> {
        match self.projection.as_ref()? {
            Projection::Geographic => Some([longitude, latitude]),
            Projection::Projected { from_degrees, .. } => {
                from_degrees.convert((wrapped(longitude), latitude)).ok().map(Into::into)
            }
        }
    }
}

impl Projection {
    fn of(system: &CrsDef) -> Option<Self> {
        if !(6.3e6..6.4e6).contains(&system.datum().ellipsoid().semi_major_axis()) {
            return None;
        }
        let Some(projected) = system.as_projected() else { return Some(Self::Geographic) };
        // The library projects only between two systems that it knows to share a datum, which a nameless one never does.
        let datum = Datum::new(system.datum().ellipsoid(), DatumToWgs84::Identity).ok()?;
        let map = ProjectedCrsDef::new(0, datum.clone(), projected.method(), projected.linear_unit(), "");
        let to_degrees = Transform::from_crs_defs(&CrsDef::Projected(map), &in_degrees(&datum)).ok()?;
        Some(Self::Projected { from_degrees: Arc::new(to_degrees.inverse().ok()?), to_degrees: Arc::new(to_degrees) })
    }
}

/// The horizontal part of a system in the EPSG registry.
pub(super) fn registered(code: u32) -> Option<CrsDef> {
    lookup_epsg(code)?.horizontal_crs()
}

pub(super) fn indescribable(cause: &str) -> Error {
    Code::UnsupportedPicture.because(format!(
        "the picture's coordinate system cannot be passed on: {cause}; state it anew, as with `gdal_translate -a_srs EPSG:CODE INPUT output.tif`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn esri_utm(datum: &str) -> String {
        format!(
            r#"PROJCS["Zone 33",GEOGCS["GCS",DATUM["{datum}",SPHEROID["GRS_1980",6378137.0,298.257222101]],PRIMEM["Greenwich",0.0],
            UNIT["Degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],PARAMETER["False_Easting",500000.0],
            PARAMETER["False_Northing",0.0],PARAMETER["Central_Meridian",15.0],PARAMETER["Scale_Factor",0.9996],
            PARAMETER["Latitude_Of_Origin",0.0],UNIT["Meter",1.0]]"#
        )
    }

    const CORNER: [f64; 2] = [5e5, 5e6];

    fn converts(text: &str) -> bool {
        let crs = Crs::from_text(text, CORNER).unwrap();
        assert!(crs.converts_to_wgs84() || crs.definition == text);
        crs.converts_to_wgs84()
    }

    #[test]
    fn only_systems_that_need_no_datum_shift_are_converted() {
        for code in [4326, 3857, 2263, 7855, 9377, 9794, 2180, 4490] {
            assert!(Crs::from_epsg(code, [10.0, 10.0]).converts_to_wgs84(), "{code}");
        }
        for code in [27700, 4267, 6991, 2100, 1] {
            assert!(!Crs::from_epsg(code, [10.0, 10.0]).converts_to_wgs84(), "{code}");
        }
        assert!(converts(&esri_utm("D_ETRS_1989")));
        assert!(!converts(&esri_utm("D_GGRS_1987")) && !converts(&esri_utm("D_Not_WGS_1984")));
    }

    #[test]
    fn a_system_with_a_part_that_is_not_understood_keeps_its_whole_definition() {
        for part in
            [r#"PARAMETER["Tilt",2]"#, r#"EXTENSION["a","b"]"#, r#"AXIS["X",WEST]"#, r#"AUTHORITY["EPSG","25832"]"#]
        {
            assert!(!converts(&esri_utm("D_ETRS_1989").replace("1.0]]", &format!("1.0],{part}]"))), "{part}");
        }
    }

    #[test]
    fn no_text_causes_a_panic() {
        let mut rng = fastrand::Rng::with_seed(27);
        for _ in 0..2000 {
            let mut text = esri_utm("D_WGS_1984").into_bytes();
            let place = rng.usize(..text.len());
            text[place] = rng.choice(*b"[],\"-.09e ").unwrap();
            let _ = Crs::from_text(&String::from_utf8(text).unwrap(), CORNER);
        }
        assert!(Crs::from_text(&"A[".repeat(100_000), CORNER).is_err());
    }
}
