//! The environment is set here, before the process has a second thread.

fn main() -> std::process::ExitCode {
    // Recent builds of ONNX Runtime report to Microsoft from the moment that they are loaded, unless this is set.
    // SAFETY: no other thread exists yet that could be reading the environment.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    seggate::run()
}
