//! The GeoJSON file of `--area`.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use geojson::{Feature, GeoJson, Geometry, GeometryValue, PolygonType, Position};
use seggate_vision::digest::sha256;
use seggate_vision::mosaic::Outlines;
use seggate_vision::text::read_text;
use serde_json::Value;

const MAX_BYTES: u64 = 64 << 20;
const WGS84: &str = "EPSG:4326";

pub struct AreaFile {
    pub(super) outlines: Outlines,
    /// The file decides a result as much as the options do.
    pub(super) digest: String,
}

impl AreaFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        ensure!(path.metadata()?.len() <= MAX_BYTES, "it is over the limit of {} MiB", MAX_BYTES >> 20);
        let text = read_text(path).context("it must be GeoJSON")?;
        Ok(Self { outlines: outlines(&text)?, digest: sha256(text.as_bytes())? })
    }
}

fn outlines(text: &str) -> anyhow::Result<Outlines> {
    let document: Value = serde_json::from_str(text).context("it must be GeoJSON")?;
    let system = system(&document["crs"])?;
    let mut polygons = Vec::new();
    let geometries = match serde_json::from_value(document).context("it must be GeoJSON")? {
        GeoJson::Geometry(geometry) => vec![geometry],
        GeoJson::Feature(Feature { geometry, .. }) => geometry.into_iter().collect(),
        GeoJson::FeatureCollection(all) => all.features.into_iter().filter_map(|feature| feature.geometry).collect(),
    };
    geometries.into_iter().try_for_each(|geometry| add_polygons(geometry, &mut polygons))?;

    let ring = |ring: &Vec<Position>| {
        ring.iter().map(|point| point.as_slice().first_chunk::<2>().copied()).collect::<Option<Vec<_>>>()
    };
    let polygons: Option<Vec<Vec<Vec<[f64; 2]>>>> =
        polygons.iter().map(|rings| rings.iter().map(ring).collect::<Option<_>>()).collect();
    let polygons = polygons.context("a point lacks its x or its y")?;
    ensure!(polygons.iter().flatten().any(|ring| ring.len() >= 3), "it has no polygon");
    let is_off_earth = |[x, y]: &&[f64; 2]| system == WGS84 && (x.abs() > 360.0 || y.abs() > 90.0);
    if let Some([x, y]) = polygons.iter().flatten().flatten().find(is_off_earth) {
        bail!("{x}, {y} is no longitude and latitude, and no `crs` names another system; save it as {WGS84}");
    }
    Ok(Outlines { polygons, system })
}

/// The system that the `crs` member of GeoJSON's first edition names, as GDAL reads it. QGIS still writes that member.
fn system(crs: &Value) -> anyhow::Result<String> {
    if crs.is_null() {
        return Ok(WGS84.into());
    }
    let name = crs["properties"]["name"].as_str().context("its `crs` names no coordinate system")?;
    Ok(match name.rsplit_once(':') {
        Some((_, "CRS84")) => WGS84.into(),
        Some((authority, code)) if authority.starts_with("urn:ogc:def:crs:EPSG:") => format!("EPSG:{code}"),
        _ => name.into(),
    })
}

fn add_polygons(geometry: Geometry, polygons: &mut Vec<PolygonType>) -> anyhow::Result<()> {
    match geometry.value {
        GeometryValue::Polygon { coordinates } => polygons.push(coordinates),
        GeometryValue::MultiPolygon { coordinates } => polygons.extend(coordinates),
        GeometryValue::GeometryCollection { geometries } => {
            geometries.into_iter().try_for_each(|geometry| add_polygons(geometry, polygons))?;
        }
        other => bail!("it has a {}, which encloses nothing; keep only polygons", other.type_name()),
    }
    Ok(())
}
