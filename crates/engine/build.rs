//! Compiles the gRPC protocol and ONNX's format with `protox`, so that a build needs no `protoc`.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let mut compiler = protox::Compiler::new(["../../proto"])?;
    compiler.include_imports(true).open_files(["inference.proto", "onnx.proto"])?;
    // For turning Triton's messages into JSON.
    std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("descriptors"), compiler.encode_file_descriptor_set())?;
    // `Bytes` fields point into the receive buffer, where `Vec` would copy 15 MB a reply.
    // The server half is for the tests' faulty backend.
    let generator = tonic_prost_build::configure().bytes(".").build_transport(false).generate_default_stubs(true);
    generator.compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
