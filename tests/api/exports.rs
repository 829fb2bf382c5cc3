//! The models that users really bring are read rightly, or refused with the cause. Their outputs are constants.

use std::fs;

use ndarray::s;
use serde_json::{Value, json};
use tonic::Status;

use crate::support::fake::{self, Backend};
use crate::support::onnx::ConstantModel;
use crate::support::{Gateway, class_names, corners, detections, masks, package, pixels, png, seggate};

const INPUT: [i64; 4] = [1, 3, 640, 640];
const NAMES: &str = "{0: 'a', 1: 'b', 2: 'c'}";
/// One object of class 1, as YOLOv8 gives it: its box in input pixels, and then the class scores.
const CELL: [f32; 7] = [320.0, 320.0, 200.0, 100.0, 0.0, 0.9, 0.0];
/// Where that object is in the picture, which has 1280x720 pixels.
const CORNERS: [f64; 4] = [440.0, 260.0, 840.0, 460.0];
/// The same box in shares of a picture that has been stretched.
const STRETCHED: [f32; 4] = [0.5, 0.5, 400.0 / 1280.0, 200.0 / 720.0];

pub fn model() -> ConstantModel {
    ConstantModel::taking(&INPUT)
}

/// The reply or else the log. `labels` is also there, as a file of that name.
pub fn predict(model: ConstantModel, labels: &str, flags: &[&str]) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.onnx"), model.file()).unwrap();
    fs::write(folder.path().join("labels"), labels).unwrap();
    fs::write(folder.path().join("a.png"), png(image::GrayImage::new(1280, 720))).unwrap();
    let mut command = seggate(folder.path());
    let output = command.args(["predict", "a.png", "--model=m.onnx", "--overlay=none"]).args(flags).output().unwrap();
    serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8(output.stderr).unwrap())
}

/// Returns the one detection.
#[track_caller]
fn assert_finds_the_box(model: ConstantModel, class_id: usize, flags: &[&str]) -> Value {
    let report = predict(model, "", flags).unwrap();
    let [found] = detections(&report) else { panic!("{report}") };
    assert_eq!((found["class_id"].as_u64(), corners(found)), (Some(class_id as u64), CORNERS), "{report}");
    assert!((found["confidence"].as_f64().unwrap() - 0.9).abs() < 1e-4 && report.get("warnings").is_none(), "{report}");
    found.clone()
}

#[track_caller]
fn assert_refused(model: ConstantModel, flags: &[&str], words: &str) {
    let log = predict(model, "", flags).unwrap_err();
    assert!(log.contains(words) && !log.contains("--layout") && !log.contains("--labels"), "{log}");
}

#[test]
fn boxes_from_0_to_1_are_scaled_in_every_layout() {
    let [cx, cy, width, height] = [0, 1, 2, 3].map(|index| CELL[index] / 640.0);
    let channels_last = || ConstantModel::taking(&[1, 640, 640, 3]);
    assert_finds_the_box(channels_last().cell("out", 7, &[cx, cy, width, height, 0.0, 0.9]), 1, &[]);
    assert_finds_the_box(model().rows("out", [25200, 7], &[&[cx, cy, width, height, 0.9, 0.0, 1.0]]), 1, &[]);
    let row = [cx - width / 2.0, cy - height / 2.0, cx + width / 2.0, cy + height / 2.0, 0.9, 1.0];
    assert_finds_the_box(model().rows("out", [300, 6], &[&row]), 1, &[]);

    // TensorFlow also puts the prototypes' channels last. The second prototype is positive in the left half.
    let segmenter = channels_last().cell("out", 8, &[cx, cy, width, height, 0.0, 0.9, 0.0, 1.0]);
    let segmenter = segmenter.output("prototypes", &[1, 160, 160, 2], |planes| {
        planes.slice_mut(s![.., .., ..80, 1]).fill(1.0);
        planes.slice_mut(s![.., .., 80.., 1]).fill(-1.0);
    });
    assert_eq!(assert_finds_the_box(segmenter, 1, &["--masks=rle"])["mask"]["area"], 200 * 200);
}

#[test]
fn rt_detr_is_read_with_or_without_metadata_and_in_its_older_form() {
    let table = |columns, rest: &[f32]| model().rows("out", [300, columns], &[&[&STRETCHED, rest].concat()]);
    assert_finds_the_box(table(6, &[0.9, 1.0]).with("head", "RTDETRDecoder").with("names", NAMES), 1, &[]);
    assert_finds_the_box(table(6, &[0.9, 1.0]), 1, &[]);
    assert_finds_the_box(table(84, &[0.3, 0.9]), 1, &[]);
    assert_finds_the_box(table(6, &[0.3, 0.9]), 1, &[]);
}

