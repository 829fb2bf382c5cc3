//! The library that runs graphs on the CPU.

use std::fmt;

use anyhow::Context;

use super::onnxruntime::Library;
use super::queue::VERSION;
use super::session::{Inputs, ModelFile, Session};
use crate::backend::interface::Description;
use crate::onnx::Onnx;

#[derive(Clone)]
pub enum Runtime {
    /// The engine in pure Rust, which is built in unless its feature is left out.
    Rten,
    OnnxRuntime(Library),
}

impl Runtime {
    /// `threads` is the size of the session's pool, counting one caller. rten has one pool for the whole process.
    pub fn open(&self, file: &ModelFile, threads: usize, inputs: Inputs) -> anyhow::Result<Box<dyn Session>> {
        let session = match self {
            Self::OnnxRuntime(library) => library.open_on_cpu(file, threads, inputs),
            #[cfg(feature = "rten")]
            Self::Rten => super::rten::load(file),
            #[cfg(not(feature = "rten"))]
            Self::Rten => {
                let [library, server] = ["onnxruntime", "backend"].map(seggate_vision::setting::Setting);
                anyhow::bail!("this build has no engine of its own; give {library} or {server}")
            }
        };
        session.with_context(|| format!("{self} cannot read it as ONNX"))
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Rten => "rten",
            Self::OnnxRuntime(_) => "ONNX Runtime",
        })
    }
}

/// `session` has loaded `file` as it is.
pub fn describe(session: &dyn Session, file: &ModelFile) -> anyhow::Result<Description> {
    let (inputs, outputs) = session.tensors();
    Ok(Description {
        versions: vec![VERSION.into()],
        platform: "onnx".into(),
        inputs,
        outputs,
        table_step: Onnx::parse(file.read()?).ok().map(|model| model.table_step()),
        metadata: Some(session.metadata().into_iter().collect::<serde_json::Value>().to_string()),
        digest: Some(file.digest()?),
        ..Description::default()
    })
}
