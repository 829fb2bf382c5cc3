//! `/jobs`, and `url` wherever a large file is taken.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use reqwest::Method;
use serde_json::{Value, json};

use crate::for_both_stores;
use crate::maps::{features, write_raster};
use crate::predict::{file_ids, folder, predict};
use crate::support::web::Site;
use crate::support::{Gateway, Reply, Store, TEST_PNG, clips, fake, files_under, pixels, wait_until};

/// Gives the job's address.
#[track_caller]
pub fn submit(gateway: &Gateway, query: &str, body: &[u8]) -> String {
    let reply = post(gateway, query, body);
    assert_eq!(reply.status, 202, "{}", String::from_utf8_lossy(&reply.body));
    reply.headers["location"].to_str().unwrap().into()
}

pub fn post(gateway: &Gateway, query: &str, body: &[u8]) -> Reply {
    gateway.request(Method::POST, &format!("/jobs?{query}")).body(body.to_vec()).into()
}

#[track_caller]
pub fn once(state: &str, gateway: &Gateway, job: &str) -> Value {
    let mut status = Value::Null;
    wait_until(state, || {
        status = gateway.get(job).json();
        status["state"] == state || status["state"] == "done" || status["state"] == "failed"
    });
    assert_eq!(status["state"], state, "{status}");
    status
}

pub fn fetch(gateway: &Gateway, status: &Value, field: &str) -> Reply {
    gateway.get(status[field].as_str().unwrap())
}

pub fn delete(gateway: &Gateway, job: &str) -> u16 {
    Reply::from(gateway.request(Method::DELETE, job)).status
}

for_both_stores! {
    fn a_picture_and_a_raster_outlast_their_gateway_until_they_are_deleted(store) {
        let local = store.folder.path().join("raster.tif");
        write_raster(&local, [2000, 2000], &[[900, 1200]]);
        store.write("in/a.tif", &std::fs::read(&local).unwrap());
        let first = store.gateway(&["--max-megapixels=1"]);
        let query = "format=geojson&tile=960";
        let jobs = [
            submit(&first, "masks=rle", TEST_PNG),
            submit(&first, &format!("{query}&file_id=a.tif"), b""),
            submit(&first, query, &std::fs::read(local).unwrap()),
        ];
        jobs.iter().for_each(|job| _ = once("done", &first, job));
        drop(first);

        let second = store.gateway(&[]);
        let [picture, named, uploaded] = jobs.each_ref().map(|job| second.get(job).json());
        let direct = second.post("masks=rle&overlay=none", TEST_PNG).json();
        assert_eq!(clips::json_lines(&fetch(&second, &picture, "lines_url").text("application/x-ndjson"))[0]["detections"], direct["detections"]);
        for status in [&picture, &named, &uploaded] {
            fetch(&second, status, "overlay_url").ok("image/png");
            assert_eq!(status["done"], status["total"]);
            assert!(status["done"].as_u64() > Some(0));
        }
        let [named, uploaded] = [named, uploaded].map(|status| features(fetch(&second, &status, "result_url").ok("application/geo+json")));
        assert_eq!(named.len(), 6);
        assert_eq!(named, uploaded);
        for job in &jobs {
            assert_eq!([delete(&second, job), delete(&second, job), second.get(job).status], [204, 404, 404]);
        }
        wait_until("all their files are gone", || store.list("out").is_empty());
    }
}

