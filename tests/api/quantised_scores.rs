//! A model whose scores were lost in quantisation is refused with the cause, and a healthy int8 model is not.

use std::fs;

use ndarray::ArrayD;

use crate::exports::{model, predict};
use crate::support::fake::{self, Backend};
use crate::support::onnx::ConstantModel;
use crate::support::{Gateway, detections, seggate};

const CAUSE: &str = "its scores were lost in quantisation";
/// The scale with which 8 bits span an input of 640 pixels.
const STEP: f32 = 2.5;
/// A box, and the scores of two classes.
const CELL: [f32; 6] = [320.0, 320.0, 200.0, 100.0, 0.0, 0.9];

fn with_masks(table: ConstantModel) -> ConstantModel {
    table.output("prototypes", &[1, 1, 160, 160], |_| ())
}

#[test]
fn a_table_with_one_coarse_scale_is_refused_in_each_layout() {
    let yolov5 = || model().rows("out", [25200, 8], &[&[320.0, 320.0, 200.0, 100.0, 0.97, 0.0, 0.98]]);
    for quantised in [
        model().cell("out", 6, &CELL).rounded(STEP),
        with_masks(model().cell("out", 7, &CELL).rounded(STEP)),
        yolov5().rounded(STEP),
        // With this step a high score is rounded up, and lies beyond 1 as a logit would.
        yolov5().rounded(1.9),
        with_masks(yolov5().rounded(STEP)),
        model().rows("out", [300, 6], &[&[220.0, 270.0, 420.0, 370.0, 0.9, 1.0]]).rounded(STEP),
    ] {
        let log = predict(quantised, "", &[]).unwrap_err();
        assert!(log.contains(CAUSE) && log.contains("`seggate quantize`, which leaves the head in float"), "{log}");
    }
}

#[test]
fn a_table_in_shares_keeps_its_scores_in_8_bits() {
    let shares = model().cell("out", 6, &[0.5, 0.5, 0.25, 0.25, 0.0, 0.9]).rounded(1.0 / 255.0);
    assert_eq!(detections(&predict(shares, "", &[]).unwrap()).len(), 1);
}

/// Each cell gets a box in whole steps, and no score.
fn fill_boxes(table: &mut ArrayD<f32>) {
    for (index, value) in table.iter_mut().take(4 * 8400).enumerate() {
        *value = (1 + index % 250) as f32 * STEP;
    }
}

#[test]
fn a_graph_that_does_not_round_its_scores_may_find_nothing_in_its_trial() {
    let blind = model().output("out", &[1, 6, 8400], fill_boxes);
    assert!(detections(&predict(blind, "", &[]).unwrap()).is_empty());
}

#[test]
fn package_refuses_it_in_every_form() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.onnx"), with_masks(model().cell("out", 7, &CELL).rounded(STEP)).file()).unwrap();
    for flags in [&[][..], &["--compact"], &["--compact=auto"]] {
        let mut command = seggate(folder.path());
        let output = command.args(["package", "m.onnx", "--repository=models"]).args(flags).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && log.contains(CAUSE), "{log}");
        assert!(!folder.path().join("models/m").exists());
    }
}

/// A gateway before a server of a two-class YOLOv8, whose boxes are in whole steps and whose scores are all 0.
/// With a `coefficient`, the model has masks.
fn before_a_server(coefficient: Option<f32>, flags: &[&str]) -> Gateway {
    let channels = 6 + usize::from(coefficient.is_some());
    let mut table = ArrayD::from_shape_fn(vec![channels, 8400], |at| coefficient.filter(|_| at[0] == 6).unwrap_or(0.0));
    fill_boxes(&mut table);
    let mut outputs = vec![fake::tensor("out", &[1, channels as i64, 8400])];
    let mut values = vec![table.into_iter().collect::<Vec<f32>>()];
    if coefficient.is_some() {
        outputs.push(fake::tensor("prototypes", &[1, 1, 160, 160]));
        values.push(vec![0.0; 160 * 160]);
    }
    let raw_outputs = values.iter().map(|values| bytemuck::cast_slice(values).to_vec().into()).collect();
    let reply = fake::wire::InferReply { outputs: outputs.clone(), raw_outputs, ..Default::default() };
    let mut backend = Backend::answering(move |_| Ok(reply.clone()));
    backend.outputs = outputs;
    Gateway::start(&[&["--backend", &backend.start(), "--model=m"], flags].concat())
}

#[test]
fn on_a_server_mask_coefficients_in_the_boxes_step_give_it_away() {
    for coefficient in [-STEP, 0.0] {
        before_a_server(Some(coefficient), &[]).get("/inference").is_error(502, "unsupported_model", CAUSE);
    }
    assert!(detections(&before_a_server(Some(0.7), &[]).get("/inference").json()).is_empty());
}

#[test]
fn on_a_server_a_detector_is_refused_by_its_trial_unless_its_layout_is_named() {
    before_a_server(None, &[]).get("/inference").is_error(502, "unsupported_model", CAUSE);
    assert!(detections(&before_a_server(None, &["--layout=yolov8"]).get("/inference").json()).is_empty());
}
