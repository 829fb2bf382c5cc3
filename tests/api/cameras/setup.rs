//! The TOML file of cameras, and a camera that is not there.

use reqwest::Method;

use crate::support::{Gateway, Reply, free_port, seggate, wait_until};

#[test]
fn a_mistake_in_a_camera_stops_the_start_and_is_named_without_its_password() {
    let folder = tempfile::tempdir().unwrap();
    let door = "[[cameras]]\nname = 'door'\nurl = 'rtsp://admin:XYZZY@127.0.0.1:1/door'\n";
    for (text, words) in [
        (format!("{door}recrod = true"), "unknown field `recrod`"),
        (format!("{door}url_env = 'DOOR'"), "either `url` or `url_env`"),
        (format!("{door}model = 'nope'"), "no model \"nope\""),
        (format!("{door}options.classes = ['nope']"), "nope"),
        (format!("{door}options.end = 5"), "`end` is for files"),
        (format!("{door}options.render = 'blur'"), "would hide nothing"),
        (format!("{door}record_days = 0"), "record_days"),
        (format!("{door}{}", door.replace("'door'", "'DOOR'")), "two cameras"),
        (door.replace("'door'", "'../door'"), "letters, digits"),
        (door.replace("url =", "url_env ="), "no variable that is set"),
        (door.replace("rtsp://", "rtsp:/"), "camera \"door\""),
        (door.replace("/door'", "/door"), "line 3"),
        (format!("notify = 'mqtt://admin:XYZZY@127.0.0.1:1/shop'\n{door}"), "line 1"),
    ] {
        std::fs::write(folder.path().join("c.toml"), &text).unwrap();
        let output = seggate(folder.path()).args(["--config=c.toml", "--listen=127.0.0.1:0"]).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(log.split_once("error: ").is_some_and(|(_, last)| last.contains(words)), "{text}: {log}");
        assert!(!log.contains("XYZZY"), "{log}");
    }
}

#[test]
fn a_camera_that_has_never_worked_is_down_behind_the_key_and_shows_no_password() {
    let gateway = Gateway::start_with(|command, folder| {
        let text = "[[cameras]]\nname = 'door'\nurl_env = 'DOOR'\noptions.zone = ['queue=0,0,90,0,90,90']";
        std::fs::write(folder.join("c.toml"), text).unwrap();
        command.env("DOOR", format!("rtsp://admin:XYZZY@127.0.0.1:{}/door", free_port()));
        command.args(["--config=c.toml", "--api-keys=key"]);
    });
    for path in ["/cameras", "/cameras/door", "/cameras/door/snapshot.jpg", "/cameras/door/counts"] {
        gateway.get(path).is_error(401, "unauthorized", "key");
    }
    let get = |path: &str| Reply::from(gateway.request(Method::GET, path).bearer_auth("key"));
    wait_until("the camera is down", || get("/cameras/door").json()["state"] == "down");
    let door = &get("/cameras").json()["cameras"][0];
    assert!(door["error"].is_string() && door["fps"] == 0.0 && door["counts"]["zones"]["queue"]["inside"] == 0);
    get("/cameras/door/snapshot.jpg").is_error(503, "camera_down", "no frame yet");
    get("/cameras/gate").is_error(404, "camera_not_found", "gate");
    let metrics = get("/metrics").text("application/openmetrics-text");
    assert!(metrics.contains("seggate_camera_up{camera=\"door\"} 0"));
    assert!(![door.to_string(), metrics, gateway.log()].concat().contains("XYZZY"));
}
