//! GeoJSON, and TIFFs that are too large to be pictures.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::predict::{folder, predict};
use crate::support::{
    Gateway, NAMED_DEMO, TEST_PNG, TEST_SHAPES, fake, files_under, in_repo, output_of, pixels, python, seggate,
    wait_until,
};

/// A TIFF in strips, in UTM with pixels of 5 cm. It has test.png at each of these places, and no data elsewhere.
pub fn write_raster(path: &Path, [width, height]: [u32; 2], places: &[[i64; 2]]) {
    let mut canvas = image::RgbImage::new(width, height);
    let mut scene = pixels(TEST_PNG);
    scene.iter_mut().for_each(|level| *level = (*level).max(1));
    places.iter().for_each(|&[x, y]| image::imageops::replace(&mut canvas, &scene, x, y));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = TiffEncoder::new(File::create(path).unwrap()).unwrap();
    let mut page = file.new_image::<colortype::RGB8>(width, height).unwrap();
    page.rows_per_strip(16).unwrap();
    let tags = page.encoder();
    tags.write_tag(Tag::ModelPixelScaleTag, &[0.05, 0.05, 0.0][..]).unwrap();
    tags.write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, 500_000.0, 5_300_000.0, 0.0][..]).unwrap();
    tags.write_tag(Tag::GeoKeyDirectoryTag, &[1u16, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633][..]).unwrap();
    tags.write_tag(Tag::GdalNodata, "0").unwrap();
    page.write_data(&canvas).unwrap();
}

pub fn features(geojson: &[u8]) -> Vec<Value> {
    serde_json::from_slice::<Value>(geojson).unwrap()["features"].as_array().unwrap().clone()
}

fn names(features: &[Value]) -> Vec<&str> {
    let mut names: Vec<&str> =
        features.iter().map(|feature| feature["properties"]["class_name"].as_str().unwrap()).collect();
    names.sort();
    names
}

#[test]
#[ignore = "needs GDAL, rasterio and shapely: run scripts/test"]
fn with_gdal_the_features_are_valid_and_in_their_true_place() {
    output_of(python().arg(in_repo("tests/clients/maps.py")).env("SEGGATE", seggate(Path::new(".")).get_program()));
}

#[test]
fn the_routes_and_the_command_give_the_same_geojson() {
    let gateway = Gateway::start(&[]);
    write_raster(&gateway.path("inputs/a.tif"), [960, 640], &[[0, 0]]);
    gateway.write("inputs/b.png", TEST_PNG);
    gateway.write("inputs/b.pgw", b"\xef\xbb\xbf2,5\r\n0\r\n0\r\n-2,5\r\n1001,25\r\n4998,75\r\n");
    assert!(predict(gateway.path(""), &["inputs", "--format=geojson", "--tile=off"]).0);
    let [map, own, plain] = ["a.tif", "b.png", "test.png"].map(|name| {
        let reply = gateway.get(&format!("/inference?file_id={name}&format=geojson&tile=off"));
        assert_eq!(reply.warnings().len(), usize::from(name == "b.png"));
        let stored = gateway.path("outputs").join(name).with_extension("geojson");
        assert!(reply.ok("application/geo+json") == fs::read(stored).unwrap(), "{name}");
        features(&reply.body)
    });
    assert_eq!(names(&map), TEST_SHAPES);
    let upload = fs::read(gateway.path("inputs/a.tif")).unwrap();
    assert!(features(&gateway.post("format=geojson&tile=off", upload).body) == map);
    let area =
        gateway.get("/inference?file_id=a.tif&masks=rle").json()["detections"][0]["mask"]["area"].as_f64().unwrap();
    assert!(
        (map[0]["properties"]["area_m2"].as_f64().unwrap() / (area * (0.05f64 / 0.9996).powi(2)) - 1.0).abs() < 1e-4
    );
    let first_point =
        |features: &[Value]| [0, 1].map(|axis| features[0]["geometry"]["coordinates"][0][0][axis].as_f64().unwrap());
    let [x, y] = first_point(&plain);
    assert_eq!(first_point(&own), [1000.0 + 2.5 * x, 5000.0 - 2.5 * y]);

    gateway.write("inputs/b.pgw", b"1\n2\n");
    gateway.get("/inference?file_id=b.png&format=geojson").is_error(422, "damaged_picture", "world file");
    gateway.by_file_id("b.png").json();
}

