//! The coordinate system in a GeoTIFF's keys. One that has no EPSG code is written out as WKT, as GDAL would.

use proj_core::datum::WGS84;
use proj_core::{Datum, lookup_datum_epsg, lookup_ellipsoid_code_for_datum};

use super::crs::{Crs, indescribable, registered};
use super::datum::has_size_of;
use super::geo_keys::{GeoTags, LINEAR_UNITS, MODEL_TYPE, PROJECTED_CRS};
use super::key_projection::{PROJECTION, PROJECTION_METHOD};
use super::wkt::quotable;
use crate::error::Result;

const GEODETIC_CRS: u16 = 2048;
const GEODETIC_DATUM: u16 = 2050;
const PRIME_MERIDIAN: u16 = 2051;
const ANGULAR_UNITS: u16 = 2054;
const ELLIPSOID: u16 = 2056;
const SEMI_MAJOR_AXIS: u16 = 2057;
const SEMI_MINOR_AXIS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const PRIME_MERIDIAN_LONGITUDE: u16 = 2061;
const TO_WGS84: u16 = 2062;
const GEOGRAPHIC_MODEL: u16 = 2;
const GREENWICH: u16 = 8901;
/// GDAL may work a system out from a citation that has one of these words.
const ZONE_WORDS: [&str; 3] = ["UTM", "State Plane", "StatePlane"];
const DEGREES: [u16; 2] = [9102, 9122];

impl GeoTags {
    /// Gives `None` if the keys state no system. `corner` is a point of the picture, in map coordinates.
    pub(super) fn crs(&self, corner: [f64; 2]) -> Result<Option<Crs>> {
        let is_projected = [PROJECTED_CRS, PROJECTION, PROJECTION_METHOD].iter().any(|&key| self.code(key).is_some());
        let is_geographic = self.code(MODEL_TYPE).map_or(!is_projected, |model| model == GEOGRAPHIC_MODEL);
        let has_datum =
            [GEODETIC_CRS, GEODETIC_DATUM, ELLIPSOID, SEMI_MAJOR_AXIS].iter().any(|&key| self.entry(key).is_some());
        let esri = self.citation("ESRI PE String = ");
        let code = match is_geographic {
            true => self.code(GEODETIC_CRS).filter(|_| esri.is_none() || self.code(MODEL_TYPE).is_some()),
            false => self.code(PROJECTED_CRS),
        };
        let definition = match (code, esri) {
            (Some(code), _) => return self.coded_crs(code.into(), corner).map(Some),
            (_, Some(wkt)) => wkt.into(),
            _ if is_geographic && (has_datum || self.code(MODEL_TYPE).is_some()) => self.geographic_wkt()?,
            _ if is_projected && !is_geographic => self.projected_definition()?,
            _ if ZONE_WORDS.iter().any(|word| self.text.contains(word)) => {
                return Err(indescribable("only a citation names its projection"));
            }
            _ => return Ok(None),
        };
        Crs::from_text(&definition, corner).map(Some)
    }

    /// Programs differ on whether a code or the keys beside it count, so a file in which they disagree is refused.
    fn coded_crs(&self, code: u32, corner: [f64; 2]) -> Result<Crs> {
        let crs = Crs::from_epsg(code, corner);
        let Some(system) = registered(code) else { return Ok(crs) };
        let has_other_datum = self.datum().is_some_and(|datum| !has_size_of(&datum, system.datum().ellipsoid()));
        let has_other_projection = system.as_projected().is_some_and(|system| {
            let spelt_out = || self.projected_wkt(system.linear_unit_to_meter());
            let spelt_out = spelt_out().and_then(|wkt| Crs::from_text(&wkt, corner));
            spelt_out.is_ok_and(|stated| stated.to_degrees(corner).is_some() && !stated.agrees_with(&crs, corner))
        });
        if has_other_datum || has_other_projection {
            return Err(indescribable(&format!("its keys name EPSG:{code}, but describe another system")));
        }
        Ok(crs)
    }

    fn projected_definition(&self) -> Result<String> {
        let unit = match (self.unit_metres(), self.code(LINEAR_UNITS)) {
            (None, Some(code)) => return Err(indescribable(&format!("its unit is EPSG:{code}"))),
            (unit, _) => unit.unwrap_or(1.0),
        };
        self.projected_wkt(unit).or_else(|error| self.combined_urn().ok_or(error))
    }

