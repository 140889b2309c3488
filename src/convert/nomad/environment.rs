//! A task's variables: those that Nomad would give it, and the filling in of `${NAME}` from them.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::group::Group;
use super::notes::Notes;
use super::ports::Ports;
use super::resources::Amounts;
use super::text::{Part, Text};
use crate::convert::stanza::Stanza;

/// The variables by which a task learns of its pod, each with the field that it reads.
const DOWNWARD: [(&str, &str); 4] = [
    ("K8S_HOST_IP", "status.hostIP"),
    ("K8S_NODE_NAME", "spec.nodeName"),
    ("K8S_POD_IP", "status.podIP"),
    ("K8S_POD_UID", "metadata.uid"),
];
/// How the names begin that Nomad would fill in.
const NOMADS: [&str; 6] = ["NOMAD_", "attr.", "meta.", "node.", "env[", "secret."];
/// How those of Nomad's variables begin that a script may read, and that have no equal.
const WITHOUT_EQUAL: [&str; 5] =
    ["NOMAD_SHORT_ALLOC_ID", "NOMAD_DC", "NOMAD_CPU_CORES", "NOMAD_JOB_PARENT", "NOMAD_UPSTREAM"];

/// The bytes that a job's tasks may still expand to. Each copies the job's meta, and each `${NAME}` a value.
pub struct Budget(Cell<usize>);

impl Budget {
    pub const SPENT: &str = "expands to more than 16 MiB with its tasks' variables filled in; split it";

    pub fn new() -> Self {
        Self(Cell::new(16 * 1024 * 1024))
    }

    /// Returns whether there was that much.
    pub fn spend(&self, bytes: usize) -> bool {
        self.0.update(|left| left.saturating_sub(bytes));
        self.0.get() > 0
    }
}

pub struct Environment<'a> {
    /// What Nomad would set, and the node's attributes.
    provided: BTreeMap<String, Text>,
    /// Those of `provided` that are set whether or not the job names them.
    always: BTreeSet<String>,
    /// What the task's `env` and its templates set.
    pub own: BTreeMap<String, Text>,
    /// What comes through `envFrom`, or is left for the user to provide.
    pub elsewhere: BTreeSet<String>,
    budget: &'a Budget,
}

impl<'a> Environment<'a> {
    pub fn new(
        group: &Group,
        task: usize,
        ports: &Ports,
        amounts: &Amounts,
        budget: &'a Budget,
        notes: &mut Notes,
    ) -> Self {
        let stanza = group.tasks[task].0;
        let (own, elsewhere, always) = Default::default();
        let mut environment = Self { provided: of_the_task(group, stanza, amounts), always, own, elsewhere, budget };
        for port in ports.seen_by(Some(task)) {
            let (number, address) = (port.number.to_string(), Text::variable("K8S_POD_IP"));
            let (host_number, host) = match port.on_host {
                Some(number) => (number.to_string(), Text::variable("K8S_HOST_IP")),
                None => (number.clone(), address.clone()),
            };
            environment.provide(&format!("NOMAD_PORT_{}", port.label), number.as_str().into(), true);
            for (name, value) in [
                ("ALLOC_PORT", Text::from(&number)),
                ("ALLOC_IP", address.clone()),
                ("ALLOC_ADDR", address.clone().then(format!(":{number}"))),
                ("IP", address.clone()),
                ("ADDR", address.then(format!(":{number}"))),
                ("HOST_PORT", Text::from(&host_number)),
                ("HOST_IP", host.clone()),
                ("HOST_ADDR", host.then(format!(":{host_number}"))),
            ] {
                environment.provide(&format!("NOMAD_{name}_{}", port.label), value, false);
            }
        }
        for parent in [group.job, group.stanza, stanza] {
            for entry in parent.entries("meta") {
                let value = environment.fill(&entry.text().unwrap_or_default(), (parent, "meta"), notes);
                environment.provide(&format!("NOMAD_META_{}", entry.name.to_uppercase()), value.clone(), false);
                environment.provide(&format!("NOMAD_META_{}", entry.name), value, true);
            }
        }
        for entry in stanza.entries("env") {
            let value = environment.fill(&entry.text().unwrap_or_default(), (stanza, "env"), notes);
            environment.own.insert(entry.name.clone(), value);
        }
        environment
    }

    fn provide(&mut self, name: &str, value: Text, is_always_set: bool) {
        if self.budget.spend(name.len() + value.weight()) {
            let name = plain(name);
            self.always.extend(is_always_set.then(|| name.clone()));
            self.provided.insert(name, value);
        }
    }

    pub fn lookup(&self, name: &str) -> Option<Text> {
        let name = name.strip_prefix("env[\"").and_then(|name| name.strip_suffix("\"]")).unwrap_or(name);
        if self.elsewhere.contains(name) {
            return Some(Text::variable(name));
        }
        let value = self.own.get(name).or(self.provided.get(&plain(name)))?;
        self.budget.spend(value.weight()).then(|| value.clone())
    }

