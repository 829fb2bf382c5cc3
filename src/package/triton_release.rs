//! Which of Triton's images can load a file, by the ONNX Runtime in each.

use seggate_engine::onnx::Onnx;
use seggate_vision::tensor::DataType;

struct Release {
    tag: &'static str,
    max_opset: i64,
    max_ir_version: i64,
    has_signed_conv_integer: bool,
}

/// Each image that loads more models than the one before it. Their ONNX Runtimes are 1.19.2, 1.21.0, 1.23.0 and 1.24.1.
const RELEASES: [Release; 4] = [
    Release { tag: "24.10", max_opset: 21, max_ir_version: 10, has_signed_conv_integer: false },
    Release { tag: "25.03", max_opset: 22, max_ir_version: 10, has_signed_conv_integer: false },
    Release { tag: "25.09", max_opset: 23, max_ir_version: 11, has_signed_conv_integer: false },
    Release { tag: "26.02", max_opset: 25, max_ir_version: 13, has_signed_conv_integer: true },
];
/// The image in compose.yaml and the Helm chart. It loads the same models as the last of [`RELEASES`].
const DEFAULT_TAG: &str = "26.06";

/// Logs the oldest image that loads the model, and what in the model calls for it.
pub fn report(model: &Onnx) {
    let opset = model.opset();
    let ir_version = model.ir_version();
    let is_signed = has_signed_conv_integer(model);
    let loads = |release: &&Release| {
        opset <= release.max_opset
            && ir_version <= release.max_ir_version
            && (release.has_signed_conv_integer || !is_signed)
    };
    let operators = if is_signed { ", ConvInteger with signed weights" } else { "" };
    let facts = format!("opset {opset}, IR version {ir_version}{operators}");
    match RELEASES.iter().find(loads) {
        Some(release) => tracing::info!("this file ({facts}) needs Triton {} or later", release.tag),
        None => tracing::warn!(
            "this file ({facts}) needs a Triton later than {DEFAULT_TAG}, the default image; or export it with opset=17"
        ),
    }
}

/// ONNX Runtime's dynamic quantisation writes signed weights by default.
fn has_signed_conv_integer(model: &Onnx) -> bool {
    let unsigned = model.constants_of(&DataType::Uint8);
    let mut convolutions = model.operators().filter(|operator| operator.name == "ConvInteger");
    convolutions.any(|convolution| convolution.inputs.get(1).is_none_or(|weights| !unsigned.contains(weights)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_image_is_the_deployments_and_loads_every_known_file() {
        for file in ["compose.yaml", "deploy/helm/values.yaml"] {
            let text = std::fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            assert!(text.contains(&format!("tritonserver:{DEFAULT_TAG}-py3")), "{file}");
        }
        assert!(RELEASES.iter().all(|release| release.tag <= DEFAULT_TAG));
    }
}