/// Checks that the job's overlay covers the ground of a TIFF from `write_raster`, which is `width` pixels wide.
#[track_caller]
fn assert_overlay_is_placed(gateway: &Gateway, status: &Value, width: u32) {
    let overlay = pixels(fetch(gateway, status, "overlay_url").ok("image/png"));
    let metres = 0.05 * f64::from(width) / f64::from(overlay.width());
    let text = |field| String::from_utf8(fetch(gateway, status, field).body.to_vec()).unwrap();
    let numbers = |text: &str, separator| -> Vec<f64> {
        text.trim().split(separator).map(|number| number.trim().parse().unwrap()).collect()
    };
    let millimetres = |values: &[f64]| values.iter().map(|value| (1000.0 * value).round()).collect::<Vec<_>>();

    // A world file gives the first pixel's centre, and GDAL's transform its corner.
    let world = [metres, 0.0, 0.0, -metres, 500_000.0 + metres / 2.0, 5_300_000.0 - metres / 2.0];
    assert_eq!(millimetres(&numbers(&text("world_file_url"), '\n')), millimetres(&world));
    let xml = text("aux_xml_url");
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let element = |name| xml.descendants().find(|node| node.has_tag_name(name)).unwrap().text().unwrap();
    let transform = [500_000.0, metres, 0.0, 5_300_000.0, 0.0, -metres];
    assert_eq!(millimetres(&numbers(element("GeoTransform"), ',')), millimetres(&transform));
    assert!(element("SRS").contains("32633"));

    // GDAL finds both files by the overlay's name.
    let stem = status["overlay_url"].as_str().unwrap().strip_suffix(".png").unwrap();
    assert_eq!(status["world_file_url"], format!("{stem}.pgw"));
    assert_eq!(status["aux_xml_url"], format!("{stem}.png.aux.xml"));
}

#[test]
fn the_mask_of_a_georeferenced_picture_keeps_its_place() {
    let gateway = Gateway::start(&[]);
    write_raster(&gateway.path("inputs/a.tif"), [960, 640], &[[0, 0]]);
    let status = once("done", &gateway, &submit(&gateway, "file_id=a.tif&render=mask", b""));
    assert_overlay_is_placed(&gateway, &status, 960);
}

#[test]
fn the_reduced_overlay_of_a_raster_keeps_its_place() {
    let gateway = Gateway::start(&["--max-megapixels=1"]);
    write_raster(&gateway.path("inputs/a.tif"), [2000, 2000], &[[900, 1200]]);
    let status = once("done", &gateway, &submit(&gateway, "file_id=a.tif&tile=960", b""));
    assert!(pixels(&fetch(&gateway, &status, "overlay_url").body).width() < 2000);
    assert_overlay_is_placed(&gateway, &status, 2000);
}