#[test]
fn a_route_names_every_limit_that_a_raster_passes() {
    let gateway = Gateway::start(&["--max-body-mib=5", "--max-megapixels=2", "--max-tiles=9", "--max-memory-mib=40"]);
    write_raster(&gateway.path("inputs/a.tif"), [2000, 2000], &[]);
    for words in ["--max-body-mib", "--max-megapixels", "--max-tiles", "--max-memory-mib", "/jobs"] {
        gateway.get("/inference?file_id=a.tif&tile=auto").is_error(413, "body_too_large", words);
    }
}

#[test]
fn a_raster_past_the_limits_is_tiled_unasked_and_is_never_given_as_hidden() {
    let folder = folder(&[]);
    write_raster(&folder.path().join("a.tif"), [3000, 2500], &[[100, 50], [1900, 1800]]);
    let (succeeded, lines) = predict(&folder, &["a.tif", "--max-megapixels=1", "--tile=960", "--conf=0.6"]);
    assert!(
        succeeded && lines[0]["features"] == 12 && lines[0]["detections"].as_array().unwrap().len() == 12,
        "{lines:?}"
    );
    let outputs = folder.path().join("outputs");
    assert_eq!(files_under(&outputs), ["a-seg.pgw", "a-seg.png", "a-seg.png.aux.xml", "a.geojson"]);
    assert_eq!(
        names(&features(&fs::read(outputs.join("a.geojson")).unwrap())),
        TEST_SHAPES.map(|name| [name; 2]).concat()
    );
    assert_eq!(pixels(&fs::read(outputs.join("a-seg.png")).unwrap()).dimensions(), (750, 625));
    assert_eq!(
        predict(&folder, &["a.tif", "--max-megapixels=1", "--tile=960", "--conf=0.6", "--skip-existing"]).1[0]["skipped"],
        true
    );
    assert_eq!(
        predict(&folder, &["a.tif", "--max-megapixels=1", "--render=blur", NAMED_DEMO]).1[0]["code"],
        "picture_too_large"
    );
}

#[test]
fn only_tiles_with_data_reach_the_model_and_a_killed_run_goes_on_where_it_was() {
    let (calls, allowed) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(usize::MAX)));
    let (counted, limit) = (Arc::clone(&calls), Arc::clone(&allowed));
    let backend = fake::Backend::answering(move |_| {
        let call = counted.fetch_add(1, SeqCst);
        wait_until("more calls are allowed", || call < limit.load(SeqCst));
        Ok(fake::reply(&[fake::CENTRED]))
    });
    let folder = folder(&[]);
    // The tiles start at each multiple of 512, and each copy lies in six. One more window is the reduced raster.
    write_raster(&folder.path().join("a.tif"), [3200, 4224], &[[700, 200], [700, 2760]]);
    let flags = ["a.tif", "--backend", &backend.start(), "--model=fake", "--format=geojson", "--skip-existing"];
    let calls_of = |more: &[&str]| {
        calls.store(0, SeqCst);
        assert!(predict(&folder, &[&flags, more].concat()).0);
        calls.load(SeqCst)
    };
    assert_eq!(calls_of(&["--outputs=whole"]), 13);
    assert_eq!(calls_of(&["--max-megapixels=1", "--outputs=clean"]), 13);

    calls.store(0, SeqCst);
    allowed.store(7, SeqCst);
    // With several windows in flight, a call of the killed run could arrive late, and be counted for the next run.
    let one_by_one = ["--max-megapixels=1", "--max-running=1"];
    let mut run =
        seggate(folder.path()).arg("predict").args(flags).args(one_by_one).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second copy is begun", || calls.load(SeqCst) >= 8);
    run.kill().unwrap();
    run.wait().unwrap();
    allowed.store(usize::MAX, SeqCst);
    assert_eq!(calls_of(&one_by_one), 6);
    let [resumed, clean] = ["outputs", "clean"].map(|name| folder.path().join(name));
    assert_eq!(files_under(&resumed), files_under(&clean));
    for name in files_under(&clean) {
        assert!(fs::read(resumed.join(&name)).unwrap() == fs::read(clean.join(&name)).unwrap(), "{name}");
    }
}
