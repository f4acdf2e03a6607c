//! How much memory is free for this process: on the machine, and in each of its control groups.

use std::fs;
use std::path::Path;

/// The names by which one version of control groups tells its memory.
struct Hierarchy {
    /// What the line for it in `/proc/self/cgroup` lists.
    controller: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which the kernel gives up at need.
    cached: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy {
        controller: "",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        cached: ["active_file", "inactive_file"],
    },
    Hierarchy {
        controller: "memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        cached: ["total_active_file", "total_inactive_file"],
    },
];

/// The number after `name` in a `text` that has a name and a number on each line.
pub(super) fn entry(text: &str, name: &str) -> Option<u64> {
    let mut words = text.lines().map(str::split_whitespace);
    words.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

impl Hierarchy {
    /// The bytes that are free in the group at `folder`, if it has a limit.
    fn free_in(&self, folder: &Path) -> Option<u64> {
        let number = |name: &str| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
        let limit = self.limits.iter().filter_map(|name| number(name)).min()?;
        let stat = fs::read_to_string(folder.join("memory.stat")).unwrap_or_default();
        let cached = self.cached.iter().filter_map(|name| entry(&stat, name)).sum();
        Some(limit.saturating_sub(number(self.usage)?.saturating_sub(cached)))
    }
}

/// The free bytes, as the files under `root` tell. It is 0 if they do not.
pub(super) fn free_memory(root: &Path) -> u64 {
    let read = |path| fs::read_to_string(root.join(path)).unwrap_or_default();
    let mut free = entry(&read("proc/meminfo"), "MemAvailable:").unwrap_or(0) << 10;
    for line in read("proc/self/cgroup").lines() {
        let [_, controllers, group] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
        for hierarchy in
            HIERARCHIES.iter().filter(|it| controllers.split(',').any(|name| name == it.controller))
        {
            let top = root.join("sys/fs/cgroup").join(controllers);
            let groups = Path::new(group.trim_start_matches('/')).ancestors();
            free = groups.filter_map(|group| hierarchy.free_in(&top.join(group))).fold(free, u64::min);
        }
    }
    free
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_with(files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:  50 kB\n")].iter().chain(files)
        {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        free_memory(root.path())
    }

    #[test]
    fn the_tightest_group_above_the_process_counts_without_its_cached_files() {
        assert_eq!(free_with(&[]), 50 << 10);
        let second_version = [
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step/memory.current", "100\n"),
            ("sys/fs/cgroup/job/memory.max", "9000\n"),
            ("sys/fs/cgroup/job/memory.current", "5000\n"),
            ("sys/fs/cgroup/job/memory.stat", "shmem 700\nactive_file 100\ninactive_file 200\n"),
        ];
        assert_eq!(free_with(&second_version), 4300);
        // A container sees its own group at the top, under a path that is not there.
        let first_version = [
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"),
        ];
        assert_eq!(free_with(&first_version), 2000);
    }
}
