//! The same picture and options by every way in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tonic::Status;

use crate::jobs::{fetch, once, submit};
use crate::python::with_package;
use crate::support::clips::{ffmpeg, json_lines};
use crate::support::fake::{self, Backend};
use crate::support::{Gateway, Reply, corners, files_under, output_of, pixels, png, seggate};

/// The threshold drops the second row, and the tiles earn a warning. A stall must not count as a hung backend.
const OPTIONS: [&str; 5] = ["--model=fake", "--conf=0.5", "--tile=320", "--tile-overlap=0", "--backend-timeout=60"];
const ROWS: [fake::Row; 2] = [[200.0, 200.0, 64.0, 48.0, 1.0, 0.9, 1.0], [500.0, 400.0, 32.0, 32.0, 1.0, 0.4, 1.0]];
const WARNING: &str = "tiles_barely_overlap";

/// What a door tells of a picture.
#[derive(Debug, PartialEq)]
struct Seen {
    /// In whole pixels, and sorted.
    boxes: Vec<[i64; 4]>,
    warnings: Vec<String>,
}

type Door = fn(&Site) -> Seen;

/// These answer for one picture, and leave a long outage to their clients.
const SINGLE_DOORS: [(&str, Door); 3] = [
    ("file_id", |site| of_report(&site.gateway.by_file_id("a.png").json())),
    ("upload", |site| of_report(&site.gateway.post("", site.picture.clone()).json())),
    ("/v2", Site::v2),
];
const PATIENT_DOORS: [(&str, Door); 7] = [
    ("batch", |site| {
        of_report(&site.post("/inference/batch", json!({"images": [site.base64()]})).json()["results"][0])
    }),
    ("/video", |site| {
        of_report(&json_lines(&site.gateway.get("/video?file_id=a.mp4").text("application/x-ndjson"))[0])
    }),
    ("Label Studio", Site::label_studio),
    ("CVAT", Site::cvat),
    ("Roboflow", Site::roboflow),
    ("job", |site| site.job_lines("a.png")),
    ("job of a video", |site| site.job_lines("a.mp4")),
];
/// These are patient too, and run in a process of their own.
const COMMANDS: [(&str, Door); 7] = [
    ("predict", |site| of_report(&site.command(&["predict", "inputs/a.png"]).0)),
    ("predict of a video", |site| of_report(&site.command(&["predict", "inputs/a.mp4"]).0)),
    ("redact", Site::redact),
    ("eval", Site::eval),
    ("Python", |site| site.python("model('inputs/a.png')")),
    ("Python's array", |site| site.python("model(numpy.full((640, 640, 3), 255, 'uint8'), channels='bgr')")),
    ("Python's stream of a video", |site| site.python("next(model.stream('inputs/a.mp4'))")),
];

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_door_gives_the_same_detections_and_warnings_with_ffmpeg() {
    let site = Site::new();
    assert_eq!((site.usual.boxes.len(), &site.usual.warnings[..]), (5, &[WARNING.to_owned()][..]));
    for (name, door) in SINGLE_DOORS.iter().chain(&PATIENT_DOORS).chain(&COMMANDS) {
        assert_eq!(door(&site), site.usual, "{name}");
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_door_gives_them_through_a_backend_that_blinks_with_ffmpeg() {
    let site = Site::new();
    for (doors, milliseconds) in [(&SINGLE_DOORS[..], 50), (&PATIENT_DOORS, 1500), (&COMMANDS, 1500)] {
        for (name, door) in doors {
            *site.outage.lock() = Outage::Next(Duration::from_millis(milliseconds));
            assert_eq!(door(&site), site.usual, "{name}");
            assert!(matches!(*site.outage.lock(), Outage::Until(_)), "{name}");
        }
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_door_stores_the_same_overlay_with_ffmpeg() {
    let site = Site::new();
    let gateway = &site.gateway;
    let overlay = |report: &Value| fetch(gateway, report, "overlay_url").ok("image/png").to_vec();
    let usual = overlay(&gateway.by_file_id("a.png").json());
    assert!(pixels(&usual) != pixels(&site.picture), "nothing is drawn");

    let batch = site.post("/inference/batch?overlay=file", json!({"images": [site.base64()]})).json();
    site.command(&["predict", "inputs/a.png", "--outputs=predicted"]);
    for (name, stored) in [
        ("upload", overlay(&gateway.post("", site.picture.clone()).json())),
        ("batch", overlay(&batch["results"][0])),
        ("job", overlay(&site.job("file_id=a.png", b""))),
        ("job of an upload", overlay(&site.job("", &site.picture))),
        ("predict", site.stored("predicted", "-seg.png")),
    ] {
        assert!(stored == usual, "{name}");
    }
}

/// The other doors store no such file, and give the boxes in their reports.
#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn predict_stores_the_same_boxes_as_the_route_with_ffmpeg() {
    let site = Site::new();
    site.command(&["predict", "inputs/a.png", "--outputs=predicted"]);
    let [served, predicted] =
        ["outputs", "predicted"].map(|folder| String::from_utf8(site.stored(folder, "-seg.txt")).unwrap());
    assert_eq!(served.lines().count(), site.usual.boxes.len());
    assert_eq!(predicted, served);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_door_stores_the_same_video_with_ffmpeg() {
    let site = Site::new();
    let overlay = |report: &Value| fetch(&site.gateway, report, "overlay_url").ok("video/mp4").to_vec();
    let lines = json_lines(&site.gateway.get("/video?file_id=a.mp4").text("application/x-ndjson"));
    let usual = overlay(lines.last().unwrap());

    site.command(&["predict", "inputs/a.mp4", "--outputs=predicted"]);
    assert!(site.stored("predicted", "-seg.mp4") == usual, "predict");
    assert!(overlay(&site.job("file_id=a.mp4", b"")) == usual, "job");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_door_of_the_server_adds_the_same_to_the_metrics_with_ffmpeg() {
    let site = Site::new();
    let of_version = |name| format!(r#"{name}{{model="fake",version="1"}}"#);
    let of_stage = |stage| (format!(r#"stage_duration_seconds_count{{model="fake",stage="{stage}"}}"#), 1);
    let mut rises = vec![
        (of_version("pictures_total"), 1),
        (of_version("detections_total"), site.usual.boxes.len()),
        (of_version("inference_duration_seconds_count"), 1),
    ];
    rises.extend(["queue", "decode", "preprocess", "inference", "postprocess", "render"].map(of_stage));

    // The site has answered one picture already.
    for ((name, door), pictures) in SINGLE_DOORS.iter().chain(&PATIENT_DOORS).zip(2..) {
        door(&site);
        for (series, rise) in &rises {
            assert_eq!(site.gateway.metric(series), Some((pictures * rise) as f64), "{series} after {name}");
        }
    }
}

enum Outage {
    /// It begins with the next call.
    Next(Duration),
    Until(Instant),
}

/// A gateway and its backend, with a picture and a video of one frame in its inputs folder.
struct Site {
    backend: String,
    gateway: Gateway,
    outage: Arc<Mutex<Outage>>,
    picture: Vec<u8>,
    usual: Seen,
}

impl Site {
    fn new() -> Self {
        let outage = Arc::new(Mutex::new(Outage::Until(Instant::now())));
        let shared = Arc::clone(&outage);
        let backend = Backend::answering(move |_| {
            let mut outage = shared.lock();
            if let Outage::Next(length) = *outage {
                *outage = Outage::Until(Instant::now() + length);
            }
            match *outage {
                Outage::Until(end) if Instant::now() < end => Err(Status::unavailable("restarting")),
                _ => Ok(fake::reply(&ROWS)),
            }
        });
        let backend = backend.start();
        let gateway = Gateway::start(&[&OPTIONS[..], &["--backend", &backend, "--cvat"]].concat());
        let picture = png(RgbImage::from_pixel(640, 640, [255; 3].into()));
        gateway.write("inputs/a.png", &picture);
        ffmpeg(&gateway.path("inputs"), "-i a.png -pix_fmt yuv420p a.mp4");
        let usual = of_report(&gateway.by_file_id("a.png").json());
        Self { backend, gateway, outage, picture, usual }
    }

    fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.picture)
    }

    fn post(&self, path: &str, body: Value) -> Reply {
        self.gateway.request(Method::POST, path).header("x-nuclio-function-name", "fake").json(&body).into()
    }

    /// Its first line, and its log.
    fn command(&self, arguments: &[&str]) -> (Value, String) {
        let mut command = seggate(&self.gateway.path(""));
        let output = command.args(arguments).args(OPTIONS).args(["--backend", &self.backend]).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{log}");
        (json_lines(&String::from_utf8(output.stdout).unwrap()).remove(0), log)
    }

    /// `result` is an expression in which `model` has the options as its keywords.
    fn python(&self, result: &str) -> Seen {
        let script = format!(
            "import json, sys, numpy, seggate
model = seggate.Model(**dict(flag[2:].replace('-', '_').split('=') for flag in sys.argv[2:]), backend=sys.argv[1])
print(json.dumps({result}.to_dict()))"
        );
        let mut command = with_package();
        command.current_dir(self.gateway.path("")).args(["-c", &script, &self.backend]).args(OPTIONS);
        of_report(&json_lines(&output_of(&mut command))[0])
    }

    /// The job's state once it is done.
    fn job(&self, query: &str, body: &[u8]) -> Value {
        once("done", &self.gateway, &submit(&self.gateway, query, body))
    }

    fn job_lines(&self, file_id: &str) -> Seen {
        let status = self.job(&format!("file_id={file_id}"), b"");
        of_report(&json_lines(&fetch(&self.gateway, &status, "lines_url").text("application/x-ndjson"))[0])
    }

    /// The one file under `folder` whose name has this ending.
    fn stored(&self, folder: &str, ending: &str) -> Vec<u8> {
        let folder = self.gateway.path(folder);
        let mut names = files_under(&folder);
        names.retain(|name| name.ends_with(ending));
        assert_eq!(names.len(), 1, "{names:?}");
        std::fs::read(folder.join(&names[0])).unwrap()
    }

    fn v2(&self) -> Seen {
        let input = json!({"name": "image", "datatype": "BYTES", "shape": [1], "data": [self.base64()]});
        let reply = self.gateway.infer("fake", json!({"inputs": [input]})).json();
        let boxes: Vec<f64> = serde_json::from_value(reply["outputs"][0]["data"].clone()).unwrap();
        let warnings = serde_json::from_str(reply["parameters"]["warnings"].as_str().unwrap()).unwrap();
        seen(boxes.as_chunks().0.iter().copied(), codes(&warnings))
    }

    fn label_studio(&self) -> Seen {
        let config = r#"<View><Image name="i" value="$p"/>
            <RectangleLabels name="r" toName="i"><Label value="0"/></RectangleLabels></View>"#;
        let tasks = json!([{"id": 1, "data": {"p": format!("data:image/png;base64,{}", self.base64())}}]);
        let reply = self.post("/label-studio/fake/predict", json!({"tasks": tasks, "label_config": config}));
        let regions = reply.json()["results"][0]["result"].take();
        let boxes = regions.as_array().unwrap().iter().map(|region| {
            let [x, y, width, height] = sides(&region["value"]).map(|percent| 6.4 * percent);
            [x, y, x + width, y + height]
        });
        seen(boxes, reply.warnings())
    }

    /// A mask ends with its box, whose last column and row are in it.
    fn cvat(&self) -> Seen {
        let reply = self.post("/api/function_invocations", json!({"image": self.base64()}));
        let shapes = reply.json();
        let boxes = shapes.as_array().unwrap().iter().map(|shape| {
            let values: Vec<f64> = serde_json::from_value(shape["mask"].clone()).unwrap();
            let &[left, top, right, bottom] = values.last_chunk().unwrap();
            [left, top, right + 1.0, bottom + 1.0]
        });
        seen(boxes, reply.warnings())
    }

    fn roboflow(&self) -> Seen {
        let body = json!({"model_id": "fake", "image": [{"type": "base64", "value": self.base64()}]});
        let reply = self.post("/roboflow/infer/instance_segmentation", body);
        let predictions = reply.json()[0]["predictions"].take();
        let boxes = predictions.as_array().unwrap().iter().map(|prediction| {
            let [x, y, width, height] = sides(prediction);
            [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0]
        });
        seen(boxes, reply.warnings())
    }

    /// Its boxes are those of the usual ones that are black, if nothing else is.
    fn redact(&self) -> Seen {
        let (line, _) = self.command(&["redact", "inputs/a.png", "--outputs=hidden", "--render=fill", "--margin=0"]);
        let result = image::open(self.gateway.path("hidden/a.png")).unwrap().into_rgb8();
        let is_in_a_box =
            |x: i64, y: i64| self.usual.boxes.iter().any(|b| (b[0]..b[2]).contains(&x) && (b[1]..b[3]).contains(&y));
        assert!(result.enumerate_pixels().all(|(x, y, pixel)| (pixel[0] == 0) == is_in_a_box(x.into(), y.into())));
        assert_eq!(line["detections"], self.usual.boxes.len());
        Seen { boxes: self.usual.boxes.clone(), warnings: codes(&line["warnings"]) }
    }

    /// Its boxes are the usual ones, if it scores fully against those.
    fn eval(&self) -> Seen {
        let label = |([x1, y1, x2, y2], id): (&[i64; 4], u32)| json!({"id": id, "image_id": 1, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]});
        let truth = json!({
            "images": [{"id": 1, "file_name": "a.png", "width": 640, "height": 640}],
            "categories": [{"id": 1, "name": "0"}],
            "annotations": self.usual.boxes.iter().zip(1..).map(label).collect::<Value>(),
        });
        self.gateway.write("inputs/truth.json", truth.to_string().as_bytes());
        let (scores, log) = self.command(&["eval", "inputs/truth.json", "--json"]);
        assert_eq!([&scores["box_ap"], &scores["precision"]], [1.0, 1.0]);
        Seen { boxes: self.usual.boxes.clone(), warnings: log.matches(WARNING).map(Into::into).collect() }
    }
}

fn seen(boxes: impl Iterator<Item = [f64; 4]>, warnings: Vec<String>) -> Seen {
    let mut boxes: Vec<_> = boxes.map(|corners| corners.map(|value| value.round() as i64)).collect();
    boxes.sort();
    Seen { boxes, warnings }
}

fn of_report(report: &Value) -> Seen {
    seen(report["detections"].as_array().unwrap().iter().map(corners), codes(&report["warnings"]))
}

fn sides(value: &Value) -> [f64; 4] {
    ["x", "y", "width", "height"].map(|key| value[key].as_f64().unwrap())
}

fn codes(warnings: &Value) -> Vec<String> {
    warnings.as_array().into_iter().flatten().map(|warning| warning["code"].as_str().unwrap().into()).collect()
}
