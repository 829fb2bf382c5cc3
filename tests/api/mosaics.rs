//! Many files as one raster, areas of maps, and what a raster's run does when memory is short or a file changes.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Once;

use crate::maps::{features, write_raster};
use crate::predict::{folder, predict};
use crate::support::{
    Gateway, Store, TEST_PNG, fake, files_under, in_repo, output_of, pixels, png, python, run, seggate,
};

/// A VRT of 960 by 640 pixels, in which these files of one size lie side by side.
fn vrt(paths: &[&str]) -> String {
    let width = 960 / paths.len();
    let band = |number: u32| {
        let source = |(index, path): (usize, &&str)| {
            let (left, size) = (index * width, format!(r#"yOff="0" xSize="{width}" ySize="640""#));
            format!(
                r#"<SimpleSource><SourceFilename relativeToVRT="1">{path}</SourceFilename>
                <SourceBand>{number}</SourceBand><SrcRect xOff="0" {size}/><DstRect xOff="{left}" {size}/></SimpleSource>"#
            )
        };
        format!("<VRTRasterBand>{}</VRTRasterBand>", paths.iter().enumerate().map(source).collect::<String>())
    };
    format!(r#"<VRTDataset rasterXSize="960" rasterYSize="640">{}</VRTDataset>"#, [1, 2, 3].map(band).concat())
}

#[test]
#[ignore = "needs GDAL, rasterio and shapely: run scripts/test"]
fn with_gdal_mosaics_and_areas_give_the_features_of_the_whole_raster() {
    output_of(python().arg(in_repo("tests/clients/mosaics.py")).env("SEGGATE", seggate(Path::new(".")).get_program()));
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_mosaic_and_a_vrt_give_what_they_give_on_a_disk_in_minio() {
    let layers = [Store::on_disk(), Store::in_minio()].map(|store| {
        for left in [0, 480] {
            let half = image::imageops::crop_imm(&pixels(TEST_PNG), left, 0, 480, 640).to_image();
            store.write(&format!("in/{left}.png"), &png(half));
            store.write(&format!("in/{left}.pgw"), format!("1\n0\n0\n-1\n{}\n1000\n", 1000 + left).as_bytes());
        }
        store.write("index/all.vrt", vrt(&["../in/0.png", "../in/480.png"]).as_bytes());
        output_of(&mut store.command("predict", &["--format=geojson", "--mosaic"]));
        let mut command = seggate(store.folder.path());
        store.configure(command.args(["predict", &store.path("index/all.vrt"), "--outputs", &store.path("out")]));
        output_of(&mut command);

        let layers = ["out/in.geojson", "out/all.geojson"].map(|name| features(&store.read(name)));
        // Only a VRT on the disk may name a file on it.
        store.write("index/all.vrt", vrt(&[&in_repo("inputs/test.png")]).as_bytes());
        assert_eq!(run(&mut command).0, !store.path("").starts_with("s3://"));
        layers
    });
    assert!(layers[0] == layers[1] && layers[0].iter().all(|layer| layer.len() >= 6));
}

#[test]
fn a_vrt_that_comes_through_a_route_is_refused() {
    let gateway = Gateway::start(&[]);
    let text = vrt(&["test.png"]);
    gateway.write("inputs/a.vrt", text.as_bytes());
    assert!(predict(gateway.path(""), &["inputs/a.vrt"]).0);
    for reply in [gateway.get("/inference?file_id=a.vrt&format=geojson"), gateway.post("format=geojson", text)] {
        reply.is_error(415, "unsupported_picture", "a VRT names other files");
    }
}

#[test]
fn large_tiles_get_fewer_windows_in_flight_and_no_refusal() {
    let folder = folder(&[]);
    write_raster(&folder.path().join("a.tif"), [4000, 3300], &[[100, 50]]);
    let run = |more: &[&str]| predict(&folder, &[&["a.tif", "--max-megapixels=1", "--max-running=32"], more].concat());
    for tile in ["--tile=3200", "--tile=1920"] {
        let (succeeded, lines) = run(&[tile, "--max-memory-mib=1024"]);
        assert!(succeeded, "{lines:?}");
    }
    let (_, lines) = run(&["--tile=3200", "--max-memory-mib=400"]);
    assert!(lines[0]["error"].as_str().unwrap().ends_with("give a smaller tile"), "{lines:?}");
}

#[test]
fn a_raster_or_a_member_that_is_written_to_during_the_run_fails_and_leaves_nothing() {
    for flags in [["in/a.tif", "--max-megapixels=1"], ["in", "--mosaic"]] {
        let folder = folder(&[]);
        let changed = folder.path().join("in/a.tif");
        write_raster(&changed, [1400, 1000], &[[100, 50]]);
        write_raster(&folder.path().join("in/b.tif"), [100, 100], &[[0, 0]]);
        let first_call = Once::new();
        let backend = fake::Backend::answering(move |_| {
            first_call.call_once(|| {
                let mut file = fs::File::options().write(true).open(&changed).unwrap();
                file.seek(SeekFrom::Start(1000)).and_then(|_| file.write_all(&[7; 300])).unwrap();
            });
            Ok(fake::reply(&[fake::CENTRED]))
        });
        let (succeeded, lines) =
            predict(&folder, &[&flags[..], &["--backend", &backend.start(), "--model=fake"]].concat());
        assert!(
            !succeeded && lines[0]["error"].as_str().unwrap().contains(r#"a.tif": the file has changed"#),
            "{lines:?}"
        );
        assert_eq!(files_under(&folder.path().join("outputs")), [""; 0]);
    }
}
