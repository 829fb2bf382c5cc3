//! `url=`, against servers on loopback. The table of addresses is tested in `storage::url_rules`.

use reqwest::Method;
use reqwest::blocking::multipart::Form;

use crate::support::web::Site;
use crate::support::{Gateway, Reply, TEST_PNG, TEST_SHAPES, class_names};

fn fetch(gateway: &Gateway, url: String) -> Reply {
    gateway.request(Method::GET, "/inference").query(&[("url", url)]).into()
}

#[test]
fn nothing_is_fetched_from_this_machine_unless_it_is_listed() {
    let site = Site::start();
    let by_name = site.host.replace("127.0.0.1", "localhost");
    for flags in [&[][..], &["--allow-public-urls"]] {
        let gateway = Gateway::start(flags);
        for host in [&site.host, &by_name] {
            fetch(&gateway, format!("http://{host}/a.png")).is_error(403, "url_not_allowed", "--allow-url-host");
        }
    }
    assert!(site.asked.lock().unwrap().is_empty());
    fetch(&Gateway::start(&["--allow-url-host", "localhost"]), format!("http://{by_name}/a.png")).json();
}

#[test]
fn a_listed_host_is_fetched_from_and_its_secrets_go_no_further() {
    let Site { host, .. } = Site::start();
    let gateway = Gateway::start(&["--allow-url-host", &host]);
    let url = format!("http://user:secret@{host}/a.png?signature=secret");
    let form = gateway.request(Method::POST, "/inference").multipart(Form::new().text("url", url.clone()));
    for report in [fetch(&gateway, url.clone()).json(), Reply::from(form).json()] {
        assert_eq!(class_names(&report), TEST_SHAPES);
        assert_eq!(report["request_info"]["file_id"], format!("http://{host}/a.png"));
        assert!(report["overlay_url"].as_str().unwrap().starts_with("/outputs/uploads/"));
    }
    let missing = fetch(&gateway, url.replace("a.png", "b.png"));
    missing.is_error(422, "url_failed", "404");
    assert!(!String::from_utf8(missing.body).unwrap().contains("secret") && !gateway.log().contains("secret"));
    gateway.post(&format!("url={url}"), TEST_PNG).is_error(400, "bad_option", "not both");
    fetch(&gateway, "a.png".into()).is_error(400, "bad_option", "url must be");
}

#[test]
fn every_redirect_meets_the_rules() {
    let (Site { host, .. }, other) = (Site::start(), Site::start());
    let gateway = Gateway::start(&["--allow-url-host", &host, "--allow-public-urls"]);
    fetch(&gateway, format!("http://{host}/to?/a.png")).json();
    for target in [other.host.clone(), other.host.replace("127.0.0.1", "localhost")] {
        fetch(&gateway, format!("http://{host}/to?http://{target}/a.png")).is_error(
            403,
            "url_not_allowed",
            "not allowed",
        );
    }
    assert!(other.asked.lock().unwrap().is_empty());
    fetch(&gateway, format!("http://{host}/loop")).is_error(422, "url_failed", "more than 5 times");
}

#[test]
fn time_and_bytes_are_capped() {
    let Site { host, .. } = Site::start();
    let gateway = |flags: [&str; 2]| Gateway::start(&[["--allow-url-host", &host], flags].concat());
    fetch(&gateway(["--max-body-mib", "1"]), format!("http://{host}/large")).is_error(
        413,
        "body_too_large",
        "--max-body-mib",
    );
    fetch(&gateway(["--url-timeout", "0.3"]), format!("http://{host}/stall")).is_error(
        422,
        "url_failed",
        "--url-timeout",
    );
}
