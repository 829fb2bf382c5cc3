//! `measure` and `pixel_size`, at each way in.

use serde_json::{Value, json};

use crate::jobs::{fetch, once, submit};
use crate::maps::{features, write_raster};
use crate::predict::{folder, predict};
use crate::support::{Gateway, TEST_PNG, clips, detections, fake, in_repo, png};

/// The side on the ground of a pixel of `write_raster`, in metres. UTM shrinks its central meridian.
const GROUND_PIXEL: f64 = 0.05 / 0.9996;

fn sizes(report: &Value) -> Vec<&Value> {
    let sizes: Vec<&Value> = detections(report).iter().map(|found| &found["size"]).collect();
    assert!(!sizes.is_empty() && sizes.iter().all(|size| size.is_object()), "{report}");
    sizes
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() < 1e-4, "{found} is not {expected}");
}

#[test]
fn a_known_mask_has_its_size_in_pixels_or_in_the_given_unit_though_no_mask_is_sent() {
    let gateway = fake::gateway(&[], |_| Ok(fake::reply(&[[320.0, 200.0, 64.0, 128.0, 1.0, 0.9, 1.0]])));
    let found = |query: &str| {
        let report = gateway.post(&format!("overlay=none&{query}"), png(image::GrayImage::new(640, 640))).json();
        assert!(report["detections"][0].get("mask").is_none());
        report["detections"][0].get("size").cloned()
    };
    let size = |area: f64, length: f64, unit: &str| {
        let centroid = json!({"x": 320.0, "y": 200.0});
        json!({"area": area, "length": length, "width": length / 2.0, "angle": 90.0, "centroid": centroid, "unit": unit})
    };
    assert_eq!(found(""), None);
    assert_eq!(found("measure=true"), Some(size(8192.0, 128.0, "px")));
    assert_eq!(found("pixel_size=0.25MM"), Some(size(512.0, 32.0, "mm")));
    gateway.get("/inference?pixel_size=0.25").is_error(400, "bad_option", "such as 0.25mm");
}

#[test]
fn toml_jobs_and_the_command_give_the_sizes_of_a_tiled_request() {
    let gateway = Gateway::start_with(|command, folder| {
        let model = format!("name = 'demo'\nfile = '{}'", in_repo("models/demo.onnx"));
        let text = format!("[[models]]\n{model}\ndefaults = {{ pixel_size = '2um', tile = 480 }}");
        std::fs::write(folder.join("models.toml"), text).unwrap();
        command.args(["--config", "models.toml"]);
    });
    let report = gateway.post("masks=rle", TEST_PNG).json();
    for found in detections(&report) {
        assert_close(&found["size"]["area"], 4.0 * found["mask"]["area"].as_f64().unwrap());
    }
    let status = once("done", &gateway, &submit(&gateway, "", TEST_PNG));
    let job_lines = clips::json_lines(&fetch(&gateway, &status, "lines_url").text("application/x-ndjson"));
    let (_, lines) = predict(gateway.path(""), &["inputs/test.png", "--pixel-size=2um", "--tile=480"]);
    assert_eq!([sizes(&job_lines[0]), sizes(&lines[0])], [sizes(&report), sizes(&report)]);
    assert!(gateway.post("measure=false", TEST_PNG).json()["detections"][0].get("size").is_none());
}

#[test]
fn a_map_is_measured_in_metres_and_its_geojson_has_flat_properties() {
    let gateway = Gateway::start(&[]);
    write_raster(&gateway.path("inputs/a.tif"), [960, 640], &[[0, 0]]);
    let get = |query: &str| gateway.get(&format!("/inference?file_id=a.tif&overlay=none&tile=off&{query}"));
    let [in_metres, in_pixels] = ["measure=true", "pixel_size=1px"].map(|query| get(query).json());
    let features = features(&get("measure=true&format=geojson").body);
    assert_eq!(features.len(), 6);
    for ((metres, pixels), feature) in sizes(&in_metres).into_iter().zip(sizes(&in_pixels)).zip(&features) {
        assert!(metres["unit"] == "m" && metres["centroid"] == pixels["centroid"]);
        assert_close(&metres["area"], pixels["area"].as_f64().unwrap() * GROUND_PIXEL.powi(2));
        let properties = &feature["properties"];
        assert!(["area", "length", "width", "angle", "unit"].iter().all(|name| properties[name] == metres[name]));
        assert_close(&properties["area"], properties["area_m2"].as_f64().unwrap());
        assert_close(&properties["centroid_x"], 15.0);
        assert_close(&properties["centroid_y"], 47.853);
    }
}

#[test]
fn a_raster_and_a_mosaic_have_the_same_sizes_in_their_line_and_in_their_layer() {
    for (flags, layer) in [(["in/a.tif", "--max-megapixels=1"], "a"), (["in", "--mosaic"], "in")] {
        let folder = folder(&[]);
        write_raster(&folder.path().join("in/a.tif"), [1400, 1000], &[[100, 50]]);
        let (_, lines) = predict(&folder, &[&flags[..], &["--measure", "--format=geojson", "--tile=960"]].concat());
        let features = features(&std::fs::read(folder.path().join(format!("outputs/{layer}.geojson"))).unwrap());
        assert_eq!(features.len(), sizes(&lines[0]).len());
        for (found, size) in detections(&lines[0]).iter().zip(sizes(&lines[0])) {
            let mut all = features.iter().map(|feature| &feature["properties"]);
            let same = all.find(|own| own["area"] == size["area"] && own["class_id"] == found["class_id"]).unwrap();
            assert_close(&size["area"], same["area_m2"].as_f64().unwrap());
        }
    }
}

#[test]
fn a_map_in_no_known_system_is_measured_in_pixels_with_a_warning() {
    let gateway = Gateway::start(&[]);
    gateway.write("inputs/test.pgw", b"2\n0\n0\n-2\n1000\n5000\n");
    let report = gateway.get("/inference?measure=true").json();
    assert!(sizes(&report)[0]["unit"] == "px" && report["warnings"][0]["code"] == "sizes_in_pixels", "{report}");
}

#[test]
fn a_model_without_masks_gives_no_size_and_says_so() {
    let gateway = Gateway::start(&["--backend", &fake::Backend::tiny().start(), "--model=fake"]);
    let report = gateway.get("/inference?measure=true").json();
    assert!(detections(&report)[0].get("size").is_none() && report["warnings"][0]["code"] == "no_sizes", "{report}");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn with_ffmpeg_each_frame_has_sizes() {
    let folder = folder(&[]);
    clips::drifting(&folder.path().join("a.mp4"), 3, &[]);
    let (_, lines) = predict(&folder, &["a.mp4", "--pixel-size=1cm", "--overlay=none"]);
    assert!(lines[..3].iter().flat_map(sizes).all(|size| size["unit"] == "cm"));
}

#[test]
fn the_spec_describes_the_size() {
    let spec = Gateway::start(&[]).get("/openapi.json").json();
    let fields = &spec["components"]["schemas"]["ObjectSize"]["required"];
    assert_eq!(fields, &json!(["area", "length", "width", "angle", "centroid", "unit"]));
}