/// Query 7 has the box, and these logits of all its classes are high.
fn rf_detr(classes: usize, high: &[usize]) -> ConstantModel {
    let model = ConstantModel::taking(&[1, 3, 312, 312]).output("labels", &[1, 100, classes], |logits| {
        logits.fill(-9.0);
        high.iter().for_each(|&class| logits[[0, 7, class]] = 9f32.ln());
    });
    model.output("dets", &[1, 100, 4], |boxes| boxes.slice_mut(s![0, 7, ..]).assign(&ndarray::arr1(&STRETCHED)))
}

#[test]
fn rf_detr_gives_every_class_that_passes_and_loses_none() {
    assert_finds_the_box(rf_detr(4, &[3]), 3, &[]);
    assert_finds_the_box(rf_detr(6, &[1]), 1, &[]);
    let with_labels = |high, labels| predict(rf_detr(4, high), labels, &["--labels=labels"]);
    assert_eq!(class_names(&with_labels(&[0, 2, 3], "a\nb\nc").unwrap()), ["a", "c"]);
    assert_eq!(class_names(&with_labels(&[1, 3], "unused\na\nb\nc").unwrap()), ["a", "c"]);
    assert!(with_labels(&[1, 3], "a\nb\nc").unwrap_err().contains("its classes count from 1"));

    // COCO's 80 names go to its own ids: the twelfth is 13, and the last is 90.
    let names: String = (1..=80).map(|place| format!("name-{place}\n")).collect();
    let report = predict(rf_detr(91, &[1, 13, 90]), &names, &["--labels=labels"]).unwrap();
    assert_eq!(class_names(&report), ["name-1", "name-12", "name-80"]);
}

/// The categories of a dataset from Roboflow, whose first has no labels.
const ROBOFLOW_COCO: &str = r#"{"categories": [{"id": 0, "name": "parts", "supercategory": "none"},
    {"id": 1, "name": "bolt", "supercategory": "parts"}, {"id": 2, "name": "nut", "supercategory": "parts"}]}"#;

/// As rfdetr 1.13 writes it, less the entries that are not read.
fn rf_detr_metadata(task: &str, names: Value) -> String {
    let entries = json!({"task": task, "class_id_to_name": names, "means": [0.5, 0.25, 0.0], "stds": [0.5, 0.25, 2.0]});
    entries.to_string()
}

#[test]
fn roboflows_parent_category_shifts_no_names() {
    let with_coco = |model| predict(model, ROBOFLOW_COCO, &["--labels=labels"]);
    // Releases before 1.6 and after 1.11 both give three logits, and those between give four.
    assert!(with_coco(rf_detr(3, &[1])).unwrap_err().contains("does not say which trained it"));
    assert_eq!(class_names(&with_coco(rf_detr(4, &[2])).unwrap()), ["nut"]);
    let metadata = rf_detr_metadata("detect", json!({"0": "a", "1": "b"}));
    for model in [
        rf_detr(3, &[1]).with("rfdetr_inference", &metadata),
        model().cell("out", 6, &CELL[..6]),
        model().rows("out", [300, 6], &[&[220.0, 270.0, 420.0, 370.0, 0.9, 1.0]]),
    ] {
        assert_eq!(class_names(&with_coco(model).unwrap()), ["nut"]);
    }
}

#[test]
fn rf_detrs_own_metadata_gives_the_names_and_the_task() {
    let exported = |logits, task, names| rf_detr(logits, &[1]).with("rfdetr_inference", &rf_detr_metadata(task, names));
    for (logits, names) in
        [(3, json!({"0": "a", "1": "b"})), (91, json!({"1": "b", "90": "z"})), (91, json!({"1": "b"}))]
    {
        assert_eq!(assert_finds_the_box(exported(logits, "detect", names), 1, &[])["class_name"], "b");
    }
    assert_refused(exported(3, "keypoints", json!({"1": "person"})), &[], "keypoints");
    assert_refused(rf_detr(3, &[1]).output("keypoints", &[1, 100, 17, 8], |_| ()), &[], "keypoints");
}

