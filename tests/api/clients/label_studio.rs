//! Label Studio's calls, as they were recorded. scripts/check-label-studio runs the real one.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Gateway, Reply, TEST_PNG};

const CONFIG: &str = r#"<View><Image name="photo" value="$scan"/>
    <PolygonLabels name="outline" toName="photo"><Label value="Star"/><Label value="Dog"/></PolygonLabels>
    <BrushLabels name="paint" toName="photo"><Label value="Round" predicted_values="circle, ring"/></BrushLabels>
    <RectangleLabels name="box" toName="photo" model_score_threshold="0.5"><Label value="triangle"/></RectangleLabels>
</View>"#;

fn predict(gateway: &Gateway, config: &str, pictures: &[&str]) -> Reply {
    let tasks: Vec<Value> =
        pictures.iter().zip(1..).map(|(picture, id)| json!({"id": id, "data": {"scan": picture}})).collect();
    let body = json!({"tasks": tasks, "project": "1.17", "label_config": config, "params": {"context": null}});
    gateway.request(Method::POST, "/label-studio/demo/predict").basic_auth("any", Some("secret")).json(&body).into()
}

/// It has an uploaded picture, exchanges tokens, and redirects `/data/away` to `elsewhere`. Gives its `host:port`, and
/// what it is sent.
fn file_server(elsewhere: String) -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, received) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<String>>::default());
    let record = Arc::clone(&received);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = String::new();
            while !request.ends_with(if request.starts_with("POST") { "}" } else { "\r\n\r\n" }) {
                let mut byte = [0];
                stream.read_exact(&mut byte).unwrap();
                request.push(byte[0].into());
            }
            *record.lock().unwrap() += &request;
            let (status, body) = match request.split(' ').nth(1).unwrap() {
                "/api/token/refresh" => ("200 OK".into(), &br#"{"access": "short.lived"}"#[..]),
                "/data/away" => (format!("302 Found\r\nLocation: http://{elsewhere}/a.png"), &b""[..]),
                _ => ("200 OK".into(), TEST_PNG),
            };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n")
                .and_then(|()| stream.write_all(body))
                .unwrap();
        }
    });
    (host, received)
}

#[test]
fn each_tool_of_the_project_gets_its_own_labels_and_a_bad_task_spoils_no_other() {
    let gateway = Gateway::start(&["--api-keys=secret"]);
    gateway.get("/label-studio/demo/health").is_error(401, "unauthorized", "Basic");
    Reply::from(gateway.request(Method::POST, "/label-studio/demo/webhook")).json();
    let setup = gateway.request(Method::POST, "/label-studio/demo/setup").basic_auth("any", Some("secret"));
    let setup = Reply::from(setup.json(&json!({"schema": CONFIG}))).json();

    let picture = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(TEST_PNG));
    let results = predict(&gateway, CONFIG, &["/data/upload/1/a.png", &picture]).json()["results"].take();
    assert!(results[0].get("result").is_none() && gateway.log().contains("--label-studio-url"));
    assert_eq!(results[1]["model_version"], setup["model_version"]);
    let regions = results[1]["result"].as_array().unwrap();
    let summary =
        |region: &Value| format!("{} {}", region["from_name"], region["value"][region["type"].as_str().unwrap()]);
    let mut summaries: Vec<String> = regions.iter().map(summary).collect();
    summaries.sort();
    let expected = [(r#""box" ["triangle"]"#, 1), (r#""outline" ["Star"]"#, 2), (r#""paint" ["Round"]"#, 3)];
    assert_eq!(summaries, expected.map(|(summary, count)| vec![summary; count]).concat());
    let triangle = &regions.iter().find(|region| region["from_name"] == "box").unwrap()["value"];
    assert!(
        (40.0..54.0).contains(&triangle["x"].as_f64().unwrap()) && regions[0]["original_width"] == 960,
        "{triangle}"
    );

    predict(&gateway, &CONFIG.replace("toName=\"photo\"", ""), &[&picture]).is_error(
        400,
        "bad_request",
        "such as circle",
    );
    predict(&gateway, &"<View>".repeat(100_000), &[&picture]).is_error(400, "bad_request", "no XML");
}

#[test]
fn the_token_goes_only_to_label_studios_own_pictures() {
    let (bucket, at_bucket) = file_server(String::new());
    let (studio, at_studio) = file_server(bucket.clone());
    let flags = [format!("--label-studio-url=http://{studio}"), format!("--allow-url-host={bucket}")];
    let gateway = Gateway::start(&[&flags[0], &flags[1], "--label-studio-token=a.personal.token"]);
    let pictures =
        ["/data/upload/1/a.png", "/data/away", &format!("http://{bucket}/data/b.png"), "/api/users", &gateway.url];
    let results = predict(&gateway, CONFIG, &pictures).json()["results"].take();
    assert!((0..5).all(|index| results[index]["result"].is_array() == (index < 3)), "{results}");

    let [at_studio, at_bucket] = [at_studio, at_bucket].map(|received| received.lock().unwrap().to_lowercase());
    assert_eq!(
        ["a.personal.token", "bearer short.lived", "/api/users"].map(|words| at_studio.matches(words).count()),
        [1, 2, 0]
    );
    assert!(at_bucket.matches("get ").count() == 2 && !at_bucket.contains("authorization"));
    assert!(!gateway.log().contains("personal.token"));
}
