//! A group's ports. Each pod has an address of its own, so a dynamic port can be the same number in all of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::group::{Group, Output};
use super::names::{dns_label, unique};
use crate::convert::document::set;
use crate::convert::stanza::Stanza;

/// Nomad's first dynamic port.
const FIRST_DYNAMIC: i64 = 20000;

pub struct Port {
    pub label: String,
    pub name: String,
    /// The port that the task listens on.
    pub number: i64,
    /// The port on the node, if it is static.
    pub on_host: Option<i64>,
    /// The index of the task that declares it.
    pub task: usize,
    /// Whether only that task knows it by its label, as in the old form under `resources`.
    is_private: bool,
}

pub struct Ports(pub Vec<Port>);

impl Ports {
    pub fn of(group: &Group, output: &mut Output) -> Self {
        let mut declared = Vec::new();
        for network in group.stanza.blocks("network") {
            read_network(network, output);
            declared.extend(network.blocks("port").into_iter().map(|port| (port, None)));
        }
        let configs = Vec::from_iter(group.tasks.iter().map(|(task, _)| task.block("config")));
        for (index, (task, _)) in group.tasks.iter().enumerate() {
            for network in task.block("resources").into_iter().flat_map(|resources| resources.blocks("network")) {
                read_network(network, output);
                declared.extend(network.blocks("port").into_iter().map(|port| (port, Some(index))));
            }
        }
        let mapped = Vec::from_iter(configs.iter().map(|config| config.map(mapped_ports).unwrap_or_default()));
        // A job as JSON keeps the order only among the dynamic ports, and among the static ones.
        declared.sort_by_key(|(port, _)| port.positive("static").is_some());
        let chosen = declared.iter().flat_map(|(port, _)| [port.positive("static"), port.positive("to")]);
        let chosen = BTreeSet::from_iter(chosen.flatten());
        let mut free = (FIRST_DYNAMIC..).filter(|number| !chosen.contains(number));
        let mut ports = Ports(Vec::new());
        for (stanza, private_to) in declared {
            let mapping =
                |task: usize| mapped[task].iter().find(|(label, _)| *label == stanza.label).map(|(_, to)| *to);
            let user = (0..mapped.len()).find(|task| mapping(*task).is_some());
            let task = private_to.or(user).unwrap_or(group.main_task());
            let (on_host, to) = (stanza.positive("static"), stanza.positive("to").or(mapping(task).flatten()));
            let to = to.filter(|_| output.pod["hostNetwork"] != true);
            let number = to.or(on_host).or_else(|| free.next()).unwrap_or_default();
            let name = unique(dns_label(&stanza.label, 13), |name| ports.0.iter().any(|port| port.name == name));
            let port =
                Port { label: stanza.label.clone(), name, number, on_host, task, is_private: private_to.is_some() };
            ports.check(&port, stanza, output);
            ports.0.push(port);
        }
        ports
    }

    fn check(&self, port: &Port, stanza: &Stanza, output: &mut Output) {
        if let Some(other) = self.0.iter().find(|other| other.number == port.number && other.task != port.task) {
            let message =
                format!("is {}, as {} is, and a pod's tasks share an address; move one", port.number, other.label);
            output.notes.todo(stanza, "", message);
        }
        if port.on_host.is_some() {
            let message = "is a hostPort, for TCP only; remove that if a Service will do, or add an entry for UDP";
            output.notes.note(stanza, "static", message);
        } else if output.pod["hostNetwork"] == true {
            let message =
                format!("is now always {} on the node's network; choose a port that is free there", port.number);
            output.notes.todo(stanza, "", message);
        }
    }

    /// The ports that a task knows.
    pub fn seen_by(&self, task: Option<usize>) -> impl Iterator<Item = &Port> {
        self.0.iter().filter(move |port| !port.is_private || task.is_none_or(|task| task == port.task))
    }

    pub fn find(&self, label: &str, task: Option<usize>) -> Option<&Port> {
        self.seen_by(task).find(|port| port.label == label)
    }

    /// A task's `ports`.
    pub fn declared_by(&self, task: usize) -> Vec<Value> {
        let declare = |port: &Port| {
            let mut entry = json!({"name": port.name, "containerPort": port.number});
            set(&mut entry, "hostPort", port.on_host);
            entry
        };
        self.0.iter().filter(|port| port.task == task).map(declare).collect()
    }
}

/// The labels that a driver's config names, each with any port that it maps it to.
fn mapped_ports(config: &Stanza) -> Vec<(String, Option<i64>)> {
    let mapped = config.entries("port_map").into_iter().map(|entry| (entry.name.clone(), entry.number()));
    mapped.chain(config.texts("ports").into_iter().map(|label| (label, None))).collect()
}

fn read_network(network: &Stanza, output: &mut Output) {
    if network.text("mode").is_some_and(|mode| !["host", "bridge"].contains(&&*mode)) {
        output.notes.todo(
            network,
            "mode",
            "is left out, as a pod is on the cluster's network; see NetworkPolicy or Multus",
        );
    }
    if let Some(dns) = network.block("dns") {
        resolver(dns, ["servers", "searches", "options"], output);
    }
}

/// Carries over a resolver's settings, which are the attributes of these names.
pub fn resolver(stanza: &Stanza, [servers, searches, options]: [&str; 3], output: &mut Output) {
    let mut config = output.pod["dnsConfig"].clone();
    let (addresses, others): (Vec<_>, Vec<_>) =
        stanza.texts(servers).into_iter().partition(|server| server.parse::<std::net::IpAddr>().is_ok());
    if !others.is_empty() || addresses.len() > 3 {
        output.notes.todo(
            stanza,
            servers,
            "is left out, as a pod takes up to three fixed addresses; see pod.dnsConfig",
        );
    } else if !addresses.is_empty() {
        output.notes.note(
            stanza,
            servers,
            "takes the place of the cluster's DNS; remove dnsPolicy to find Services by name",
        );
        output.pod["dnsPolicy"] = "None".into();
        config["nameservers"] = addresses.into();
    }
    let option = |option: String| match option.split_once(':') {
        Some((name, value)) => json!({"name": name, "value": value}),
        None => json!({"name": option}),
    };
    set(&mut config, "searches", stanza.texts(searches));
    set(&mut config, "options", Vec::from_iter(stanza.texts(options).into_iter().map(option)));
    set(&mut output.pod, "dnsConfig", config);
}
