//! A link that a reply gives works, or the reply says that there is no room.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::json;

use crate::support::{Gateway, Reply, Store, png, wait_until};

const ONE_MIB: &str = "--max-uploads-mib=1";

/// A picture of whose overlays two fit in a mebibyte.
fn noise() -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(35);
    png(image::RgbImage::from_fn(400, 350, |_, _| [(); 3].map(|()| rng.u8(..)).into()))
}

fn link(gateway: &Gateway) -> String {
    gateway.post("conf=1", noise()).json()["overlay_url"].as_str().unwrap().into()
}

#[test]
fn an_upload_is_refused_rather_than_a_fresh_link_broken() {
    let gateway = Gateway::start(&[ONE_MIB]);
    let links = [link(&gateway), link(&gateway)];
    gateway.post("conf=1", noise()).is_error(429, "overloaded", "--max-uploads-mib");
    assert_eq!(links.map(|link| gateway.get(&link).status), [200; 2]);
}

#[test]
fn a_batch_never_evicts_its_own_results() {
    let gateway = Gateway::start(&[ONE_MIB]);
    let body = json!({"images": vec![BASE64_STANDARD.encode(noise()); 4], "conf": 1});
    let reply = Reply::from(gateway.request(Method::POST, "/inference/batch").json(&body)).json();
    let results = reply["results"].as_array().unwrap();
    let links = results.iter().filter_map(|result| result["overlay_url"].as_str());
    assert_eq!(links.map(|link| gateway.get(link).status).collect::<Vec<_>>(), [200; 2]);
    let errors = results.iter().filter_map(|result| result["error"].as_str());
    assert_eq!(errors.filter(|error| error.contains("--max-uploads-mib")).count(), 2, "{reply}");
}

#[test]
fn a_starting_gateway_removes_only_what_is_too_old() {
    let store = Store::on_disk();
    let first = store.gateway(&[]);
    let [old, fresh @ ..] = [(); 5].map(|()| link(&first));
    let file = std::fs::File::create(store.path(&old.replace("/outputs", "out"))).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
    let second = store.gateway(&[ONE_MIB]);
    wait_until("the old result is gone", || second.get(&old).status == 404);
    link(&second);
    assert_eq!(fresh.map(|link| second.get(&link).status), [200; 4]);
}
