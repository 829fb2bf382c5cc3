//! Runs instance-segmentation models on pictures: in this process, or on a model server.
//!
//! Open a [`Segmenter`] with [`Settings`], and then call [`Segmenter::segment`] for one picture or
//! [`Segmenter::stream`] for many. Both need a tokio runtime.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use seggate_engine::{Options, Segmenter, Settings};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let segmenter = Segmenter::open(Settings::for_model("best.onnx")).await?;
//! let options = Options { conf: 0.4, ..segmenter.options() };
//! let found = segmenter.segment(Path::new("photo.jpg"), &options).await?;
//! for instance in &found.instances {
//!     println!("{} at {:?}", instance.class_name(found.names()), instance.rect);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! ONNX Runtime is loaded only if the environment has `ORT_DISABLE_TELEMETRY`, which should be `1`. Recent builds report
//! to Microsoft as soon as they are loaded, and a library cannot safely change the environment of a running program.
//! Without the variable, the default engine is the slower rten, and asking for ONNX Runtime or a GPU is an error.
//!
//! The crate's modules are hidden from these pages. They are the lower layer that seggate's own server and commands
//! build videos, rasters and HTTP replies on, and any release may change them.

// This is not `forbid`, because one call into ONNX Runtime needs it, and so does the expansion of ndarray's `s!`.
#![deny(unsafe_code)]
#![expect(async_fn_in_trait, reason = "a sink is awaited in its caller's own task, so it need not be `Send`")]

#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod models;
#[doc(hidden)]
pub mod onnx;
#[doc(hidden)]
pub mod options;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod quantize;
#[doc(hidden)]
pub mod tasks;

#[doc(inline)]
pub use backend::{Device, ServerSettings};
#[doc(inline)]
pub use models::EngineChoice;
#[doc(inline)]
pub use options::{ClassConf, ClassGroup, MaxDet, Options};
#[doc(inline)]
pub use pipeline::{LimitSettings, Mode, PictureSource, Segmentation, Segmenter, Settings};
/// Masks, polygons, drawing and the other types that results and options are made of.
pub use seggate_vision as vision;
pub use seggate_vision::Instance;
pub use seggate_vision::error::{Code, Error};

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
