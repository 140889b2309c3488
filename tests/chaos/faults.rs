//! The faults of the chaos run, drawn from a seed. Each is over when it returns, but the recovery from it is not.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::harness::{ALLOCATION, Alone, POD, workers};
use crate::meters::{on_node, running};

/// A random number generator, SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    /// A random item. It draws once even if there is nothing to pick, so that the cluster's state does not change
    /// later draws.
    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len().max(1)))
    }

    pub fn pause(&mut self, most_seconds: usize) {
        sleep(Duration::from_millis(self.below(most_seconds * 1000) as u64));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    KillController,
    KillSupervisors,
    KillSupervisorContainer,
    Evict,
    AskForNewPod,
    Drain,
    Partition,
    DropReplies,
    RestartApiServer,
    Outage,
    RestartKubelet,
}

impl FaultKind {
    /// Every fault, in a random order.
    pub fn deck(rng: &mut Rng) -> Vec<Self> {
        let mut deck = vec![
            Self::KillController,
            Self::KillSupervisors,
            Self::KillSupervisorContainer,
            Self::Evict,
            Self::AskForNewPod,
            Self::Drain,
            Self::Partition,
            Self::DropReplies,
            Self::RestartApiServer,
            Self::Outage,
            Self::RestartKubelet,
        ];
        (1..deck.len()).for_each(|last| deck.swap(last, rng.below(last + 1)));
        deck
    }

    /// Injects the fault. It fails if it finds nothing to aim at, as when a pod has just gone.
    pub fn inject(self, test: &Alone, rng: &mut Rng) -> Result<(), String> {
        let node = &workers()[rng.below(2)];
        match self {
            Self::KillController => drop(test.kill_leader()),
            Self::KillSupervisors => return kill(node, "/cadenza-supervisor", 5, rng),
            Self::KillSupervisorContainer => return kill(node, "/cadenza-shim keep", 1, rng),
            Self::Evict => return evict(test, rng),
            Self::AskForNewPod => {
                let request = format!("id={},scope=new-pod", rng.below(usize::MAX));
                let patch = json!({"metadata": {"annotations": {"cadenza.dev/restart": request}}});
                let all = test.list(ALLOCATION, "");
                test.patch(ALLOCATION, rng.pick(&all).unwrap()["metadata"]["name"].as_str().unwrap(), &patch);
            }
            Self::Drain => {
                let _cordon = test.cordon(node);
                test.kubectl(&["drain", node, "--delete-emptydir-data", "--timeout=3m"]);
            }
            Self::Partition | Self::DropReplies => {
                let _fault = if self == Self::Partition { test.cut(node) } else { test.drop_replies(node) };
                rng.pause(15);
                // A supervisor that restarts must not gain time by it. The node may have none.
                let _ = kill(node, "/cadenza-supervisor", 3, rng);
                rng.pause(25);
            }
            Self::RestartApiServer => {
                let _outage = test.stop_api();
                rng.pause(12);
            }
            Self::Outage => {
                let _outage = if rng.below(2) == 0 { test.cut_api() } else { test.fail_writes() };
                sleep(Duration::from_secs(12));
                // A supervisor that restarts must find its witnesses again.
                let _ = kill(node, "/cadenza-supervisor", 3, rng);
                rng.pause(40);
            }
            Self::RestartKubelet => test.restart_kubelet(node),
        }
        Ok(())
    }
}

fn kill(node: &str, command: &str, count: usize, rng: &mut Rng) -> Result<(), String> {
    let all = running(node, command);
    let mut victims = Vec::from_iter((0..count).filter_map(|_| rng.pick(&all)).map(|process| process.pid.to_string()));
    victims.sort();
    victims.dedup();
    if victims.is_empty() {
        return Err(format!("{node} has none"));
    }
    on_node(node, &Vec::from_iter(["kill", "-s", "KILL"].into_iter().chain(victims.iter().map(String::as_str))))
        .map(drop)
}

fn evict(test: &Alone, rng: &mut Rng) -> Result<(), String> {
    let pods = test.list(POD, "");
    let name = rng.pick(&pods).ok_or("there is no pod")?["metadata"]["name"].as_str().unwrap();
    let file = test.trace.shared("eviction.json");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    std::fs::write(&file, eviction.to_string()).unwrap();
    let path = format!("/api/v1/namespaces/{}/pods/{name}/eviction", test.namespace);
    test.try_kubectl(&["create", "--raw", &path, "--filename", file.to_str().unwrap()]).map(drop)
}
