pub mod cameras;
mod certificates;
pub mod clips;
pub mod entry;
pub mod export;
pub mod fake;
mod gateway;
pub mod gpu;
pub mod masks;
pub mod onnx;
mod process;
pub mod receivers;
pub mod shapes;
pub mod socket;
pub mod store;
pub mod store_proxy;
pub mod streams;
mod triton;
pub mod variants;
pub mod web;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use certificates::Certificates;
pub use gateway::{Gateway, Reply, seggate};
pub use process::{Process, children, free_port, is_alive, signal};
use serde_json::Value;
pub use store::Store;
pub use triton::Triton;

pub const TEST_PNG: &[u8] = include_bytes!("../../../inputs/test.png");
/// What inputs/test.png shows, in alphabetical order.
pub const TEST_SHAPES: [&str; 6] = ["circle", "circle", "ring", "star", "star", "triangle"];

/// With these, a hiding render covers just the masks that an overlay shows. CHANGELOG.md gives the same.
pub const TIGHT_MASKS: &str = "conf=0.25&mask_threshold=0.5&margin=0&multi_label=false&tile=off";

/// A command hides with the demo only if this flag names its file.
pub const NAMED_DEMO: &str = concat!("--model=", env!("CARGO_MANIFEST_DIR"), "/models/demo.onnx");

pub fn in_repo(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A path in the folder of real models and photos.
pub fn data(path: &str) -> PathBuf {
    let path = Path::new(&std::env::var("SEGGATE_TEST_DATA").expect("SEGGATE_TEST_DATA must be set")).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

pub fn onnxruntime() -> String {
    std::env::var("SEGGATE_TEST_ONNXRUNTIME").expect("scripts/test sets SEGGATE_TEST_ONNXRUNTIME")
}

pub fn python() -> Command {
    let mut command = Command::new(in_repo("scripts/python"));
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// What a command prints. It must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{command:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// Whether a command succeeds, its JSON lines, and its log.
pub fn run(command: &mut Command) -> (bool, Vec<Value>, String) {
    let output = command.output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    eprintln!("{log}");
    (output.status.success(), clips::json_lines(&String::from_utf8(output.stdout).unwrap()), log)
}

/// What `seggate package` prints: the version's folder.
#[track_caller]
pub fn package(repository: &Path, model: &str, name: &str, flags: &[&str]) -> String {
    let mut command = seggate(repository.parent().unwrap());
    output_of(command.args(["package", model, "--name", name]).args(flags).arg("--repository").arg(repository))
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn detections(report: &Value) -> &[Value] {
    report["detections"].as_array().unwrap()
}

/// In alphabetical order.
pub fn class_names(report: &Value) -> Vec<String> {
    let mut names: Vec<String> =
        detections(report).iter().map(|found| found["class_name"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

pub fn corners(detection: &Value) -> [f64; 4] {
    ["x1", "y1", "x2", "y2"].map(|key| detection["box"][key].as_f64().unwrap())
}

/// The pixel in the middle of the best box of this class.
pub fn centre_of(report: &Value, class_name: &str) -> (u32, u32) {
    let [x1, y1, x2, y2] = corners(detections(report).iter().find(|found| found["class_name"] == class_name).unwrap());
    (((x1 + x2) / 2.0) as u32, ((y1 + y2) / 2.0) as u32)
}

pub fn png(picture: impl Into<image::DynamicImage>) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    picture.into().write_to(&mut file, image::ImageFormat::Png).unwrap();
    file.into_inner()
}

pub fn pixels(file: &[u8]) -> image::RgbImage {
    image::load_from_memory(file).unwrap().into_rgb8()
}

/// In alphabetical order.
pub fn files_under(root: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(root).unwrap().display().to_string()).collect()
}

pub fn http_client() -> reqwest::blocking::Client {
    seggate_engine::backend::install_tls_provider();
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(120))
        .build()
        .unwrap()
}
