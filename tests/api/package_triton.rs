//! `seggate package` writes what Triton can load and run rightly: batching, dims, and which image it takes.

use std::fs;

use crate::support::entry::Entry;
use crate::support::export::{Export, node, wire};
use crate::support::{detections, onnxruntime, output_of, python};

const UINT8: i32 = 2;
const INT8: i32 = 3;

fn dynamic() -> Export {
    Export::demo().with_free_batch_axis()
}

/// Writes a model from ONNX's text form, and gives its path.
fn written(entry: &Entry, text: &str) -> String {
    let path = entry.scratch().join("written.onnx");
    let save = "import onnx.parser, sys; onnx.save(onnx.parser.parse_model(sys.argv[1]), sys.argv[2])";
    output_of(python().args(["-c", save, text]).arg(&path));
    path.display().to_string()
}

#[test]
fn an_export_with_nms_is_not_batched_and_says_so() {
    let nms = node("NonMaxSuppression", &["boxes", "scores"]);
    let mut branch = node("If", &["any"]);
    let graph = Some(wire::node_outline::Graph { nodes: vec![nms.clone()], ..Default::default() });
    branch.attributes.push(wire::node_outline::Attribute { graph, ..Default::default() });
    for (export, batches) in [
        (dynamic().with_metadata("args", "{'batch': 1, 'nms': True, 'dynamic': True}"), false),
        (dynamic().with_node(&nms), false),
        (dynamic().with_node(&branch), false),
        (dynamic().with_metadata("args", "{'agnostic_nms': True, 'nms': False}"), true),
    ] {
        let entry = Entry::empty();
        let said = entry.add(&export, &["--max-batch-size", "4"]);
        let config = entry.config();
        let expected =
            if batches { ["max_batch_size: 4", "[3, 320, 320]"] } else { ["max_batch_size: 0", "[-1, 3, 320, 320]"] };
        assert!(expected.iter().all(|words| config.contains(words)), "{config}");
        assert_eq!(config.contains("dynamic_batching"), batches);
        assert_eq!(said.contains("cannot batch"), !batches, "{said}");
    }
}

#[test]
fn a_fixed_export_gets_a_batch_axis() {
    for flags in [&[][..], &["--compact"], &["--compact", "--resize=rect"]] {
        let entry = Entry::empty();
        entry.add(&Export::demo(), flags);
        assert!(entry.config().contains("max_batch_size: 8\n"), "{}", entry.config());
    }
}

#[test]
fn an_entry_whose_older_versions_are_served_does_not_begin_to_batch() {
    let entry = Entry::empty();
    entry.add(&Export::demo(), &["--max-batch-size=0"]);
    entry.edit(|config| config + "version_policy { all {} }\n");
    let said = entry.add(&Export::demo(), &[]);
    assert!(said.contains("versions that cannot batch"), "{said}");
    assert!(entry.config().contains("max_batch_size: 0\n"), "{}", entry.config());
}

/// As with `dynamic=True nms=True`, only a batch's first picture gets a row.
const UNROLLED_NMS: &str = r#"
    <ir_version: 8, opset_import: ["": 17], metadata_props: ["names": "{0: 'cat'}", "args": "{'nms': True}"]>
    unrolled (float[batch, 3, 320, 320] images) => (float[batch, 300, 6] output0)
    <float[1, 1, 6] row = {40, 100, 200, 220, 0.9, 0}, int64[3] starts = {0, 0, 0}, int64[2] ends = {299, 0}, int64[1] one = {1}> {
        count = Shape <end = 1> (images)
        others = Sub(count, one)
        pads = Concat <axis = 0> (starts, others, ends)
        output0 = Pad(row, pads)
    }"#;

#[test]
#[ignore = "needs Triton and onnx: run scripts/test"]
fn packaging_again_mends_an_entry_that_the_release_batched() {
    let entry = Entry::empty();
    let file = written(&entry, UNROLLED_NMS);
    entry.add_file(&file, &[]);
    entry.edit(|config| {
        let batched = config.replace("max_batch_size: 0", "max_batch_size: 8").replace("[-1, ", "[");
        let as_released = batched.replace("parameters {", "dynamic_batching {}\nparameters {");
        fs::write(entry.path("1/generated.pbtxt"), &as_released).unwrap();
        as_released.replace("batching {}", "batching { max_queue_delay_microseconds: 200000 }")
            + "instance_group { count: 2 }\n"
    });
    let edited = entry.config();

    let said = entry.add_file(&file, &["--skip-unchanged"]);
    assert!(said.contains("cannot batch") && said.contains("config.pbtxt.before-2"), "{said}");
    assert_eq!(entry.read("config.pbtxt.before-2"), edited);
    assert!(entry.config().contains("instance_group { count: 2 }"));

    let triton = entry.serve();
    let gateway = triton.gateway(&["--model", Entry::NAME, "--overlay", "none"]);
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| (0..2).for_each(|_| assert_eq!(detections(&gateway.get("/inference").json()).len(), 1)));
        }
    });
    assert_eq!(triton.get("models/m/config")["max_batch_size"], 0);
}

#[test]
fn it_says_which_triton_a_file_needs() {
    let versioned = |opset, ir_version| {
        let mut export = Export::demo();
        export.0.operator_sets = vec![wire::OperatorSet { domain: String::new(), version: opset }];
        export.0.ir_version = ir_version;
        export
    };
    let quantised = |weights| versioned(17, 8).with_weights("w", weights).with_node(&node("ConvInteger", &["x", "w"]));
    for (export, words) in [
        (versioned(21, 10), "(opset 21, IR version 10) needs Triton 24.10 or later"),
        (versioned(22, 10), "(opset 22, IR version 10) needs Triton 25.03 or later"),
        (versioned(17, 11), "needs Triton 25.09 or later"),
        (versioned(26, 13), "needs a Triton later than 26.06"),
        (quantised(INT8), "ConvInteger with signed weights) needs Triton 26.02 or later"),
        (quantised(UINT8), "needs Triton 24.10 or later"),
    ] {
        let said = Entry::empty().add(&export, &[]);
        assert!(said.contains(words), "{said}");
    }
}

#[test]
#[ignore = "needs ONNX Runtime and onnx: run scripts/test"]
fn the_dims_are_those_that_onnx_runtime_resolves() {
    let entry = Entry::empty();
    let text = r#"
        <ir_version: 8, opset_import: ["": 17]>
        vague (float[batch, 3, height, 32] images) => (float[batch, a, b, c] output0) { output0 = Relu(images) }"#;
    let file = written(&entry, text);
    let said = entry.add_file(&file, &[]);
    assert!(said.contains("dims are the file's") && entry.config().contains("dims: [-1, -1, -1]"), "{said}");

    let said = entry.add_file(&file, &["--skip-unchanged", "--onnxruntime", &onnxruntime()]);
    assert!(!said.contains("dims are the file's"), "{said}");
    assert!(entry.config().contains(r#""output0" data_type: TYPE_FP32 dims: [3, -1, 32]"#), "{}", entry.config());
}