#[test]
fn rf_detrs_own_metadata_gives_the_scaling_of_its_input() {
    let outputs = || vec![fake::tensor("boxes", &[1, 9, 4]), fake::tensor("logits", &[1, 9, 3])];
    let mut backend = Backend::answering(move |request| {
        let input: Vec<f32> = bytemuck::pod_collect_to_vec(&request.raw_inputs[0]);
        if request.id == "white" && [0, 1, 2].map(|channel| input[channel * 640 * 640]) != [1.0, 3.0, 0.5] {
            return Err(Status::internal("the input is scaled wrongly"));
        }
        let raw_outputs = vec![vec![0; 4 * 9 * 4].into(), vec![0; 4 * 9 * 3].into()];
        Ok(fake::wire::InferReply { outputs: outputs(), raw_outputs, ..Default::default() })
    });
    backend.outputs = outputs();
    let metadata = json!({"rfdetr_inference": rf_detr_metadata("detect", json!({"0": "a", "1": "b"}))}).to_string();
    backend.metadata = Box::new(move |_| Ok(metadata.clone()));
    let gateway = Gateway::start(&["--backend", &backend.start(), "--model=m"]);
    let request = gateway.request(reqwest::Method::POST, "/inference").header("x-request-id", "white");
    let white = png(image::GrayImage::from_pixel(64, 64, [255].into()));
    assert_eq!(request.body(white).send().unwrap().status(), 200);
}

#[test]
fn an_rf_detr_mask_may_leave_its_box_and_is_still_redacted_whole() {
    let model = rf_detr(3, &[1]).output("masks", &[1, 100, 78, 78], |logits| {
        logits.fill(-5.0);
        logits.slice_mut(s![0, 7, ..39, ..]).fill(5.0);
    });
    let gateway = Gateway::start_with(|command, folder| {
        fs::write(folder.join("m.onnx"), model.file()).unwrap();
        command.arg("--model=m.onnx");
    });
    assert_eq!(gateway.get("/models").json()["models"][0]["layout"], "rfdetr-seg");
    let stripes = || png(image::GrayImage::from_fn(1280, 720, |x, _| [(x % 2 * 255) as u8].into()));
    let mask = masks::from_rle(&gateway.post("masks=rle", stripes()).json()["detections"][0]["mask"]["rle"]);
    assert!(mask.iter().enumerate().all(|(at, &is_inside)| is_inside == (at % 720 < 360)));
    let redacted = pixels(gateway.post("render=pixelate&format=png", stripes()).ok("image/png"));
    assert_eq!(redacted[(0, 0)], redacted[(1, 0)]);
    assert_ne!(redacted[(700, 700)], redacted[(701, 700)]);
}