/// Submits a video, and renames the model's one class from cat to dog after its first frames.
fn video_job_whose_class_is_renamed(query: &str) -> (Gateway, String) {
    const FRAMES_BEFORE: usize = 3;
    let (calls, is_renamed, may_go_on) =
        (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
    let (counted, renamed, released) = (Arc::clone(&calls), Arc::clone(&is_renamed), Arc::clone(&may_go_on));
    let mut backend = fake::Backend::answering(move |_| {
        if counted.fetch_add(1, SeqCst) >= FRAMES_BEFORE {
            wait_until("the gateway knows the new name", || released.load(SeqCst));
        }
        Ok(fake::reply(&[fake::CENTRED]))
    });
    backend.metadata =
        Box::new(move |_| Ok(json!({"names": [if renamed.load(SeqCst) { "dog" } else { "cat" }]}).to_string()));
    let gateway = Gateway::start(&["--backend", &backend.start(), "--model=fake", "--max-running=2"]);
    clips::drifting(&gateway.path("inputs/a.mp4"), 12, &[]);

    let job = submit(&gateway, &format!("file_id=a.mp4&overlay=none&{query}"), b"");
    wait_until("the first frames are done", || calls.load(SeqCst) > FRAMES_BEFORE);
    is_renamed.store(true, SeqCst);
    wait_until("the gateway knows the new name", || gateway.get("/models").json().to_string().contains("dog"));
    may_go_on.store(true, SeqCst);
    (gateway, job)
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn counting_fails_when_the_models_classes_change_midway_with_ffmpeg() {
    let (gateway, job) = video_job_whose_class_is_renamed("line=door%3D240,0,240,320");
    let status = once("failed", &gateway, &job);
    assert_eq!(status["code"], "unsupported_model");
    assert!(status["error"].as_str().unwrap().contains("classes have changed"), "{status}");
    assert_eq!(status.get("counts_url"), None);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_video_that_is_not_counted_takes_the_new_classes_with_ffmpeg() {
    let (gateway, job) = video_job_whose_class_is_renamed("conf=0.5");
    let status = once("done", &gateway, &job);
    let lines = clips::json_lines(&fetch(&gateway, &status, "lines_url").text("application/x-ndjson"));
    assert_eq!([0, 11].map(|frame| &lines[frame]["detections"][0]["class_name"]), ["cat", "dog"]);
}

#[test]
fn few_wait_and_what_is_wrong_is_said_at_once_or_in_the_job() {
    let (gateway, gate) = fake::gated(&["--max-queue=1", "--max-videos=1"]);
    post(&gateway, "classes=nope", TEST_PNG).is_error(400, "bad_option", "nope");
    post(&gateway, "conf=2", TEST_PNG).is_error(400, "bad_option", "conf");
    post(&gateway, "", b"").is_error(400, "bad_option", "the upload is empty");
    let placeholder = reqwest::blocking::multipart::Form::new().text("file", "string");
    Reply::from(gateway.request(Method::POST, "/jobs").multipart(placeholder)).is_error(
        400,
        "bad_option",
        "POST the file",
    );
    post(&gateway, "file_id=missing.mp4", b"").is_error(404, "file_not_found", "missing.mp4");
    post(&gateway, "url=http://127.0.0.1:9/a.mp4", b"").is_error(403, "url_not_allowed", "--allow-url-host");
    gateway.get("/jobs/..%2Fa").is_error(404, "job_not_found", "");
    assert_eq!(once("failed", &gateway, &submit(&gateway, "", b"no picture"))["code"], "unsupported_picture");

    let running = submit(&gateway, "", TEST_PNG);
    once("running", &gateway, &running);
    let waiting = submit(&gateway, "", TEST_PNG);
    post(&gateway, "", TEST_PNG).is_error(429, "overloaded", "--max-queue");
    assert_eq!(gateway.get(&waiting).json()["state"], "queued");
    for state in ["queued", "running"] {
        gateway.wait_for(&format!("open_jobs{{state=\"{state}\"}}"), 1.0);
    }
    assert_eq!(delete(&gateway, &running), 204);
    once("running", &gateway, &waiting);
    let third = submit(&gateway, "", TEST_PNG);
    gate.open.store(true, SeqCst);
    for job in [waiting, third] {
        once("done", &gateway, &job);
    }
    gateway.wait_for("jobs_total{outcome=\"done\"}", 2.0);
    assert_eq!(gateway.get(&running).status, 404);
    assert!(!gateway.log().contains(&running["/jobs/".len()..]));
}

#[test]
fn a_job_that_no_file_of_its_kind_could_finish_is_refused_at_once() {
    let gateway = Gateway::start(&["--ffmpeg=missing/ffmpeg"]);
    let video = b"\0\0\0\x18ftypisom\0\0\0\0isommp41";
    post(&gateway, "format=mot&file_id=test.png", b"").is_error(400, "bad_option", "this is a picture");
    post(&gateway, "format=png", video).is_error(400, "bad_option", "a video takes json or mot");
    assert_eq!(post(&gateway, "", video).status, 501);
}

#[test]
fn keys_guard_them_and_each_key_lists_its_own() {
    let gateway = Gateway::start(&["--api-keys=one,two"]);
    let with_key = |key, method, path: &str| Reply::from(gateway.request(method, path).bearer_auth(key));
    let submit = |key| {
        let reply = with_key(key, Method::POST, "/jobs?file_id=test.png&overlay=none");
        reply.headers["location"].to_str().unwrap()["/jobs/".len()..].to_owned()
    };
    let [older, others, newer] = ["one", "two", "one"].map(submit);
    let job = format!("/jobs/{older}");
    assert_eq!([post(&gateway, "", TEST_PNG).status, gateway.get(&job).status, delete(&gateway, &job)], [401; 3]);
    assert_eq!(gateway.get("/jobs").status, 401);

    let listed = |key, query: &str| -> Vec<Value> {
        let list = with_key(key, Method::GET, &format!("/jobs?{query}")).json();
        list["jobs"].as_array().unwrap().iter().map(|job| job["id"].clone()).collect()
    };
    assert_eq!(listed("one", ""), [&*newer, &older]);
    assert_eq!(listed("two", ""), [&*others]);
    assert_eq!(listed("one", &format!("after={newer}")), [&*older]);
    with_key("two", Method::GET, &format!("/jobs?after={newer}")).is_error(404, "job_not_found", "your jobs");
    assert_eq!(with_key("one", Method::DELETE, &job).status, 204);
    assert_eq!(listed("one", ""), [newer]);
}

#[test]
fn with_no_keys_there_is_no_list() {
    Gateway::start(&[]).get("/jobs").is_error(404, "route_not_found", "--api-keys");
}

#[test]
#[ignore = "needs MinIO and ffmpeg: run scripts/test"]
fn one_gateway_takes_a_video_and_another_serves_it_in_minio_with_ffmpeg() {
    let store = Store::in_minio();
    clips::drifting(&store.folder.path().join("short.mp4"), 12, &["-preset", "ultrafast"]);
    let short = std::fs::read(store.folder.path().join("short.mp4")).unwrap();
    let [first, second] = [(); 2].map(|()| store.gateway(&[]));
    let query = "zone=all%3D0,0,480,0,480,320,0,320";
    let status = once("done", &second, &submit(&first, query, &short));
    assert_eq!(status["done"], 12, "{status}");
    assert_eq!(status["counts"]["zones"]["all"]["most_at_once"], 6, "{status}");
    let lines = clips::json_lines(&fetch(&second, &status, "lines_url").text("application/x-ndjson"));
    let streamed = clips::json_lines(
        &Reply::from(second.request(Method::POST, &format!("/video?{query}")).body(short)).text("application/x-ndjson"),
    );
    assert_eq!(lines.len(), 12);
    assert!(lines.iter().zip(&streamed).all(|(one, other)| one["detections"] == other["detections"]));
    std::fs::write(second.path("result.mp4"), fetch(&second, &status, "overlay_url").ok("video/mp4")).unwrap();
    assert_eq!(clips::frames(&second.path("result.mp4")).len(), 12);
    assert_eq!(fetch(&second, &status, "tracks_url").text("text/csv").lines().count(), 7);
}

#[test]
fn url_works_on_jobs_and_batches_and_predict_takes_addresses() {
    let site = Site::start();
    let [good, missing] = ["a.png", "missing.png"].map(|name| format!("http://{}/{name}", site.host));
    let signed = format!("{good}?signature=secret,1");
    let gateway = Gateway::start(&["--allow-url-host", &site.host]);
    let status = once("done", &gateway, &submit(&gateway, &format!("url={signed}"), b""));
    assert_eq!(
        file_ids(&clips::json_lines(&fetch(&gateway, &status, "lines_url").text("application/x-ndjson"))),
        [&good]
    );
    assert_eq!(once("failed", &gateway, &submit(&gateway, &format!("url={missing}"), b""))["code"], "url_failed");
    gateway.get("/video?url=http://127.0.0.1:9/a.mp4").is_error(403, "url_not_allowed", "");
    gateway.get(&format!("/video?url={missing}")).is_error(422, "url_failed", "404");

    let batch = || gateway.request(Method::POST, "/inference/batch");
    for request in
        [batch().json(&json!({"url": [signed, missing]})), batch().query(&[("url", &signed), ("url", &missing)])]
    {
        let results = Reply::from(request).json()["results"].clone();
        assert_eq!(results[0]["request_info"]["file_id"], good, "{results}");
        assert_eq!(results[1]["code"], "url_failed", "{results}");
    }

    let folder = folder(&[]);
    let (succeeded, lines) = predict(&folder, &[&signed, &missing, "--format=yolo"]);
    assert!(!succeeded, "{lines:?}");
    assert_eq!(file_ids(&lines), [&good, &missing]);
    assert_eq!(lines[1]["code"], "url_failed");
    assert!(predict(&folder, &[&signed, &good, "--format=yolo"]).0);
    assert_eq!(files_under(&folder.path().join("outputs")).iter().filter(|name| name.ends_with("a.txt")).count(), 3);
}
