//! Instances as a GeoJSON FeatureCollection (RFC 7946), written feature by feature.

use std::io::{self, Write};

use geojson::{Feature, GeometryValue, JsonObject};
use seggate_engine::options::Options;
use seggate_engine::pipeline::{Permit, Segmentation};
use seggate_vision::error::Result;
use seggate_vision::geo::Georeference;
use seggate_vision::{Instance, Measurement, Rect, signed_area, valid_polygons};
use serde_json::json;

use super::json::to_json;
use super::rounding::{COORDINATE_DECIMALS, rounded};
use super::size::ObjectSize;
use crate::storage::Outputs;

pub const GEOJSON: &str = "application/geo+json";
pub const GEOJSON_SUFFIX: &str = ".geojson";

type Ring = Vec<[f64; 2]>;

pub struct FeatureCollection<W> {
    file: W,
    pub count: u64,
}

impl<W: Write> FeatureCollection<W> {
    /// Coordinates that are not WGS 84 are named by the `crs` of GeoJSON's first edition, which GDAL still reads.
    pub fn begin(mut file: W, georeference: Option<&Georeference>) -> io::Result<Self> {
        write!(file, r#"{{"type":"FeatureCollection","#)?;
        if let Some(Georeference { crs, .. }) = georeference.filter(|place| !place.crs.converts_to_wgs84()) {
            let urn = crs.definition.strip_prefix("EPSG:").map(|code| format!("urn:ogc:def:crs:EPSG::{code}"));
            write!(
                file,
                r#""crs":{},"#,
                json!({"type": "name", "properties": {"name": urn.as_ref().unwrap_or(&crs.definition)}})
            )?;
        }
        write!(file, r#""features":["#).map(|()| Self { file, count: 0 })
    }

    /// `feature` is what [`feature`] gives.
    pub fn add(&mut self, feature: &[u8]) -> io::Result<()> {
        self.file.write_all(if self.count == 0 { b"\n" } else { b",\n" })?;
        self.count += 1;
        self.file.write_all(feature)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.file.write_all(b"\n]}\n")?;
        self.file.flush().map(|()| self.file)
    }
}

pub(super) fn document(found: &Segmentation, options: &Options, permit: &Permit) -> Result<Vec<u8>> {
    let mut collection =
        FeatureCollection::begin(Vec::new(), found.georeference.as_ref()).map_err(Outputs::unwritable)?;
    for instance in &found.instances {
        let feature = feature(instance, found.measure(instance, options), found, options.simplify)?;
        permit.count_mask(2 * feature.len() as u64)?;
        collection.add(&feature).map_err(Outputs::unwritable)?;
    }
    collection.finish().map_err(Outputs::unwritable)
}

/// `tolerance` is how many pixels the feature's outline may stray from the mask. The area is always that of the mask
/// itself.
pub fn feature(
    instance: &Instance,
    size: Option<Measurement>,
    found: &Segmentation,
    tolerance: f32,
) -> Result<Vec<u8>> {
    let place = found.georeference.as_ref();
    let exact = outline(instance, 0.0);
    let mut properties = JsonObject::from_iter([
        ("class_id".into(), instance.class_id.into()),
        ("class_name".into(), instance.class_name(found.names()).into()),
        ("confidence".into(), rounded(instance.confidence.into(), 6).into()),
    ]);
    let area: Option<f64> = place.and_then(|place| exact.iter().flatten().map(|ring| place.ground_area(ring)).sum());
    properties.extend(area.map(|area| ("area_m2".into(), rounded(area, 8).into())));
    if let Some(size) = size {
        properties.extend(ObjectSize::from(size).properties(place)?.map(|(name, value)| (name.into(), value)));
    }

    let mut parts = if tolerance > 0.0 { outline(instance, tolerance) } else { exact };
    for rings in &mut parts {
        for (index, ring) in rings.iter_mut().enumerate() {
            if let Some(place) = place {
                *ring = place.place(ring)?;
            }
            // The right-hand rule has the outer ring go anticlockwise, and holes clockwise.
            if (signed_area(ring) > 0.0) != (index == 0) {
                ring.reverse();
            }
            ring.as_flattened_mut().iter_mut().for_each(|value| *value = rounded(*value, COORDINATE_DECIMALS));
        }
    }
    if place.is_some_and(|place| place.crs.converts_to_wgs84()) {
        keep_on_one_side(&mut parts);
    }
    let geometry = match <[_; 1]>::try_from(parts) {
        Ok([rings]) => GeometryValue::new_polygon(rings),
        Err(parts) => GeometryValue::new_multi_polygon(parts),
    };
    to_json(&Feature { geometry: Some(geometry.into()), properties: Some(properties), ..Feature::default() })
}

/// Moves the holes of a polygon on the 180th meridian to the side on which its outer ring is counted.
fn keep_on_one_side(parts: &mut [Vec<Ring>]) {
    for rings in parts {
        let Some(&[outer, _]) = rings.first().and_then(|ring| ring.first()) else { continue };
        for [longitude, _] in rings.iter_mut().flatten() {
            *longitude += ((outer - *longitude) / 360.0).round() * 360.0;
        }
    }
}

/// The instance's polygons in pixel coordinates. The box stands in for an empty or missing mask.
fn outline(instance: &Instance, tolerance: f32) -> Vec<Vec<Ring>> {
    let Some(mask) = instance.mask.as_ref().filter(|mask| !mask.spans().is_empty()) else {
        let Rect { x1, y1, x2, y2 } = instance.rect;
        let corners = [[x1, y1], [x2, y1], [x2, y2], [x1, y2], [x1, y1]];
        return vec![vec![corners.map(|corner| corner.map(|value| rounded(value.into(), 2))).into()]];
    };
    let as_floats = |ring: &Vec<[u32; 2]>| ring.iter().map(|point| point.map(f64::from)).collect();
    valid_polygons(mask, tolerance).iter().map(|rings| rings.iter().map(as_floats).collect()).collect()
}
