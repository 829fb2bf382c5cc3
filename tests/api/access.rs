//! API keys and CORS.

use reqwest::Method;

use crate::support::{Gateway, Reply, run, seggate};

#[test]
fn keys_guard_everything_but_the_probes_and_the_pages() {
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::write(folder.join("keys"), "\u{feff}# the shop\r\nsecret-one \r\n\r\n").unwrap();
        command
            .args(["--api-keys-file", "keys"])
            .env("SEGGATE_API_KEYS", "secret-two, secret-three")
            .env("RUST_LOG", "debug");
    });
    let with =
        |path: &str, header: &str, value: &str| Reply::from(gateway.request(Method::GET, path).header(header, value));
    for path in ["/inference", "/outputs/test-seg.png", "/models", "/%6dodels", "/metrics"] {
        gateway.get(path).is_error(401, "unauthorized", "X-API-Key");
        for wrong in ["secret-on", "secret-one1", "", "# the shop"] {
            assert_eq!(with(path, "x-api-key", wrong).headers["www-authenticate"], "Bearer");
        }
        assert_eq!(with(path, "authorization", "bearer secret-one").status, 200, "{path}");
        assert_eq!(with(path, "x-api-key", "secret-three").status, 200, "{path}");
    }
    gateway.post("", vec![0; 8 << 20]).is_error(401, "unauthorized", "");
    for path in ["/healthz", "/readyz", "/", "/static/app.js", "/docs"] {
        assert_eq!(gateway.get(path).status, 200, "{path}");
    }
    assert_eq!(gateway.get("/openapi.json").json()["components"]["securitySchemes"]["bearer"]["scheme"], "bearer");
    assert!(!gateway.log().contains("secret"));
}

#[test]
fn cors_is_off_until_origins_are_given() {
    let allowed = |gateway: &Gateway, method: Method, origin: &str| {
        let request = gateway.request(method, "/inference").header("origin", origin);
        let request = request
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "x-api-key");
        Reply::from(request).headers.get("access-control-allow-origin").is_some_and(|allowed| allowed == origin)
    };
    let (closed, open) =
        (Gateway::start(&[]), Gateway::start(&["--cors-origin", "HTTPS://App.example/", "--api-keys", "k"]));
    for method in [Method::OPTIONS, Method::GET] {
        assert!(!allowed(&closed, method.clone(), "https://app.example"));
        assert!(!allowed(&open, method.clone(), "https://other.example"));
        assert!(allowed(&open, method, "https://app.example"));
    }
}

#[test]
fn a_keys_file_may_end_its_lines_with_cr_alone() {
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::write(folder.join("keys"), "# the team\rfirst\rsecond\r").unwrap();
        command.args(["--api-keys-file", "keys"]);
    });
    let status = |key| Reply::from(gateway.request(Method::GET, "/models").header("x-api-key", key)).status;
    assert_eq!(["first", "second", "third"].map(status), [200, 200, 401]);
}

#[test]
fn cvat_is_refused_beside_api_keys_and_an_address_is_not_printed() {
    let folder = tempfile::tempdir().unwrap();
    // The address makes it stop even if it takes the rest.
    let (succeeded, _, log) = run(seggate(folder.path()).args(["--cvat", "--api-keys=secret", "--listen=nowhere"]));
    assert!(!succeeded && log.contains("--cvat cannot be used with API keys"));
    let address = "https://127.0.0.1:1/a.jpg?signature=secret";
    let (succeeded, lines, log) = run(seggate(folder.path()).args(["predict", address]));
    assert!(!succeeded && lines[0]["code"] == "url_failed" && !format!("{lines:?}{log}").contains("secret"));
    for command in [&["eval"][..], &["redact", "--outputs=out", "--model=m.onnx"]] {
        let (succeeded, lines, log) = run(seggate(folder.path()).args(command).arg(address));
        assert!(!succeeded && lines.is_empty() && log.contains("download the file first") && !log.contains("secret"));
    }
}
