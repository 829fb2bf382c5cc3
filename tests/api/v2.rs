//! The Open Inference Protocol in front.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tonic::Status;

use crate::support::fake::{self, wire};
use crate::support::{Gateway, TEST_PNG, Triton, corners, detections, in_repo, output_of, png, python};

fn strings(name: &str, data: &[&str]) -> Value {
    json!([{"name": name, "datatype": "BYTES", "shape": [data.len()], "data": data}])
}

fn image() -> Value {
    strings("image", &[&BASE64_STANDARD.encode(TEST_PNG)])
}

#[test]
fn a_picture_as_base64_gives_what_inference_gives() {
    let gateway = Gateway::start(&[]);
    let expected = gateway.get("/inference?masks=rle&classes=star,ring&conf=0.5").json();
    let parameters = json!({"classes": "star,ring", "conf": 0.5});
    let reply =
        gateway.infer("demo/versions/1", json!({"id": "7", "inputs": image(), "parameters": parameters})).json();
    assert_eq!([&reply["id"], &reply["model_name"], &reply["model_version"]], ["7", "demo", "1"]);
    assert_eq!(reply["parameters"], json!({"width": 960, "height": 640, "truncated": false}));

    let column = |part: &dyn Fn(&Value) -> Value| detections(&expected).iter().map(part).collect::<Value>();
    let columns = [
        ("boxes", json!([3, 4]), detections(&expected).iter().flat_map(corners).collect()),
        ("scores", json!([3]), column(&|found| found["confidence"].clone())),
        ("class_ids", json!([3]), column(&|found| found["class_id"].clone())),
        ("class_names", json!([3]), column(&|found| found["class_name"].clone())),
        ("masks", json!([3]), column(&|found| found["mask"]["rle"].to_string().into())),
    ];
    for (index, (name, shape, data)) in columns.into_iter().enumerate() {
        let output = &reply["outputs"][index];
        assert_eq!([&output["name"], &output["shape"], &output["data"]], [&name.into(), &shape, &data]);
    }

    let nothing = json!({"inputs": image(), "parameters": {"conf": 1}, "outputs": [{"name": "boxes"}]});
    assert_eq!(
        gateway.infer("demo", nothing).json()["outputs"],
        json!([{"name": "boxes", "datatype": "FP32", "shape": [0, 4], "data": []}])
    );
    assert_eq!(gateway.outputs(), ["test-seg.png", "test-seg.txt"]);
}

#[test]
fn a_data_url_and_every_form_of_base64_give_the_same() {
    let gateway = Gateway::start(&[]);
    let expected = gateway.infer("demo", json!({"inputs": image()})).json();
    let standard = BASE64_STANDARD.encode(TEST_PNG);
    let lines: Vec<_> = standard.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    for text in
        [format!("data:image/png;base64,{standard}"), lines.join("\r\n"), BASE64_URL_SAFE_NO_PAD.encode(TEST_PNG)]
    {
        assert_eq!(gateway.infer("demo", json!({"inputs": strings("image", &[&text])})).json(), expected);
    }
}

#[test]
fn a_dim_picture_gets_a_warning_unless_its_levels_are_stretched() {
    let gateway = Gateway::start(&[]);
    let dim = png(image::ImageBuffer::from_fn(64, 64, |x, y| image::Luma([(x * y) as u16])));
    let inputs = strings("image", &[&BASE64_STANDARD.encode(dim)]);
    let reply = |levels| gateway.infer("demo", json!({"inputs": inputs, "parameters": {"levels": levels}})).json();
    assert!(reply("full")["parameters"]["warnings"].as_str().unwrap().contains("narrow_range"));
    assert_eq!(reply("auto")["parameters"].get("warnings"), None);
}

#[test]
fn a_mistake_is_named() {
    let gateway = Gateway::start(&[]);
    for (request, status, code, words) in [
        (json!({"inputs": vec![json!({"name": ""}); 1025]}), 400, "bad_request", "over 1024 tensors"),
        (json!({"inputs": [{"name": "", "shape": vec![1; 1025]}]}), 400, "bad_request", "over 2048 bytes"),
        (json!({}), 400, "bad_request", "no `inputs`"),
        (json!({"inputs": strings("picture", &["a"])}), 400, "bad_request", "\"image\", BYTES"),
        (json!({"inputs": strings("image", &["a", "b"])}), 400, "bad_request", "shape [1]"),
        (json!({"inputs": strings("image", &["no picture"])}), 415, "unsupported_picture", ""),
        (json!({"inputs": strings("image", &["data:image/png,a"])}), 400, "bad_request", "data:image/png;base64,"),
        (json!({"inputs": image(), "parameters": {"conf": 2}}), 400, "bad_option", "conf must be"),
        (json!({"inputs": image(), "parameters": {"format": "png"}}), 400, "bad_option", "unknown parameter"),
        (json!({"inputs": image(), "outputs": [{"name": "labels"}]}), 400, "bad_request", "only boxes, scores"),
    ] {
        gateway.infer("demo", request).is_error(status, code, words);
    }
    for path in ["other", "other/ready", "demo/versions/2", "demo/versions/2/ready"] {
        gateway.get(&format!("/v2/models/{path}")).is_error(404, "model_not_found", "no ");
    }
}

