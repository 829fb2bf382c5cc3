//! Runs docs/recipes.md.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Gateway, output_of, pixels, png, python};

#[test]
#[ignore = "needs curl and jq: run scripts/test"]
fn every_recipe_does_what_it_says() {
    let gateway = Gateway::start(&[]);
    gateway.write("inputs/blank.png", &png(image::RgbImage::new(64, 64)));
    let binaries = Path::new(env!("CARGO_BIN_EXE_seggate")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let run = |block: &str| {
        let script = block.split_once("```").unwrap().0.replace("localhost:8080", &gateway.url);
        let mut shell = Command::new("bash");
        output_of(
            shell
                .args(["-euo", "pipefail", "-c", &script])
                .current_dir(gateway.path(""))
                .env_clear()
                .env("PATH", &path),
        )
    };
    let printed: String = include_str!("../../docs/recipes.md").split("```sh\n").skip(1).map(run).collect();

    for words in ["triangle 0.9", "\"star\":2", "there is a star\n", "\ninputs/blank.png\n"] {
        assert!(printed.contains(words), "{words:?} is not in {printed}");
    }
    for picture in ["overlay.png", "cutout.png", "redacted.jpg", "inline.png"] {
        assert_eq!(pixels(&fs::read(gateway.path(picture)).unwrap()).dimensions(), (960, 640));
    }
    let count = |file: &str, word: &str| fs::read_to_string(gateway.path(file)).unwrap().matches(word).count();
    let counts = [
        ("boxes.csv", "\n"),
        ("outlines.geojson", "Polygon"),
        ("lines.jsonl", "class_name"),
        ("labels/test.txt", "\n"),
        ("dataset.json", "bbox"),
    ];
    assert_eq!(counts.map(|(file, word)| count(file, word)), [6; 5]);
}

#[test]
#[ignore = "needs the clients: run scripts/check-servers"]
fn the_real_client_supervision_gets_its_detections() {
    let gateway = Gateway::start(&[]);
    let block = include_str!("../../docs/recipes.md").split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let script = block.replace("http://localhost:8080", &gateway.url)
        + "print(len(detections), detections.mask.shape, detections.area.min() > 999)";
    assert_eq!(
        output_of(python().args(["--clients", "-c", &script]).current_dir(gateway.path(""))),
        "6 (6, 640, 960) True\n"
    );
}