    /// Fills in each `${NAME}` that is known. `at` is where the text is, for a note on one of Nomad's that is not.
    pub fn fill(&self, mut rest: &str, at: (&Stanza, &str), notes: &mut Notes) -> Text {
        let (mut text, mut unknown) = (Text::from(""), None);
        while let Some((before, after)) = rest.split_once("${") {
            // A driver's config is evaluated a second time, so a `${` can be escaped once more.
            if let Some(before) = before.strip_suffix('$').filter(|_| at.0.kind == "config") {
                (text, rest) = (text.then(before).then("${"), after);
                continue;
            }
            let Some((name, after)) = after.split_once('}') else { break };
            let value = self.lookup(name.trim());
            if value.is_none() && NOMADS.iter().any(|start| name.trim().starts_with(start)) {
                unknown.get_or_insert(name);
            }
            (text, rest) = (text.then(before).then(value.unwrap_or(format!("${{{name}}}").into())), after);
        }
        if let Some(name) = unknown {
            notes.todo(at.0, at.1, format!("${{{name}}} has no equal, and stands as text; write its value"));
        }
        text.then(rest)
    }

    /// Reads an attribute whose value must be known before the task runs.
    pub fn fixed(&self, stanza: &Stanza, name: &str, notes: &mut Notes) -> Option<String> {
        Some(self.fix(&stanza.text(name)?, (stanza, name), notes))
    }

    pub fn fix(&self, text: &str, at: (&Stanza, &str), notes: &mut Notes) -> String {
        self.fill(text, at, notes).fixed().unwrap_or_else(|| {
            notes.todo(at.0, at.1, "depends on the node or the replica, which it cannot here; write one value");
            text.into()
        })
    }

    /// The task's `env`. `script` is all of its other text, in which a shell or a program may name a variable.
    pub fn entries(&self, task: &Stanza, script: &str, notes: &mut Notes) -> Vec<Value> {
        let own = String::from_iter(self.own.values().map(|value| value.for_kubelet() + "\n"));
        let is_apart = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        let mut named = BTreeSet::from_iter([script, &own].into_iter().flat_map(|text| text.split(is_apart)));
        named.extend(self.always.iter().map(String::as_str));
        named.retain(|name| !self.own.contains_key(*name) && !self.elsewhere.contains(*name));

        let is_lacking =
            |name: &&&str| WITHOUT_EQUAL.iter().any(|it| name.starts_with(it)) && !self.provided.contains_key(**name);
        if let Some(name) = named.iter().find(is_lacking) {
            notes.todo(task, "", format!("reads {name}, which has no equal; set it in env"));
        }
        let provided = named.iter().filter(|name| name.starts_with("NOMAD_"));
        let values = Vec::from_iter(provided.filter_map(|name| self.provided.get_key_value(*name)).chain(&self.own));
        let is_used = |name: &str| {
            named.contains(name) || values.iter().any(|(_, value)| value.0.contains(&Part::Variable(name.into())))
        };
        let downward = DOWNWARD.iter().filter(|(name, _)| is_used(name));
        let downward =
            downward.map(|(name, field)| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}}));
        downward.chain(values.iter().map(|(name, value)| json!({"name": name, "value": value.for_kubelet()}))).collect()
    }
}

/// A variable's name as Nomad sets it.
fn plain(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "_")
}

fn of_the_task(group: &Group, task: &Stanza, amounts: &Amounts) -> BTreeMap<String, Text> {
    let job = group.job;
    let name = job.text("name").unwrap_or(job.label.clone());
    let index = group.index.map_or(Text::variable("CADENZA_INDEX"), |index| index.to_string().into());
    // These two count as left out, whether or not a task reads them.
    let region = job.peek("region").and_then(Value::as_str).unwrap_or("global");
    let datacenter =
        job.peek("datacenters").and_then(Value::as_array).filter(|all| all.len() == 1).and_then(|all| all[0].as_str());
    let datacenter = datacenter.filter(|name| !name.contains('*'));
    let known = [
        ("NOMAD_ALLOC_DIR", Text::from("/alloc")),
        ("NOMAD_TASK_DIR", "/local".into()),
        ("NOMAD_SECRETS_DIR", "/secrets".into()),
        ("NOMAD_ALLOC_ID", Text::variable("K8S_POD_UID")),
        ("NOMAD_ALLOC_NAME", Text::from(format!("{name}.{}[", group.stanza.label)).then(index.clone()).then("]")),
        ("NOMAD_ALLOC_INDEX", index),
        ("NOMAD_JOB_ID", job.text("id").unwrap_or(job.label.clone()).into()),
        ("NOMAD_JOB_NAME", name.into()),
        ("NOMAD_GROUP_NAME", Text::from(&group.stanza.label)),
        ("NOMAD_TASK_NAME", Text::from(&task.label)),
        ("NOMAD_NAMESPACE", job.text("namespace").unwrap_or("default".into()).into()),
        ("NOMAD_REGION", region.into()),
        ("NOMAD_CPU_LIMIT", amounts.megahertz.to_string().into()),
        ("NOMAD_MEMORY_LIMIT", amounts.memory.to_string().into()),
        ("NOMAD_MEMORY_MAX_LIMIT", amounts.most_memory.unwrap_or(0).to_string().into()),
        ("node.region", region.into()),
        ("node.unique.name", Text::variable("K8S_NODE_NAME")),
        ("attr.unique.hostname", Text::variable("K8S_NODE_NAME")),
        ("attr.unique.network.ip-address", Text::variable("K8S_HOST_IP")),
        ("attr.kernel.name", "linux".into()),
    ];
    let place = datacenter.into_iter().flat_map(|it| [("NOMAD_DC", Text::from(it)), ("node.datacenter", it.into())]);
    known.into_iter().chain(place).map(|(name, value)| (plain(name), value)).collect()
}
