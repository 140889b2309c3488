//! What the kernel says of a process, and what the API server and the controller say of themselves.

use std::time::Duration;

use crate::harness::{Api, CONTROLLER_NAMESPACE, Kind, Process, cluster, eventually};

const NODE_BUSYBOX: &str = "/cadenza-test/bin/busybox";
const WRITTEN: [&str; 10] = [
    "allocations",
    "allocationsets",
    "cronallocations",
    "controllerrevisions",
    "jobs",
    "pods",
    "leases",
    "events",
    "roles",
    "rolebindings",
];

/// Runs a busybox applet in a node.
pub fn on_node(node: &str, command: &[&str]) -> Result<String, String> {
    crate::harness::try_run("hack/cluster", &[&["node-exec", node, NODE_BUSYBOX], command].concat())
}

/// The processes on a node whose command begins so. It needs no API server.
pub fn running(node: &str, command: &str) -> Vec<Process> {
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let (pid, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Process { node: node.into(), pid, parent, command: words.collect::<Vec<_>>().join(" ") })
    };
    let listing = on_node(node, &["ps", "-o", "pid,ppid,args"]).unwrap();
    listing.lines().filter_map(parse).filter(|process| process.command.starts_with(command)).collect()
}

pub fn controllers() -> Vec<Process> {
    cluster(&["nodes", "--all"]).lines().flat_map(|node| running(node, "/cadenza controller")).collect()
}

/// The sum of a field over the text of one or more files in `/proc`.
#[track_caller]
pub fn field(text: &str, name: &str) -> f64 {
    let values = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    values.map(|value| value.parse::<f64>().unwrap()).reduce(|sum, value| sum + value).expect(name)
}

fn read(process: &Process, files: &str) -> String {
    on_node(&process.node, &["sh", "-c", &format!("{NODE_BUSYBOX} cat /proc/{}/{files}", process.pid)]).unwrap()
}

pub fn pss_mib(process: &Process) -> f64 {
    field(&read(process, "smaps_rollup"), "Pss") / 1024.0
}

/// Resident memory at its highest.
pub fn peak_mib(process: &Process) -> f64 {
    field(&read(process, "status"), "VmHWM") / 1024.0
}

/// Resident memory without the program's file, which the kernel pages in and out as it likes.
pub fn heap_mib(process: &Process) -> f64 {
    field(&read(process, "status"), "RssAnon") / 1024.0
}

pub fn context_switches(process: &Process) -> f64 {
    let threads = read(process, "task/*/status");
    field(&threads, "voluntary_ctxt_switches") + field(&threads, "nonvoluntary_ctxt_switches")
}

pub fn cpu_seconds(process: &Process) -> f64 {
    let stat = read(process, "stat");
    let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// One scrape, in Prometheus's text format.
pub struct Metrics(String);

impl Metrics {
    pub fn of_api_server(api: &Api) -> Self {
        Self(api.try_get_text("/metrics").unwrap())
    }

    pub fn of_controller(api: &Api, pod: &str) -> Result<Self, String> {
        let path = format!("/api/v1/namespaces/{CONTROLLER_NAMESPACE}/pods/{pod}:8080/proxy/metrics");
        api.try_get_text(&path).map(Self).map_err(|refusal| refusal.to_string())
    }

    /// Adds up the series that `is_wanted`.
    #[track_caller]
    pub fn sum(&self, name: &str, is_wanted: impl Fn(&Labels) -> bool) -> f64 {
        let all = self.0.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        let all: Vec<_> = all.filter(|(labels, _)| labels.is_empty() || labels.starts_with('{')).collect();
        assert!(!all.is_empty(), "there is no metric {name}");
        let wanted = all.iter().filter(|(labels, _)| is_wanted(&Labels(labels)));
        wanted.fold(0.0, |sum, (_, value)| sum + value.parse::<f64>().unwrap())
    }

    pub fn total(&self, name: &str) -> f64 {
        self.sum(name, |_| true)
    }

    /// Attempts to write anything that an Allocation, a set or a Job involves, by anyone. Nodes and leaders renew their
    /// Leases by PUT, which no Allocation's Lease gets.
    pub fn writes(&self) -> f64 {
        self.writes_where(|_| true)
    }

    /// Without those that starting the controller's own pod causes.
    pub fn writes_by_controller(&self) -> f64 {
        self.writes_where(|series| match series.get("resource") {
            "pods" => series.get("verb") == "PATCH" && series.get("subresource").is_empty(),
            resource => resource != "events",
        })
    }

    fn writes_where(&self, is_wanted: impl Fn(&Labels) -> bool) -> f64 {
        self.sum("apiserver_request_total", |series| {
            let (verb, resource) = (series.get("verb"), series.get("resource"));
            ["POST", "PUT", "PATCH", "APPLY", "DELETE"].contains(&verb)
                && WRITTEN.contains(&resource)
                && (verb, resource) != ("PUT", "leases")
                && is_wanted(series)
        })
    }
}

pub struct Labels<'a>(&'a str);

impl Labels<'_> {
    pub fn get(&self, name: &str) -> &str {
        let mut pairs = self.0.trim_matches(['{', '}']).split(',').filter_map(|pair| pair.split_once('='));
        pairs.find(|pair| pair.0 == name).map_or("", |pair| pair.1.trim_matches('"'))
    }
}

/// Waits for writes to cease, and gives how many there have been.
pub fn writes_once_quiet(api: &Api) -> f64 {
    eventually("the namespaces of earlier rows to go", || {
        let all = api.list(Kind("v1", "Namespace"), "");
        let going = all.iter().find(|namespace| namespace["status"]["phase"] == "Terminating");
        going.map_or(Ok(()), |namespace| Err(namespace["metadata"]["name"].to_string()))
    });
    let mut last = Metrics::of_api_server(api).writes();
    eventually("writes to cease", || {
        std::thread::sleep(Duration::from_millis(1500));
        let before = std::mem::replace(&mut last, Metrics::of_api_server(api).writes());
        if last == before { Ok(last) } else { Err(format!("{} more", last - before)) }
    })
}
