//! Tells a death by the OOM killer from any other, where the shim survives it.

use std::fs;

const COUNTERS: [&str; 2] = ["/sys/fs/cgroup/memory/memory.oom_control", "/sys/fs/cgroup/memory.events"];

/// The container's count of OOM kills when it was last read. The default counts nothing, which suits a shim outside a
/// container: there the count is the whole machine's.
#[derive(Default)]
pub struct OomCounter(Option<u64>);

impl OomCounter {
    pub fn of_container() -> Self {
        Self(kills())
    }

    /// Whether the container has lost a process to the OOM killer since the last call.
    pub fn has_new_kill(&mut self) -> bool {
        let Some(before) = self.0 else { return false };
        self.0 = kills().or(self.0);
        self.0 > Some(before)
    }
}

fn kills() -> Option<u64> {
    let counters = COUNTERS.iter().find_map(|path| fs::read_to_string(path).ok())?;
    counters.lines().find_map(|line| line.strip_prefix("oom_kill "))?.parse().ok()
}
