//! The settings of the whole process are made here, before it has a second thread.

fn main() -> std::process::ExitCode {
    // Recent builds of ONNX Runtime report to Microsoft from the moment that they are loaded, unless this is set.
    // SAFETY: no other thread exists yet that could be reading the environment.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    reuse_large_buffers();
    seggate::run()
}

/// Each picture takes buffers of megabytes. Left to itself, glibc hands them back to the kernel, which must fault them in
/// again, or keeps a set for each thread. On video these settings save about a fifth of the CPU, and much memory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn reuse_large_buffers() {
    const CORES_FOR_AN_ARENA: usize = 4;
    let arenas = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(CORES_FOR_AN_ARENA));
    for (setting, value) in
        [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 128 << 20), (libc::M_ARENA_MAX, arenas as i32)]
    {
        // SAFETY: it takes two numbers, and no other thread exists yet that could be allocating.
        unsafe { libc::mallopt(setting, value) };
    }
}
