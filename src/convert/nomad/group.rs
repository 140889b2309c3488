//! One task group while it is converted: what its parts read, and what they add to.

use serde_json::{Value, json};

use super::names::{dns_label, unique};
use super::notes::Notes;
use crate::api::{SUPERVISOR_CONTAINER, entries, list};
use crate::convert::document::{Document, Origin, set};
use crate::convert::stanza::Stanza;

/// The label by which a group's Services and rules select its pods.
pub const NAME_LABEL: &str = "app.kubernetes.io/name";

/// What is known of a group before it is converted.
pub struct Group<'a> {
    pub job: &'a Stanza,
    pub stanza: &'a Stanza,
    /// Each task, and its name here.
    pub tasks: Vec<(&'a Stanza, String)>,
    /// The workload's name.
    pub name: String,
    /// The value of [`NAME_LABEL`], which the copies of a batch group share.
    pub label: String,
    pub namespace: Option<String>,
    /// Which copy of a batch group this is. None for a service, whose replicas learn their index as they start.
    pub index: Option<u32>,
    /// The path of the Allocation's spec in the workload.
    pub root: &'static str,
    /// The image for tasks whose driver has none.
    pub image: Option<&'a str>,
}

/// What a group's parts add to.
pub struct Output<'a> {
    pub pod: Value,
    pub claim_templates: Vec<Value>,
    /// The objects beside the workload.
    pub others: Vec<Document>,
    pub notes: Notes<'a>,
}

impl<'a> Group<'a> {
    pub fn is_service(&self) -> bool {
        self.index.is_none()
    }

    pub fn metadata(&self, name: &str) -> Value {
        let mut metadata = json!({"name": name});
        set(&mut metadata, "namespace", &self.namespace);
        metadata
    }

    pub fn selector(&self) -> Value {
        json!({NAME_LABEL: self.label})
    }

    /// The blocks of a kind in the job and in the group. The group's override the job's, and come first.
    pub fn inherited(&self, kind: &str) -> Settings<'a> {
        Settings([self.stanza, self.job].into_iter().filter_map(|stanza| stanza.block(kind)).collect())
    }

    /// The blocks of a kind in the job, in the group and in its tasks.
    pub fn all(&self, kind: &str) -> Vec<&'a Stanza> {
        let tasks = self.tasks.iter().map(|(task, _)| *task);
        [self.job, self.stanza].into_iter().chain(tasks).flat_map(|stanza| stanza.blocks(kind)).collect()
    }

    /// The index of the first main task.
    pub fn main_task(&self) -> usize {
        self.tasks.iter().position(|(task, _)| hook(task).is_none()).unwrap_or(0)
    }

    pub fn task_path(&self, index: usize) -> String {
        format!("{}.tasks[{index}]", self.root)
    }
}

pub fn named_tasks(group: &Stanza) -> Vec<(&Stanza, String)> {
    let mut tasks: Vec<(_, String)> = Vec::new();
    for task in group.blocks("task") {
        let is_taken = |name: &str| name == SUPERVISOR_CONTAINER || tasks.iter().any(|(_, taken)| taken == name);
        let name = unique(dns_label(&task.label, 40), is_taken);
        tasks.push((task, name));
    }
    tasks
}

pub fn hook(task: &Stanza) -> Option<String> {
    task.block("lifecycle")?.text("hook")
}

/// Blocks of one kind, of which each overrides those after it, attribute by attribute.
pub struct Settings<'a>(pub Vec<&'a Stanza>);

impl<'a> Settings<'a> {
    /// Reads the attribute of every block, so that none that is overridden counts as left out.
    pub fn get<T>(&self, name: &str, read: fn(&Stanza, &str) -> Option<T>) -> Option<T> {
        self.find(name, read).map(|(_, value)| value)
    }

    /// As [`get`](Self::get), with the block that has the value.
    pub fn find<T>(&self, name: &str, read: fn(&Stanza, &str) -> Option<T>) -> Option<(&'a Stanza, T)> {
        Vec::from_iter(self.0.iter().filter_map(|block| Some((*block, read(block, name)?)))).into_iter().next()
    }
}

impl Output<'_> {
    /// Adds an object that `stanza` calls for.
    pub fn add(&mut self, stanza: &Stanza, object: Value) {
        let origin = Origin::Job { file: self.notes.file.into(), line: stanza.line };
        self.others.push(Document { object, origin, ..Document::default() });
    }

    /// Adds a volume to the pod unless it has one like it, and returns its name.
    pub fn volume(&mut self, name: &str, mut source: Value) -> String {
        let name = dns_label(name, 56).replace(&format!("{SUPERVISOR_CONTAINER}-"), SUPERVISOR_CONTAINER);
        let volumes = &self.pod["volumes"];
        let is_other = |name: &str| {
            let differs = |volume: &Value| source.as_object().into_iter().flatten().any(|(key, it)| volume[key] != *it);
            entries(volumes).any(|volume| volume["name"] == name && differs(volume))
                || self.claim_templates.iter().any(|claim| claim["metadata"]["name"] == name)
        };
        let name = unique(name, is_other);
        if !entries(volumes).any(|volume| volume["name"] == name) {
            source["name"] = name.as_str().into();
            list(&mut self.pod["volumes"]).push(source);
        }
        name
    }
}
