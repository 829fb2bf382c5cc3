//! The cores and the memory of the machine or container that seggate runs in, and the default limits that follow.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use seggate_vision::setting::Setting;

use super::limits::MIB;

const USUAL_BUDGET: u64 = 2048 * MIB;
/// A photo of 1 MP with an overlay is counted as about 60 MiB, and three quarters of the budget are for such work.
const BUDGET_FOR_A_PICTURE: u64 = 80 * MIB;
/// The program, an embedded model and what the allocator keeps take up to this much beside the budget.
const OVERHEAD: u64 = 512 * MIB;
/// On a server, one video or one tiled picture may have half of these, which still fills every session of a GPU.
const RUNNING_FOR_A_GPU: usize = 64;

/// The machine's memory and the container's limit, in bytes, as far as they are known.
#[derive(Clone, Copy)]
pub struct MemoryBounds {
    machine: Option<u64>,
    container: Option<u64>,
}

impl MemoryBounds {
    pub fn of_this_process() -> Self {
        Self { machine: machine_memory(), container: cgroup_limit(Path::new("/")) }
    }

    /// The default for `max_memory_mib`, in bytes, if `running` pictures run at once.
    pub fn budget_for(self, running: usize) -> u64 {
        // The budget grows past the usual one only into half of the memory: CUDA's libraries take gigabytes too.
        let half = self.machine.into_iter().chain(self.container).min().unwrap_or(0) / 2;
        let wanted = (running as u64 * BUDGET_FOR_A_PICTURE).min(half).max(USUAL_BUDGET);
        // A small container has no room for the whole overhead, but with fewer pictures in flight it needs less of it.
        self.container.map_or(wanted, |limit| limit.saturating_sub(OVERHEAD).max(limit / 8 * 5).clamp(MIB, wanted))
    }

    /// Logs why a default budget is unusually small, if it is.
    pub fn explain(self, budget: u64) {
        if let Some(limit) = self.container.filter(|_| budget < USUAL_BUDGET) {
            tracing::info!(
                "the container has {} MiB, so {} is {}",
                limit / MIB,
                Setting("max_memory_mib"),
                budget / MIB
            );
        }
    }
}

/// The default for `max_running`. Half of the pictures wait for the model while the other half keep the cores busy.
pub fn default_running(gpus: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    (2 * cores).clamp(8, 1024) + gpus * RUNNING_FOR_A_GPU
}

fn machine_memory() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes: u64 = text.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

/// The lowest limit of this process's cgroup and those above it, in either version of cgroups.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let lowest_for = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        // Inside a container only the last levels may be mounted, and `max` is no number.
        let limit =
            |group: &Path| fs::read_to_string(root.join(mount).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(lowest_for).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_is_found_in_both_versions_of_cgroups() {
        for (groups, files, expected) in [
            ("0::/\n", &[("memory.max", "536870912\n")][..], Some(512 * MIB)),
            ("0::/\n", &[("memory.max", "max\n")], None),
            ("0::/pod/app\n", &[("pod/memory.max", "7\n"), ("pod/app/memory.max", "max\n")], Some(7)),
            ("5:cpu:/x\n4:memory:/docker/abc\n0::/\n", &[("memory/memory.limit_in_bytes", "9\n")], Some(9)),
        ] {
            let root = tempfile::tempdir().unwrap();
            let in_mount = files.iter().map(|(name, text)| (format!("sys/fs/cgroup/{name}"), *text));
            for (name, text) in in_mount.chain([("proc/self/cgroup".into(), groups)]) {
                fs::create_dir_all(root.path().join(&name).parent().unwrap()).unwrap();
                fs::write(root.path().join(name), text).unwrap();
            }
            assert_eq!(cgroup_limit(root.path()), expected, "{groups}");
        }
    }

    #[test]
    fn the_budget_leaves_room_for_the_program() {
        let in_container = |limit| MemoryBounds { machine: Some(1 << 40), container: Some(limit * MIB) };
        let budgets = [512, 1024, 2048, 2560, 1 << 40].map(|limit| in_container(limit).budget_for(8) / MIB);
        assert_eq!(budgets, [320, 640, 1536, 2048, 2048]);
    }

    #[test]
    fn the_budget_grows_with_the_pictures_up_to_half_of_the_memory() {
        let budget = |machine, running| MemoryBounds { machine, container: None }.budget_for(running) / MIB;
        assert_eq!([8, 96, 1024].map(|running| budget(Some(32 << 30), running)), [2048, 7680, 16384]);
        assert_eq!(budget(None, 96), 2048);
    }
}
