//! One costly request neither hangs, nor keeps the others from being served.

use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use image::RgbImage;
use reqwest::Method;
use serde_json::json;

use crate::predict::{folder, predict};
use crate::support::clips::{drifting, ffmpeg};
use crate::support::fake::{self, Backend};
use crate::support::{Gateway, Reply, TEST_PNG, png, wait_until};
use crate::video::route::lines;

#[test]
fn a_labelling_configuration_that_would_cost_minutes_is_refused() {
    let gateway = Gateway::start(&[]);
    let numbered =
        |count, text: &str| (0..count).map(|number| text.replace('#', &format!("{number}"))).collect::<String>();
    for (tags, why) in [
        (numbered(24_000, r#"<Image name="i#" value="$p"/><BrushLabels name="b" toName="i#"/>"#), "tools"),
        (format!("<Image {}/>", numbered(200_000, "a#='' ")), "attributes"),
        (numbered(9000, "<a xmlns:n#='u'>") + &"</a>".repeat(9000), "namespaces"),
        ("<a>".repeat(40_000) + &"</a>".repeat(40_000), "labelling configuration"),
    ] {
        let body = json!({"tasks": [{"id": 1, "data": {}}], "label_config": format!("<View>{tags}</View>")});
        Reply::from(gateway.request(Method::POST, "/label-studio/demo/predict").json(&body)).is_error(
            400,
            "bad_request",
            why,
        );
    }
}

#[test]
fn a_small_picture_passes_a_huge_one_that_waits_for_memory() {
    let (gateway, gate) = fake::gated(&["--max-memory-mib=400", "--deadline=300"]);
    let huge = png(RgbImage::new(4000, 3500));
    std::thread::scope(|scope| {
        let send = |picture: &[u8]| {
            let (gateway, picture) = (&gateway, picture.to_vec());
            scope.spawn(move || gateway.post("format=jpeg", picture).status)
        };
        let mut requests = vec![send(&huge)];
        wait_until("the first is at the model", || gate.calls.load(SeqCst) == 1);
        requests.push(send(&huge));
        gateway.wait_for("queue_depth", 1.0);
        requests.push(send(TEST_PNG));
        wait_until("the small one is at the model", || gate.calls.load(SeqCst) == 2);
        gate.open.store(true, SeqCst);
        assert!(requests.into_iter().all(|request| request.join().unwrap() == 200));
    });
}

/// Eleven calls of three seconds, one after the other, outlast the default deadline.
#[test]
fn by_default_a_tiled_request_and_a_command_fail_only_for_lack_of_progress() {
    let backend = Backend::answering(|_| {
        std::thread::sleep(Duration::from_secs(3));
        Ok(fake::reply(&[]))
    });
    let flags = ["--backend", &backend.start(), "--model=fake", "--max-running=1", "--tile=auto", "--tile-overlap=0"];
    let gateway = Gateway::start(&flags);
    gateway.write("inputs/wide.png", &png(RgbImage::new(6400, 64)));
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(predict(gateway.path(""), &[&flags[..], &["inputs/wide.png"]].concat()).0));
        assert_eq!(gateway.by_file_id("wide.png").json()["tiles"], 10);
    });
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_video_whose_frames_leave_no_room_for_the_model_is_refused_with_ffmpeg() {
    let folder = folder(&[]);
    ffmpeg(folder.path(), "-f lavfi -i color=white:1920x1080:r=10:d=0.3 clip.mp4");
    let mut backend = Backend::answering(|_| Err(tonic::Status::internal("it is never called")));
    backend.outputs = vec![fake::tensor("rows", &[1, 25200, 117]), fake::tensor("prototypes", &[1, 32, 160, 160])];
    let (succeeded, lines) =
        predict(&folder, &["clip.mp4", "--backend", &backend.start(), "--model=fake", "--max-memory-mib=100"]);
    assert!(!succeeded && lines[0]["code"] == "memory_exceeded", "{lines:?}");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn thousands_of_boxes_in_one_place_are_tracked_and_huge_frames_are_refused_unread_with_ffmpeg() {
    let rows: Vec<fake::Row> =
        (0..3000).map(|n| [320.0 + n as f32 / 999.0, 320.0, 16.0, 16.0, 1.0, 0.9, 1.0]).collect();
    let gateway = fake::gateway(&[], move |_| Ok(fake::reply(&rows)));
    drifting(&gateway.path("inputs/clip.mp4"), 3, &[]);
    assert_eq!(lines(&gateway.get("/video?file_id=clip.mp4&iou=1&max_det=10000&overlay=none"))[3]["frames"], 3);

    ffmpeg(&gateway.path("inputs"), "-f lavfi -i color=white:8000x6000 -frames:v 1 -c:v mjpeg huge.avi");
    gateway.get("/video?file_id=huge.avi").is_error(413, "memory_exceeded", "leaves room for");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn slow_uploads_hold_no_video_slot_with_ffmpeg() {
    let gateway = Gateway::start(&["--client-timeout=100"]);
    drifting(&gateway.path("inputs/clip.mp4"), 2, &[]);
    let _slow = [(); 2].map(|()| {
        let mut upload = gateway.send_raw("POST /video HTTP/1.1\r\nHost: x\r\nContent-Length: 900000000\r\n\r\n");
        // This is more than the sockets hold, so the server has begun to read it.
        upload.write_all(&vec![0; 32 << 20]).map(|()| upload).unwrap()
    });
    assert_eq!(lines(&gateway.get("/video?file_id=clip.mp4"))[2]["done"], true);
}