#[test]
fn a_one_class_yolov7_is_told_from_a_yolov5_by_its_scores_also_when_compact() {
    let one_class = |faintest: f32| {
        let rows = [[320.0, 320.0, 200.0, 100.0, 0.9, 0.5], [100.0, 320.0, 50.0, 50.0, 0.45, 0.5]];
        model().rows("output", [25200, 6], &[&rows[0], &rows[1], &[9.0, 320.0, 9.0, 9.0, 0.001, faintest]])
    };
    let confidences = |report: Value| {
        assert!(report.get("warnings").is_none(), "{report}");
        detections(&report).iter().map(|found| found["confidence"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let run = |model, flags: &[&str]| confidences(predict(model, "", flags).unwrap());
    let with_masks = || {
        let table = model().rows("output", [25200, 7], &[&[320.0, 320.0, 200.0, 100.0, 0.9, 0.5, 1.0]]);
        table.output("prototypes", &[1, 1, 160, 160], |_| ())
    };
    assert_eq!(run(one_class(0.51), &[]), [0.9, 0.45]);
    assert_eq!(run(with_masks(), &[]), [0.9]);
    assert_eq!(run(one_class(0.1), &["--layout=yolov7"]), [0.9, 0.45]);
    assert_eq!([run(one_class(0.1), &[]), run(one_class(0.51), &["--layout=yolov5"])], [[0.45]; 2]);

    let folder = tempfile::tempdir().unwrap();
    let plain = folder.path().join("plain.onnx").display().to_string();
    fs::write(&plain, with_masks().file()).unwrap();
    let version = package(&folder.path().join("models"), &plain, "m", &["--compact"]);
    let gateway = Gateway::start(&["--model", &format!("{}/model.onnx", version.trim())]);
    assert_eq!(confidences(gateway.get("/inference").json()), [0.9]);

    let two_classes = model().rows("output", [25200, 7], &[&[320.0, 320.0, 200.0, 100.0, 1.0, 0.0, 0.9]]);
    assert_finds_the_box(two_classes, 1, &["--layout=yolov7"]);
}

#[test]
fn yolov9s_main_head_is_read_in_whichever_order_it_is_listed() {
    let auxiliary = [320.0, 320.0, 200.0, 100.0, 0.4];
    assert_finds_the_box(model().cell("output0", 7, &auxiliary).cell("1876", 7, &CELL), 1, &[]);
    assert_finds_the_box(model().cell("1876", 7, &CELL).cell("output0", 7, &auxiliary), 1, &[]);
}

#[test]
fn yolov7s_list_of_boxes_may_have_any_length() {
    let list = |rows: usize| {
        model().output("output", &[rows, 7], |list| {
            for (picture, mut row) in list.outer_iter_mut().enumerate() {
                row.assign(&ndarray::arr1(&[picture as f32, 220.0, 270.0, 420.0, 370.0, 1.0, 0.9]));
            }
        })
    };
    assert_finds_the_box(list(1), 1, &[]);
    assert_finds_the_box(list(3), 1, &["--layout=end2end"]);
    assert!(detections(&predict(list(0), "", &[]).unwrap()).is_empty());
}

#[test]
fn a_fixed_batch_and_a_grey_input_are_served_and_four_channels_are_not() {
    for input in [[4, 3, 640, 640], [1, 1, 640, 640], [2, 640, 640, 1]] {
        assert_finds_the_box(ConstantModel::taking(&input).cell("out", 7, &CELL), 1, &[]);
    }
    assert_refused(ConstantModel::taking(&[1, 4, 640, 640]).cell("out", 7, &CELL), &[], "with 3 channels or 1");
}

#[test]
fn a_feature_map_beside_a_detector_is_not_taken_for_prototypes() {
    let cell = [&CELL[..4], &[0.0; 70], &[0.9]].concat();
    let detector = |side| model().cell("out", 84, &cell).output("features", &[1, 64, side, side], |_| ());
    let names = serde_json::json!((0..80).map(|id| format!("c{id}")).collect::<Vec<_>>()).to_string();
    assert_finds_the_box(detector(80), 70, &[]);
    for side in [80, 160] {
        assert_eq!(assert_finds_the_box(detector(side).with("names", &names), 70, &[])["class_name"], "c70");
    }
}

#[test]
fn other_kinds_of_model_are_refused_by_name_with_no_metadata() {
    assert_refused(model().cell("out", 8, &[&CELL[..], &[1.2]].concat()).with("names", NAMES), &[], "rotated boxes");
    assert_refused(model().cell("out", 8, &[&CELL[..], &[-0.3]].concat()), &[], "rotated boxes");
    assert_refused(model().rows("out", [300, 7], &[&[320.0, 320.0, 9.0, 9.0, 0.9, 1.0, 1.2]]), &[], "rotated boxes");
    assert_refused(model().cell("out", 56, &[&CELL[..4], &[0.9, 310.0, 300.0, 0.8]].concat()), &[], "pose");
    assert_refused(model().rows("out", [300, 57], &[&[9.0, 9.0, 99.0, 99.0, 0.9, 0.0, 50.0]]), &[], "pose");
    assert_refused(model().rows("out", [25200, 57], &[&[9.0, 9.0, 99.0, 99.0, 0.9, 1.0, 50.0, 40.0]]), &[], "pose");
    for classes in [1000, 7] {
        assert_refused(model().output("out", &[1, classes], |scores| scores.fill(0.14)), &[], "classifier");
    }
    assert_refused(model().cell("out", 7, &CELL).with("task", "classify"), &[], "classifier");
    let heads = [80, 40, 20]
        .into_iter()
        .fold(model(), |model, side| model.output(&format!("p{side}"), &[1, 3, side, side, 8], |_| ()));
    assert_refused(heads, &[], "undecoded");
    for flags in [&[][..], &["--layout=yolov5"], &["--layout=yolov8"]] {
        assert_refused(model().rows("out", [8400, 8], &[&[0.0, 0.0, 1.83, 1.14, 0.9, 0.0, 1.0]]), flags, "YOLOX");
    }
}

#[test]
fn d_fine_is_refused_by_name() {
    let d_fine = model().also_taking("orig_target_sizes", &[1, 2]).rows("boxes", [300, 4], &[]);
    assert_refused(d_fine, &[], "D-FINE");
}

#[test]
fn a_class_map_is_refused_as_semantic_segmentation() {
    let map = || model().output("out", &[1, 640, 640], |_| ());
    assert_refused(map().in_bytes(), &[], "semantic segmentation");
    assert_refused(map().with("task", "semantic"), &[], "semantic segmentation");
}

#[test]
fn a_layout_is_advised_where_it_would_help() {
    let yolov6 = || model().rows("out", [8400, 8], &[&[320.0, 320.0, 200.0, 100.0, 1.0, 0.0, 0.9]]);
    assert!(predict(yolov6(), "", &[]).unwrap_err().contains("say so with --layout yolov5 or --layout yolov8"));
    assert_finds_the_box(yolov6(), 1, &["--layout=yolov5"]);
}

#[test]
fn a_score_that_is_no_probability_is_refused_in_a_later_reply_too() {
    let gateway = fake::gateway(&[], |_| Ok(fake::reply(&[[320.0, 320.0, 64.0, 64.0, 1.0, 660.0, 1.0]])));
    gateway.get("/inference").is_error(502, "unsupported_model", "660");
}

#[test]
fn imgsz_is_rounded_up_to_the_stride_whether_or_not_the_model_gives_it() {
    for metadata in ["{'stride': 32}", "{}"] {
        let mut backend = Backend::answering(|request| match request.inputs[0].shape[..] {
            [1, 3, 736, 1280] => {
                let outputs = vec![fake::tensor("out", &[1, 6, 19320])];
                Ok(fake::wire::InferReply {
                    outputs,
                    raw_outputs: vec![vec![0; 4 * 6 * 19320].into()],
                    ..Default::default()
                })
            }
            _ => Err(Status::internal("Concat: the shapes differ")),
        });
        backend.input = fake::tensor("images", &[1, 3, -1, -1]);
        backend.outputs = vec![fake::tensor("out", &[1, 6, -1])];
        backend.metadata = Box::new(|_| Ok(metadata.into()));
        let gateway = Gateway::start(&["--backend", &backend.start(), "--model=m", "--imgsz=1280x720"]);
        assert!(gateway.log().contains("--imgsz 1280x720 is rounded up to 1280x736"));
        gateway.get("/inference").json();
    }
}

#[test]
fn a_name_with_a_comma_can_be_chosen_and_numbered_labels_give_the_names() {
    let bolts = || model().cell("out", 7, &CELL).with("names", "{0: 'nut', 1: 'bolt, M6', 2: 'pin'}");
    for flags in [&["--classes=pin,bolt, M6"][..], &["--conf=1", "--class-conf=nut:0.1, bolt, M6:0.5"]] {
        assert_eq!(assert_finds_the_box(bolts(), 1, flags)["class_name"], "bolt, M6");
    }
    for labels in ["0 nut\n1 bolt\n2 pin\n", r#"["nut", "bolt", "pin"]"#] {
        assert_eq!(class_names(&predict(bolts(), labels, &["--labels=labels", "--classes=bolt"]).unwrap()), ["bolt"]);
    }
}

#[test]
fn a_compact_detr_answers_as_the_plain_one_does() {
    let with_masks = || rf_detr(3, &[1]).output("masks", &[1, 100, 78, 78], |logits| logits.fill(5.0));
    let rt_detr = || model().rows("out", [300, 6], &[&[&STRETCHED[..], &[0.9, 1.0]].concat()]);
    for model in [with_masks, rt_detr] as [fn() -> ConstantModel; 2] {
        let folder = tempfile::tempdir().unwrap();
        let plain = folder.path().join("plain.onnx").display().to_string();
        fs::write(&plain, model().file()).unwrap();
        let version = package(&folder.path().join("models"), &plain, "m", &["--compact"]);
        assert!(fs::read_to_string(folder.path().join("models/m/config.pbtxt")).unwrap().contains("UINT8"));
        let gateway = Gateway::start(&["--model", &plain, "--model", &format!("{}/model.onnx", version.trim())]);
        let [plain, compact] =
            ["plain", "model"].map(|name| gateway.get(&format!("/inference?masks=rle&model={name}")).json());
        assert!(detections(&plain).len() == 1 && detections(&plain) == detections(&compact));
    }
}