#[test]
fn only_the_health_routes_need_no_key() {
    let gateway = Gateway::start(&["--api-keys", "secret"]);
    assert_eq!(
        [gateway.get("/v2/health/live").json(), gateway.get("/v2/health/ready").json()],
        [json!({"live": true}), json!({"ready": true})]
    );
    for path in ["", "/models/demo", "/models/demo/ready", "/models/demo/config", "/models/demo/versions/1/stats"] {
        gateway.get(&format!("/v2{path}")).is_error(401, "unauthorized", "API key");
    }
    gateway.infer("demo", json!({"inputs": image()})).is_error(401, "unauthorized", "API key");
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn nvidias_client_reaches_a_segmentation_model_and_an_ensemble() {
    let triton = Triton::start(&[&format!("yolo={},names", in_repo("models/demo.onnx")), "--text"]);
    for backend in [triton.grpc(), triton.rest()] {
        let gateway = Gateway::start(&["--backend", &backend, "--model", "yolo", "--passthrough", "shout,absent"]);
        let address = gateway.url.trim_start_matches("http://");
        output_of(python().args([&in_repo("tests/clients/triton_client.py"), address, &in_repo("inputs/test.png")]));

        let say = |model, text| gateway.infer(model, json!({"inputs": strings("TEXT", &[text])}));
        say("shout", "fail").is_error(500, "model_failed", "asked to fail");
        say("absent", "hello").is_error(404, "model_not_found", "unknown model");
        say("shout/versions/2", "hello").is_error(404, "model_not_found", "unknown model");
        // It is on the backend, but the operator has not listed it.
        say("shout_upper", "hello").is_error(404, "model_not_found", "is served here");
        gateway.infer("shout", json!({"inputs": strings("WORDS", &["a"])})).is_error(400, "model_refused", "WORDS");
        gateway.get("/inference?model=shout").is_error(404, "model_not_found", "only under /v2");
        let shared = json!({"name": "RESULT", "parameters": {"shared_memory_region": "theirs"}});
        gateway.infer("shout", json!({"inputs": strings("TEXT", &["a"]), "outputs": [shared]})).is_error(
            400,
            "bad_request",
            "shared memory",
        );

        let (passed, own) = (gateway.get("/v2/models/shout/config").json(), triton.get("models/shout/config"));
        for field in [
            "/name",
            "/max_batch_size",
            "/input/0/data_type",
            "/output/0/dims",
            "/ensemble_scheduling/step/1/input_map",
        ] {
            assert_eq!(passed.pointer(field).unwrap(), own.pointer(field).unwrap(), "{field}");
        }
        let successes = "/model_stats/0/inference_stats/success";
        let (passed, own) = (gateway.get("/v2/models/shout/stats").json(), triton.get("models/shout/stats"));
        assert_eq!(passed.pointer(successes).unwrap(), own.pointer(successes).unwrap());
    }
    let gateway = triton.gateway(&["--passthrough", "shout"]);
    gateway.get("/readyz").json();
    drop(triton);
    gateway.infer("shout", json!({"inputs": strings("TEXT", &["a"])})).is_error(
        503,
        "backend_unavailable",
        "no answer",
    );
}

#[test]
fn parameters_and_typed_contents_pass_both_ways() {
    let gateway = fake::gateway_for(&["--passthrough", "classifier"], |request| {
        if request.raw_inputs[0][..] != [1, 0, 0xfe, 0xff]
            || !request.outputs[0].parameters.contains_key("classification")
        {
            return Err(Status::internal(format!("{request:?}")));
        }
        let contents = Some(wire::TypedContents { int32s: vec![-3, 4], ..Default::default() });
        let ids = wire::Tensor {
            name: "ids".into(),
            datatype: "INT8".into(),
            shape: vec![2],
            contents,
            ..Default::default()
        };
        Ok(wire::InferReply { parameters: request.parameters.clone(), outputs: vec![ids], ..Default::default() })
    });
    let parameters = json!({"a": true, "b": -1, "c": "text", "d": 0.5, "e": u64::MAX});
    let inputs = json!([{"name": "x", "datatype": "INT16", "shape": [1, 2], "data": [[1, -2]]}]);
    let outputs = json!([{"name": "ids", "parameters": {"classification": 2}}]);
    let reply =
        gateway.infer("classifier", json!({"parameters": parameters, "inputs": inputs, "outputs": outputs})).json();
    assert_eq!([&reply["parameters"], &reply["outputs"][0]["data"]], [&parameters, &json!([-3, 4])]);
}
