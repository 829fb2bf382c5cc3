//! A stand-in for onnxruntime-gpu's library, so that `--device cuda --onnxruntime FILE` runs on a CPU.
//!
//! It forwards to ONNX Runtime's library for CPUs, and accepts the CUDA provider without registering it. A session
//! that asked for that provider then gets a GPU's limits and faults. Other sessions are left alone.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FAKE_CUDA_LIBRARY` | The real library. It must be set |
//! | `FAKE_CUDA_GPUS` | How many GPUs there are: 1 by default, and 0 for a machine without one |
//! | `FAKE_CUDA_LOG` | A file that gets one JSON line for each run |
//! | `FAKE_CUDA_PICTURES` | Each GPU's memory, as the sum of the batch sizes of its sessions that have run |
//! | `FAKE_CUDA_FULL` | While this file exists, a batch of more than one picture runs out of memory |
//! | `FAKE_CUDA_CPU_NODES` | With 1, every model has nodes that CUDA cannot run |
//! | `FAKE_CUDA_REPLAY` | Once this file exists, runs repeat one picture's answer at an H100's speed |
//!
//! A session's input must keep its first shape, because on a real GPU each change costs up to seconds.
//!
//! Every `unsafe` block relies on the contract of ONNX Runtime's C API: the caller's pointers are valid for the call.

mod entries;
mod gpu;
mod real;
mod replay;

use std::sync::LazyLock;

use ort::sys::{ORT_API_VERSION, OrtApi, OrtApiBase};

#[unsafe(no_mangle)]
extern "system" fn OrtGetApiBase() -> *const OrtApiBase {
    static BASE: LazyLock<OrtApiBase> =
        LazyLock::new(|| OrtApiBase { GetApi: get_api, GetVersionString: real::BASE.GetVersionString });
    &*BASE
}

/// The table has only the entries of the API version that seggate is built for.
extern "system" fn get_api(version: u32) -> *const OrtApi {
    static API: LazyLock<OrtApi> = LazyLock::new(entries::table);
    if version <= ORT_API_VERSION { &*API } else { std::ptr::null() }
}
