//! Compiles the gRPC protocol with `protox`, so that a build needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["inference.proto"], ["proto"])?;
    // `Bytes` fields point into the receive buffer, where `Vec` would copy 15 MB a reply.
    // The server half is for the tests' faulty backend.
    tonic_prost_build::configure().bytes(".").build_transport(false).compile_fds(descriptors)?;
    Ok(())
}
