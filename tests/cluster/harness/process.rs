//! A container's processes as its node sees them. From there a signal reaches even the container's pid 1, and
//! needs neither a shell in the image nor a route to the node.

use serde_json::Value;

use super::api::{Api, POD};
use super::command::cluster;
use super::wait::eventually;

const NODE_BUSYBOX: &str = "/cadenza-test/bin/busybox";

/// Prints the pid, the parent's pid and the command of each process whose cgroup is named after container `$1`.
const LIST: &str = r#"
for file in $(grep -ls "$1" /proc/[0-9]*/cgroup); do
  folder=${file%/cgroup}
  parent=$(sed -n 's/^PPid:\t//p' "$folder/status") && command=$(tr '\0\n' '  ' <"$folder/cmdline") &&
    echo "${folder#/proc/} $parent $command"
done
true"#;

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub node: String,
    pub pid: u32,
    pub parent: u32,
    /// The arguments, joined by spaces.
    pub command: String,
}

impl Process {
    fn depth_among(&self, all: &[Process]) -> usize {
        std::iter::successors(Some(self), |child| all.iter().find(|process| process.pid == child.parent)).count()
    }

    /// Sends a signal such as `KILL` or `STOP`.
    #[track_caller]
    pub fn signal(&self, signal: &str) {
        cluster(&["node-exec", &self.node, NODE_BUSYBOX, "kill", "-s", signal, &self.pid.to_string()]);
    }
}

fn running_container<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    let lists = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    let status = lists.into_iter().flatten().flatten().find(|status| status["name"] == name)?;
    status["state"].get("running")?;
    Some(status["containerID"].as_str()?.split_once("://")?.1)
}

impl Api {
    /// Waits for a container to run, and lists its processes, each parent before its children.
    #[track_caller]
    pub fn processes(&self, pod: &str, container: &str) -> Vec<Process> {
        eventually(&format!("processes in {pod}/{container}"), || {
            let pod = self.try_get(POD, pod).map_err(|refusal| refusal.to_string())?;
            let id = running_container(&pod, container).ok_or_else(|| pod["status"].to_string())?;
            let node = pod["spec"]["nodeName"].as_str().unwrap();
            let listing = cluster(&["node-exec", node, NODE_BUSYBOX, "sh", "-c", LIST, "sh", id]);
            let parse = |line: &str| {
                let mut words = line.splitn(3, ' ');
                let (pid, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
                Some(Process { node: node.into(), pid, parent, command: words.next()?.trim_end().into() })
            };
            let found: Vec<_> = listing.lines().filter_map(parse).collect();
            let mut sorted = found.clone();
            sorted.sort_by_cached_key(|process| process.depth_among(&found));
            if sorted.is_empty() { Err("none".into()) } else { Ok(sorted) }
        })
    }
}
