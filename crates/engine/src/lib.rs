//! Runs instance-segmentation models on pictures: in this process, or on a model server.

// This is not `forbid`, because one call into ONNX Runtime needs it, and so does the expansion of ndarray's `s!`.
#![deny(unsafe_code)]
#![expect(async_fn_in_trait, reason = "a sink is awaited in its caller's own task, so it need not be `Send`")]

pub mod backend;
pub mod models;
pub mod onnx;
pub mod options;
pub mod pipeline;
pub mod tasks;

/// The generated messages of the gRPC protocol and of ONNX's format, for the tests' own servers and models.
#[doc(hidden)]
pub mod wire {
    #[allow(clippy::enum_variant_names, reason = "generated")]
    pub mod inference {
        tonic::include_proto!("inference");
    }
    pub mod onnx {
        tonic::include_proto!("onnx");
    }
}
