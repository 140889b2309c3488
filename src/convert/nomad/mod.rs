//! Converts a Nomad job: each group to a set, an Allocation or a schedule, with the objects that it needs.

mod binds;
mod driver;
mod environment;
mod go_template;
mod group;
mod json;
mod mounts;
mod names;
mod notes;
mod paths;
mod placement;
mod policies;
mod ports;
mod repair;
mod resources;
mod secrets;
mod services;
mod storage;
mod tasks;
mod templates;
mod text;

use serde_json::{Value, json};

use self::environment::Budget;
use self::group::{Group, Output};
pub use self::json::read_json;
use self::names::dns_label;
pub use self::names::settle_names;
use self::notes::Notes;
use self::secrets::Secrets;
use super::document::{Document, Level, Origin, ours, set};
use super::source::Options;
use super::stanza::{Job, Stanza};
use crate::api::cron::{CRON_KIND, NAME_LIMIT};
use crate::api::set::SET_KIND;
use crate::api::{TASK_LIMIT, entries};
use crate::manifest::ParseError;

/// The most Allocations that one batch group becomes.
const COPY_LIMIT: i64 = 32;
const KILL_TIMEOUT_SECONDS: u32 = 5;
/// What says nothing that is not so anyway: each of a job's attributes, and its value as JSON.
const DEFAULTS: [(&str, &str); 4] =
    [("priority", "50"), ("region", "\"global\""), ("node_pool", "\"default\""), ("datacenters", "[\"*\"]")];
const ONLY_WHAT_IS_NAMED: &str = "a task gets its NOMAD_PORT_ and NOMAD_META_ variables, and whichever others and whichever \
                                  of /alloc, /local and /secrets the job names; if its image uses more, name them in env";

/// What all the groups of a job share.
struct Shared<'a> {
    job: &'a Stanza,
    file: &'a str,
    options: &'a Options,
    is_service: bool,
    /// A schedule's spec, but for its template.
    schedule: Option<Value>,
    secrets: Secrets,
    budget: Budget,
}

pub fn convert(
    Job { mut stanza, todo, variables }: Job,
    file: &str,
    options: &Options,
) -> Result<Vec<Document>, Vec<ParseError>> {
    // A task directly in the job is a group of its own.
    for task in stanza.blocks.iter_mut().filter(|block| block.kind == "task") {
        let group = Stanza::new("group", &task.label, task.line);
        let inner = std::mem::replace(task, group);
        task.blocks.push(inner);
    }
    let (job, mut notes) = (&stanza, Notes::new(file));
    todo.into_iter().for_each(|(line, message)| notes.add(Level::Todo, line, String::new(), message));
    let is_service = read_type(job, &mut notes)?;
    let schedule = if is_service { None } else { policies::schedule(job, &mut notes) };
    let shared =
        Shared { job, file, options, is_service, schedule, secrets: Secrets::among(&variables), budget: Budget::new() };

    let mut documents = Vec::new();
    let groups = job.blocks("group");
    if groups.is_empty() {
        return Err(vec![ParseError(job.line, "job: has no group; add one".into())]);
    }
    for group in &groups {
        let name = if groups.len() == 1 { job.label.clone() } else { format!("{}-{}", job.label, group.label) };
        documents.extend(convert_copies(&shared, group, dns_label(&name, NAME_LIMIT - 3)));
        if !shared.budget.spend(0) {
            return Err(vec![ParseError(group.line, Budget::SPENT.into())]);
        }
    }
    let is_default = |name: &str, value: &Value| DEFAULTS.contains(&(name, &*value.to_string()));
    job.attributes.iter().filter(|it| is_default(&it.name, &it.value)).for_each(|it| job.skip(&[&it.name]));
    job.skip(&["id", "name", "namespace"]);
    notes.note(job, "", ONLY_WHAT_IS_NAMED);
    notes.account_for(job);
    documents[0].notes.splice(..0, notes.list);
    documents.iter_mut().for_each(|document| document.notes.sort_by_key(|note| note.about.line));
    Some(job.errors()).filter(|errors| !errors.is_empty()).map_or(Ok(documents), Err)
}

/// Whether the job's tasks are meant to run for ever.
fn read_type(job: &Stanza, notes: &mut Notes) -> Result<bool, Vec<ParseError>> {
    let kind = job.text("type").unwrap_or("service".into());
    match &*kind {
        "service" | "batch" => {}
        "system" => notes.todo(job, "type", "gives one replica, and not one on each node; for that, write a DaemonSet"),
        "sysbatch" => {
            notes.todo(job, "type", "runs on one node, and not on each; for that, use a DaemonSet's init container")
        }
        _ => {
            return Err(vec![ParseError(
                job.line_of("type"),
                "job.type: must be service, batch, system or sysbatch".into(),
            )]);
        }
    }
    Ok(!kind.ends_with("batch"))
}

