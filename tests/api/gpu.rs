//! The engine's GPU path, on a stand-in for onnxruntime-gpu.

use crate::support::gpu::{on_fake_gpu, runs};
use crate::support::{Gateway, TEST_SHAPES, class_names};

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn the_demo_finds_its_shapes_on_the_gpu_that_is_named() {
    let gateway =
        Gateway::start_with(|command, _| on_fake_gpu(command.arg("--device=cuda:1").env("FAKE_CUDA_GPUS", "2")));
    assert_eq!(class_names(&gateway.get("/inference").json()), TEST_SHAPES);
    assert_eq!(runs(&gateway.path("")).last().map(|run| run.gpu), Some(1));
}
