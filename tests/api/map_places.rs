//! A map's objects are placed rightly, or the map is refused.

use std::path::Path;

use serde_json::Value;

use crate::maps::features;
use crate::support::{Gateway, TEST_PNG, in_repo, output_of, python, seggate};

const QUERY: &str = "/inference?file_id=a.png&format=geojson";
const DEGREES: &str = r#"GEOGCS["WGS 84",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["Degree",0.0174532925199433]]"#;

/// A gateway with a picture whose world file has it at 260, 40.
fn gateway_with(sidecar: &str, text: &str) -> Gateway {
    let gateway = Gateway::start(&[]);
    gateway.write("inputs/a.png", TEST_PNG);
    gateway.write("inputs/a.pgw", b"1e-6\n0\n0\n-1e-6\n260\n40\n");
    gateway.write(&format!("inputs/{sidecar}"), text.as_bytes());
    gateway
}

fn arcgis_metadata(content: &str) -> String {
    format!(r#"<PAMDataset><Metadata domain="xml:ESRI"><GeodataXform>{content}</GeodataXform></Metadata></PAMDataset>"#)
}

#[test]
#[ignore = "needs GDAL, rasterio and onnx: run scripts/test"]
fn with_gdal_a_sample_of_systems_lies_in_its_true_place() {
    let binary = seggate(Path::new("."));
    output_of(python().arg(in_repo("tests/clients/systems.py")).arg("40").env("SEGGATE", binary.get_program()));
}

#[test]
fn longitudes_that_are_counted_to_360_are_given_from_minus_180() {
    let found = features(&gateway_with("a.prj", DEGREES).get(QUERY).body);
    assert_eq!(found[0]["geometry"]["coordinates"][0][0][0].as_f64().unwrap().round(), -100.0);
}

#[test]
fn a_system_in_the_form_of_arcgis_is_read() {
    let metadata = arcgis_metadata(&format!("<SpatialReference><WKT>{DEGREES}</WKT></SpatialReference>"));
    let layer: Value = serde_json::from_slice(&gateway_with("a.png.aux.xml", &metadata).get(QUERY).body).unwrap();
    assert!(layer["crs"].is_null() && layer["features"][0]["properties"]["area_m2"].is_number(), "{layer}");
}

#[test]
fn control_points_beside_a_picture_are_refused() {
    let gdal = r#"<PAMDataset><GCPList><GCP Pixel="0" Line="0" X="5" Y="5"/></GCPList></PAMDataset>"#;
    for metadata in [gdal, &arcgis_metadata("<SourceGCPs><Double>0</Double><Double>0</Double></SourceGCPs>")] {
        gateway_with("a.png.aux.xml", metadata).get(QUERY).is_error(415, "unsupported_picture", "gdalwarp");
    }
}

#[test]
fn a_system_that_gdal_would_take_for_degrees_is_refused() {
    gateway_with("a.prj", "Projection UTM\nZone 33\n").get(QUERY).is_error(415, "unsupported_picture", "is not WKT");
}
