//! JSON bodies, `/inference/batch` and `predict --shard`.

use std::sync::Once;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::predict::{file_ids, folder, predict};
use crate::support::{Gateway, Reply, TEST_PNG, TEST_SHAPES, class_names, fake, files_under, png};

fn post_json(gateway: &Gateway, path: &str, body: Value) -> Reply {
    gateway.request(Method::POST, path).body(body.to_string()).into()
}

/// Each result's error code, or its file's name.
fn outcomes(reply: &Value) -> Vec<&str> {
    let results = reply["results"].as_array().unwrap().iter();
    results.map(|result| result["code"].as_str().or(result["request_info"]["file_id"].as_str()).unwrap()).collect()
}

#[test]
fn json_carries_a_picture_in_each_form_of_base64_and_options_of_each_type() {
    let gateway = Gateway::start(&[]);
    let bare = BASE64_STANDARD.encode(TEST_PNG);
    let wrapped: String = bare.as_bytes().chunks(76).map(|line| String::from_utf8_lossy(line) + "\r\n").collect();
    for image in [&bare, &wrapped, &BASE64_URL_SAFE_NO_PAD.encode(TEST_PNG), &format!("data:image/png;base64,{bare}")] {
        let body = json!({"image": image, "conf": 0.4, "classes": ["star", "ring"], "boxes": false, "model": null});
        assert_eq!(class_names(&post_json(&gateway, "/inference", body).json()), ["ring", "star", "star"]);
    }
    // PHP escapes its slashes, and PowerShell starts a file with a byte-order mark.
    let escaped = format!("\u{feff} {{\"image\": \"{}\"}}\r\n", bare.replace('/', "\\/"));
    assert_eq!(class_names(&gateway.post("", escaped).json()), TEST_SHAPES);

    for (body, code, words) in [
        (json!({"image": "photo.jpg"}), "bad_request", "base64"),
        (json!({"image": 5}), "bad_request", "must be a string"),
        (json!({"conf": 0.5}), "bad_request", "\"image\""),
        (json!({"image": bare, "confidence": 0.5}), "bad_option", "unknown option"),
        (json!({"images": [bare, bare]}), "bad_request", "/inference/batch"),
        (json!({"picture": "A".repeat(70_000)}), "bad_request", "belongs in \"image\""),
    ] {
        post_json(&gateway, "/inference", body).is_error(400, code, words);
    }
    gateway.post("", "{\"image\": \"AAAA").is_error(400, "bad_request", "JSON");
}

#[test]
fn a_batch_answers_in_order_and_a_bad_picture_gets_its_own_error() {
    let gateway = Gateway::start(&[]);
    let files: [(&str, &[u8]); 4] =
        [("a.png", TEST_PNG), ("notes.png", b"words"), ("cut.png", &TEST_PNG[..999]), ("a.png", TEST_PNG)];
    let form = files.iter().fold(Form::new().text("classes", "ring"), |form, &(name, file)| {
        form.part("file", Part::bytes(file).file_name(name))
    });
    let reply = Reply::from(gateway.request(Method::POST, "/inference/batch").multipart(form)).json();
    assert_eq!(outcomes(&reply), ["a.png", "unsupported_picture", "damaged_picture", "a.png"]);
    let [first, last] = [0, 3].map(|index| &reply["results"][index]);
    assert_eq!(first["detections"], gateway.post("classes=ring", TEST_PNG).json()["detections"]);
    assert_ne!(first["overlay_url"], last["overlay_url"]);
    gateway.get(last["overlay_url"].as_str().unwrap()).ok("image/png");

    let batch = |body| post_json(&gateway, "/inference/batch", body);
    let good = BASE64_STANDARD.encode(TEST_PNG);
    assert_eq!(outcomes(&batch(json!({"images": ["?", good, null]})).json()), ["bad_request", "upload", "bad_request"]);
    batch(json!({"images": vec![""; 65]})).is_error(400, "bad_request", "64 pictures at most");
    batch(json!({"images": []})).is_error(400, "bad_request", "no pictures");
    batch(json!({"images": [good], "format": "png"})).is_error(400, "bad_option", "JSON");
}

/// There is memory for one picture, and the first call outlasts the third of the deadline for which another may wait.
#[test]
fn a_batch_never_overloads_itself() {
    let flags = ["--max-queue=0", "--max-memory-mib=40", "--deadline=12", "--overlay=none"];
    let first_call = Once::new();
    let gateway = fake::gateway(&flags, move |_| {
        first_call.call_once(|| std::thread::sleep(std::time::Duration::from_millis(4300)));
        Ok(fake::reply(&[]))
    });
    let images = vec![BASE64_STANDARD.encode(png(image::RgbImage::new(9, 9))); 6];
    assert_eq!(outcomes(&post_json(&gateway, "/inference/batch", json!({"images": images})).json()), ["upload"; 6]);
}

#[test]
fn shards_share_out_a_folder_wherever_it_is_mounted() {
    let names: Vec<String> = (0..9).map(|number| format!("in/day{}/{number}.png", number % 2)).collect();
    let folder = folder(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let shard = |path: &str, shard: &str| {
        let (succeeded, lines) = predict(&folder, &[path, "--shard", shard, "--format=yolo"]);
        assert!(succeeded);
        file_ids(&lines).iter().map(|id| id[id.rfind("in/").unwrap()..].to_owned()).collect::<Vec<_>>()
    };
    let shards = ["1/3", "2/3", "3/3"].map(|share| shard("in", share));
    let mut all = shards.concat();
    all.sort_by_key(|name| names.iter().position(|known| known == name));
    assert!(all == names && shards.iter().all(|shard| shard.len() < 9), "{shards:?}");
    assert_eq!(files_under(&folder.path().join("outputs")).len(), 9);
    assert_eq!(shard(folder.path().join("in").to_str().unwrap(), "0/3"), shards[2]);
    // A machine whose share is empty has not failed.
    assert_eq!(shard("in", "1/4000000000"), [""; 0]);
}
