//! Tells a death by the OOM killer from any other, where the shim survives it.

use std::fs;

const COUNTERS: [&str; 2] = ["/sys/fs/cgroup/memory/memory.oom_control", "/sys/fs/cgroup/memory.events"];

pub struct OomWatch(Option<u64>);

impl OomWatch {
    /// Outside a container the counter is the whole machine's, and says nothing of our task.
    pub fn new(in_container: bool) -> Self {
        Self(in_container.then(kills).flatten())
    }

    /// Whether the container has lost a process to the OOM killer since the last call.
    pub fn struck(&mut self) -> bool {
        let Some(before) = self.0 else { return false };
        self.0 = kills().or(self.0);
        self.0 > Some(before)
    }
}

fn kills() -> Option<u64> {
    let counters = COUNTERS.iter().find_map(|path| fs::read_to_string(path).ok())?;
    counters.lines().find_map(|line| line.strip_prefix("oom_kill "))?.parse().ok()
}
