//! The projection methods of WKT 1 that seggate computes, by GDAL's and ESRI's names.

use proj_core::{LinearUnit, ProjectionMethod};

use super::wkt::{Node, normalised};

/// The parameters that no method has taken yet, by their normalised names.
struct Parameters(Vec<(String, f64)>);

impl Parameters {
    fn take(&mut self, name: &str) -> Option<f64> {
        let index = self.0.iter().position(|(stated, _)| stated == name)?;
        Some(self.0.remove(index).1)
    }

    fn latitude(&mut self) -> f64 {
        self.take("latitudeoforigin").or_else(|| self.take("latitudeofcenter")).unwrap_or(0.0)
    }

    fn scale(&mut self) -> f64 {
        self.take("scalefactor").unwrap_or(1.0)
    }

    fn parallels(&mut self) -> Option<(f64, f64)> {
        self.take("standardparallel1").zip(self.take("standardparallel2"))
    }

    /// Whether those that are left change nothing.
    fn are_spent(&self) -> bool {
        self.0
            .iter()
            .all(|(name, value)| matches!((name.as_str(), *value), ("scalefactor", 1.0) | ("latitudeoforigin", 0.0)))
    }
}

/// The method of a `PROJCS`, with angles in degrees and lengths in metres. Gives `None` if a parameter is left over.
pub fn projection_method(system: &Node, unit: LinearUnit) -> Option<ProjectionMethod> {
    use ProjectionMethod as Method;

    let stated = system.all("PARAMETER").map(|parameter| Some((normalised(parameter.name()), parameter.number(1)?)));
    let mut left = Parameters(stated.collect::<Option<_>>()?);
    let [false_easting, false_northing] =
        ["falseeasting", "falsenorthing"].map(|name| unit.to_meters(left.take(name).unwrap_or(0.0)));
    let lon0 = left.take("centralmeridian").or_else(|| left.take("longitudeofcenter")).unwrap_or(0.0);
    let conic = |lat0, (lat1, lat2), k0| Method::LambertConformalConic {
        lon0,
        lat0,
        lat1,
        lat2,
        k0,
        false_easting,
        false_northing,
    };
    let mercator = |lat_ts, k0| Method::Mercator { lon0, lat_ts, k0, false_easting, false_northing };
    let polar = |lat_ts, k0| Method::PolarStereographic { lon0, lat_ts, k0, false_easting, false_northing };
    let web_mercator = |left: &mut Parameters| {
        let [parallel, sphere] =
            ["standardparallel1", "auxiliaryspheretype"].map(|name| left.take(name).unwrap_or(0.0));
        ([parallel, sphere, lon0, false_easting, false_northing] == [0.0; 5]).then_some(Method::WebMercator)
    };
    // GDAL takes some names of a system to mean the sphere of web maps, whatever ellipsoid the system states.
    let has_web_name = ["pseudo", "web"].iter().any(|word| normalised(system.name()).contains(word));

    let name = normalised(system.child("PROJECTION")?.name());
    let method = match name.as_str() {
        "transversemercator" | "gausskruger" => {
            Method::TransverseMercator { lon0, lat0: left.latitude(), k0: left.scale(), false_easting, false_northing }
        }
        "mercatorauxiliarysphere" => web_mercator(&mut left)?,
        "mercator" if system.name() == "WGS_84_Pseudo_Mercator" => web_mercator(&mut left)?,
        "mercator1sp" if !has_web_name => mercator(0.0, left.scale()),
        "mercator" | "mercator2sp" if !has_web_name => mercator(left.take("standardparallel1")?, 1.0),
        "lambertconformalconic2sp" => conic(left.latitude(), left.parallels()?, 1.0),
        "lambertconformalconic1sp" => {
            let origin = left.latitude();
            conic(origin, (origin, origin), left.scale())
        }
        "lambertconformalconic" => {
            match (left.latitude(), left.take("standardparallel1")?, left.take("standardparallel2")) {
                (origin, first, Some(second)) => conic(origin, (first, second), 1.0),
                (origin, only, None) if origin == only => conic(origin, (only, only), left.scale()),
                _ => return None,
            }
        }
        "albers" | "albersconicequalarea" => {
            let (lat1, lat2) = left.parallels()?;
            Method::AlbersEqualArea { lon0, lat0: left.latitude(), lat1, lat2, false_easting, false_northing }
        }
        "polarstereographic" => match (left.latitude(), left.scale()) {
            (latitude, scale) if latitude.abs() == 90.0 || scale == 1.0 => polar(latitude, scale),
            _ => return None,
        },
        "stereographicnorthpole" => polar(left.take("standardparallel1").filter(|&parallel| parallel > 0.0)?, 1.0),
        "stereographicsouthpole" => polar(left.take("standardparallel1").filter(|&parallel| parallel < 0.0)?, 1.0),
        "obliquestereographic" | "doublestereographic" => Method::ObliqueStereographic {
            lon0,
            lat0: left.latitude(),
            k0: left.scale(),
            false_easting,
            false_northing,
        },
        "lambertazimuthalequalarea" => {
            Method::LambertAzimuthalEqualArea { lon0, lat0: left.latitude(), false_easting, false_northing }
        }
        "azimuthalequidistant" => {
            Method::AzimuthalEquidistant { lon0, lat0: left.latitude(), false_easting, false_northing }
        }
        "cassini" | "cassinisoldner" => {
            Method::CassiniSoldner { lon0, lat0: left.latitude(), false_easting, false_northing }
        }
        "polyconic" => Method::AmericanPolyconic { lon0, lat0: left.latitude(), false_easting, false_northing },
        "hotineobliquemercator"
        | "hotineobliquemercatorazimuthnaturalorigin"
        | "hotineobliquemercatorazimuthcenter" => {
            let azimuth = left.take("azimuth")?;
            Method::HotineObliqueMercator {
                latc: left.latitude(),
                lonc: lon0,
                azimuth,
                rectified_grid_angle: left.take("rectifiedgridangle").unwrap_or(azimuth),
                k0: left.scale(),
                false_easting,
                false_northing,
                variant_b: name.ends_with("center"),
            }
        }
        _ => return None,
    };
    left.are_spent().then_some(method)
}