    /// `unit` is the length of the map's unit, in metres.
    fn projected_wkt(&self, unit: f64) -> Result<String> {
        let name = self.citation("PCS Name = ").or_else(|| self.citation("")).filter(|name| !name.is_empty());
        let name = quotable(name.unwrap_or("a user-defined system"));
        let (geographic, projection) = (self.geographic_wkt()?, self.projection_wkt(unit)?);
        Ok(format!(r#"PROJCS["{name}",{geographic},{projection},UNIT["unknown",{unit}]]"#))
    }

    /// Names a system by the codes of its parts, for a projection whose code only GDAL can look up.
    fn combined_urn(&self) -> Option<String> {
        let axes = match self.code(LINEAR_UNITS) {
            None if self.unit_metres().is_none() => 4400,
            Some(9001) => 4400,
            Some(9002) => 4495,
            Some(9003) => 4497,
            _ => return None,
        };
        let (geographic, projection) = (self.code(GEODETIC_CRS)?, self.code(PROJECTION)?);
        Some(format!("urn:ogc:def:crs,crs:EPSG::{geographic},cs:EPSG::{axes},coordinateOperation:EPSG::{projection}"))
    }

    fn geographic_wkt(&self) -> Result<String> {
        if let Some(code) = self.code(ANGULAR_UNITS).filter(|code| !DEGREES.contains(code)) {
            return Err(indescribable(&format!("its angles are not in degrees, but in EPSG:{code}")));
        }
        let datum = self.datum();
        if let Some(code) = self.code(GEODETIC_CRS).or(self.code(GEODETIC_DATUM)).filter(|_| datum.is_none()) {
            return Err(indescribable(&format!("its datum, of EPSG:{code}, is not known")));
        }
        let meridian = match (self.double(PRIME_MERIDIAN_LONGITUDE), self.code(PRIME_MERIDIAN)) {
            (Some(0.0), _) | (None, None | Some(GREENWICH)) => r#""Greenwich",0"#.into(),
            (Some(longitude), _) => format!(r#""unknown",{longitude}"#),
            (None, Some(code)) => return Err(indescribable(&format!("its prime meridian is EPSG:{code}"))),
        };
        let [radius, inverse_flattening] =
            self.ellipsoid(datum.as_ref()).ok_or_else(|| indescribable("its ellipsoid is not known"))?;
        let shift = self
            .doubles_of(TO_WGS84)
            .filter(|_| datum.is_none())
            .map(|shift| format!(",TOWGS84[{}]", shift.iter().map(f64::to_string).collect::<Vec<_>>().join(",")));
        // GDAL looks a datum up by its code if the name has an underscore.
        let (name, last) = match datum.map(|datum| datum.epsg()) {
            Some(code) => (format!("EPSG_{code}"), format!(r#",AUTHORITY["EPSG","{code}"]"#)),
            None => (quotable(self.citation("Datum = ").unwrap_or("unknown")), shift.unwrap_or_default()),
        };
        let datum = format!(r#"DATUM["{name}",SPHEROID["unknown",{radius},{inverse_flattening}]{last}]"#);
        Ok(format!(r#"GEOGCS["unknown",{datum},PRIMEM[{meridian}],UNIT["degree",0.0174532925199433]]"#))
    }

    fn datum(&self) -> Option<Datum> {
        match self.code(GEODETIC_CRS) {
            Some(code) => Some(registered(code.into())?.datum().clone()),
            None => lookup_datum_epsg(self.code(GEODETIC_DATUM)?.into()),
        }
    }

    /// The equator's radius in metres, and the inverse flattening, which is 0 for a sphere.
    fn ellipsoid(&self, datum: Option<&Datum>) -> Option<[f64; 2]> {
        let inverse = |flattening: f64| if flattening == 0.0 { 0.0 } else { flattening.recip() };
        let of_datum = |datum: &Datum| [datum.ellipsoid().semi_major_axis(), inverse(datum.ellipsoid().flattening())];
        let stated = || {
            let radius = self.double(SEMI_MAJOR_AXIS)?;
            let by_axes = || Some(inverse(1.0 - self.double(SEMI_MINOR_AXIS)? / radius));
            Some([radius, self.double(INVERSE_FLATTENING).or_else(by_axes)?])
        };
        // The registry gives an ellipsoid only as part of a datum. The older datums have the codes from 6000.
        let by_code = || {
            let code = u32::from(self.code(ELLIPSOID)?);
            let user = (6000..7000).find(|&datum| lookup_ellipsoid_code_for_datum(datum) == Some(code))?;
            lookup_datum_epsg(user).as_ref().map(of_datum)
        };
        // As in GDAL, keys that say nothing of the ellipsoid mean that of WGS 84.
        let is_unstated = self.code(ELLIPSOID).is_none() && self.entry(SEMI_MAJOR_AXIS).is_none();
        datum.map(of_datum).or_else(stated).or_else(by_code).or_else(|| is_unstated.then(|| of_datum(&WGS84)))
    }
}
