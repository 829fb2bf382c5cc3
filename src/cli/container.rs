//! The memory limit of the container that seggate runs in, and the default budget that follows from it.

use std::fs;
use std::path::Path;

use crate::pipeline::MIB;

const USUAL_BUDGET: u64 = 2048 * MIB;
/// The program, an embedded model and what the allocator keeps take up to this much beside the budget.
const OVERHEAD: u64 = 512 * MIB;

/// The default for `--max-memory-mib`, in bytes.
pub fn default_memory_budget() -> u64 {
    let Some(limit) = cgroup_limit(Path::new("/")) else { return USUAL_BUDGET };
    let budget = budget_within(limit);
    if budget < USUAL_BUDGET {
        tracing::info!("the container has {} MiB, so --max-memory-mib is {}", limit / MIB, budget / MIB);
    }
    budget
}

/// A small container has no room for the whole overhead, but with fewer pictures in flight it needs less of it.
fn budget_within(limit: u64) -> u64 {
    limit.saturating_sub(OVERHEAD).max(limit / 8 * 5).clamp(MIB, USUAL_BUDGET)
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
        let budgets = [512, 1024, 2048, 2560, 1 << 40].map(|limit| budget_within(limit * MIB) / MIB);
        assert_eq!(budgets, [320, 640, 1536, 2048, 2048]);
    }
}
