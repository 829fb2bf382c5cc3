//! The settings of the process's allocator.

/// Each picture takes buffers of megabytes. Left to itself, glibc hands them back to the kernel, which must fault them in
/// again, or keeps a set for each thread. On video these settings save about a fifth of the CPU, and much memory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
pub fn reuse_large_buffers() {
    const CORES_FOR_AN_ARENA: usize = 4;
    let arenas = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(CORES_FOR_AN_ARENA));
    for (setting, value) in
        [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 128 << 20), (libc::M_ARENA_MAX, arenas as i32)]
    {
        // SAFETY: it takes two numbers, and locks the allocator while it sets them.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn reuse_large_buffers() {}