/// Converts a group: once if it is a service, and otherwise once for each of its count.
fn convert_copies(shared: &Shared, stanza: &Stanza, label: String) -> Vec<Document> {
    let mut notes = Notes::new(shared.file);
    let tasks = group::named_tasks(stanza);
    if !(1..=TASK_LIMIT).contains(&tasks.len()) {
        stanza.skip_all();
        notes.todo(stanza, "", format!("is left out, as an Allocation has 1 to {TASK_LIMIT} tasks"));
        return vec![Document { notes: notes.list, ..Document::default() }];
    }
    let least = || stanza.blocks.iter().find(|block| block.kind == "scaling")?.number("min");
    let count = stanza.number("count").or_else(least).unwrap_or(1);
    let copies = if shared.is_service || count > COPY_LIMIT { 1 } else { count.max(1) as u32 };
    if !shared.is_service && count > COPY_LIMIT {
        notes.todo(
            stanza,
            "count",
            format!("is over {COPY_LIMIT}, and gives one Allocation; for so many, use an Indexed Job"),
        );
    }
    let mut documents = Vec::new();
    for index in (0..copies).take_while(|index| *index == 0 || shared.budget.spend(0)) {
        let group = Group {
            job: shared.job,
            stanza,
            tasks: tasks.clone(),
            name: if copies == 1 { label.clone() } else { format!("{label}-{index}") },
            label: label.clone(),
            namespace: shared.job.text("namespace").filter(|name| name != "default").map(|name| dns_label(&name, 63)),
            index: (!shared.is_service).then_some(index),
            root: if shared.is_service || shared.schedule.is_some() { "spec.template.spec" } else { "spec" },
            image: shared.options.image.as_deref(),
        };
        let pod = json!({"labels": group.selector(), "terminationGracePeriodSeconds": KILL_TIMEOUT_SECONDS});
        let notes = std::mem::replace(&mut notes, Notes::new(shared.file));
        let mut output = Output { pod, claim_templates: Vec::new(), others: Vec::new(), notes };
        let workload = workload(shared, &group, count, &mut output);
        output.notes.account_for(stanza);
        let object = repair::make_valid(workload, &group, &mut output.notes);
        let origin = Origin::Job { file: shared.file.into(), line: stanza.line };
        documents.push(Document { object, notes: output.notes.list, origin, ..Document::default() });
        documents.extend(output.others);
    }
    documents
}

fn workload(shared: &Shared, group: &Group, count: i64, output: &mut Output) -> Value {
    placement::place(group, output);
    let mut spec = json!({"tasks": tasks::convert(group, &shared.secrets, &shared.budget, output)});
    set(&mut spec, "restart", policies::restart(group.stanza));
    set(&mut spec, "reschedule", policies::reschedule(group, &mut output.notes));
    set(&mut spec, "disconnect", policies::disconnect(group.stanza, &mut output.notes));
    // Nomad reserves the most that a group's stages need, and not their sum.
    let ends_apart =
        |task: &Value| task["hook"] == "Poststop" || (task["hook"] == "Prestart" && task["sidecar"] != true);
    let has_stages = entries(&spec["tasks"]).any(ends_apart);
    set(&mut spec, "reserve", has_stages.then_some("Peak"));
    let is_stopped = shared.job.is_on("stop") || count == 0;

    let (kind, mut outer) = if group.is_service() {
        output.notes.place = "spec.update".into();
        let mut outer = json!({"replicas": if is_stopped { 0 } else { count }});
        set(&mut outer, "update", policies::update(group, &mut spec, output));
        set(&mut outer, "volumeClaimTemplates", &output.claim_templates);
        policies::migrate(group, output);
        (SET_KIND, outer)
    } else if let Some(mut outer) = shared.schedule.clone() {
        set(&mut outer, "suspend", is_stopped.then_some(true));
        (CRON_KIND, outer)
    } else {
        spec["type"] = "Batch".into();
        set(&mut spec, "stop", is_stopped.then_some(true));
        ("Allocation", Value::Null)
    };
    if !group.is_service() {
        // Nomad rolls out and drains only services.
        [shared.job, group.stanza].iter().for_each(|stanza| stanza.skip(&["update", "migrate"]));
    }
    output.notes.place.clear();
    spec["pod"] = output.pod.take();
    if outer.is_null() {
        outer = spec;
    } else {
        outer["template"] = json!({"spec": spec});
    }
    ours(kind, group.metadata(&group.name), outer)
}
