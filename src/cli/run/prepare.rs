//! From a file to the processes to run, and to what will be missing without a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::args::Args;
use super::environment::{Found, Sources};
use crate::api::cron::{Occasion, SCHEDULED_AT_VARIABLE, run_name};
use crate::api::set::{SET_VARIABLES, replica_name};
use crate::api::{Problem, ValidatedSpec, ValidatedTask};
use crate::base::clock;
use crate::cli::validate::target_of;
use crate::manifest::{self, Contents, Diagnostic, Kind, Manifest, Variables};
use crate::podspec;
use crate::protocol::Plan;

/// The replica of a set that runs.
const INDEX: u32 = 0;
/// The fields that `cadenza run` acts on. Any other field that a manifest sets is named as ignored.
const HONOURED: [&str; 4] = ["type", "stop", "restart", "tasks"];
const HONOURED_IN_TASK: [&str; 22] = [
    "name",
    "command",
    "args",
    "env",
    "envFrom",
    "workingDir",
    "ports",
    "hook",
    "sidecar",
    "leader",
    "after",
    "timeout",
    "killSignal",
    "killTimeout",
    "shutdownDelay",
    "restart",
    "checks",
    "startupProbe",
    "readinessProbe",
    "livenessProbe",
    "lifecycle",
    "onChange",
];

/// An Allocation, the first replica of a set, or one run of a schedule, as it runs on this machine.
pub struct LocalPod {
    pub name: String,
    pub plan: Plan,
    /// The processes, in the order in which they can start.
    pub processes: Vec<Process>,
    pub is_stopped: bool,
    pub warnings: Vec<Diagnostic>,
}

pub struct Process {
    pub task: String,
    pub command: Vec<String>,
    /// The variables to set on top of our own environment.
    pub env: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

pub fn local_pod(args: &Args) -> Result<LocalPod, Vec<Diagnostic>> {
    let Contents { manifests, data, errors } = manifest::read(&args.files);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut manifest = choose(manifests, args.name.as_deref()).map_err(|diagnostic| vec![diagnostic])?;
    let written = manifest.spec_mut().cloned().unwrap_or_default();
    // Only a cluster needs an image.
    let tasks = manifest.spec_mut().and_then(|spec| spec.get_mut("tasks")?.as_array_mut());
    for task in tasks.into_iter().flatten().filter(|task| task.is_object()) {
        if task["image"].is_null() {
            task["image"] = json!("none");
        }
    }
    let spec = manifest.check()?;
    let problems = unsupported_fields(&spec, args);
    if !problems.is_empty() {
        return Err(problems.iter().map(|problem| manifest.locate_in_spec(problem)).collect());
    }

    let mut plan = Plan { disconnect: None, restarts_shims: false, ..podspec::plan(&spec) };
    plan.tasks.iter_mut().for_each(|task| (task.has_wait_for, task.is_held) = (false, false));
    let uid =
        std::fs::read_to_string("/proc/sys/kernel/random/uuid").unwrap_or_else(|_| std::process::id().to_string());
    let (name, variables) = identity(&manifest);
    let (sources, mut unanswered) = (Sources { allocation: &manifest, objects: &data }, Vec::new());
    let process = |task: &ValidatedTask| {
        let index = spec.tasks.iter().take_while(|other| other.plan.name != task.plan.name).count();
        let mut found = sources.find(&task.container, &format!("spec.tasks[{index}]")).map_err(|error| vec![error])?;
        unanswered.append(&mut found.unanswered);
        found.variables.extend(variables.clone());
        process(index, task, found, &name, uid.trim()).map_err(|problem| vec![manifest.locate_in_spec(&problem)])
    };
    let processes = podspec::start_order(&spec).into_iter().flatten().map(process).collect::<Result<_, _>>()?;
    let mut warnings = manifest.warnings(&spec);
    warnings.extend(ignored_fields(&written, unanswered).iter().map(|problem| manifest.locate_in_spec(problem)));
    if manifest.has_template() {
        warnings
            .extend(ignored_fields_of_owner(&manifest.object["spec"]).iter().map(|problem| manifest.locate(problem)));
    }
    warnings.sort_by_key(|diagnostic| diagnostic.line);
    Ok(LocalPod { name, plan, processes, is_stopped: spec.stop, warnings })
}

/// The name of the Allocation that runs, and the variables that its owner gives every task.
fn identity(manifest: &Manifest) -> (String, Vec<(String, String)>) {
    let name = manifest.name();
    match manifest.kind {
        Kind::AllocationSet => {
            let variables = SET_VARIABLES.map(String::from).into_iter().zip([name.into(), INDEX.to_string()]);
            (replica_name(name, INDEX), variables.collect())
        }
        Kind::CronAllocation => {
            let now = Occasion { scheduled_at: clock::now().wall.whole_seconds(), trigger: String::new() };
            (run_name(name, "", &now), vec![(SCHEDULED_AT_VARIABLE.into(), now.scheduled_at.to_string())])
        }
        _ => (name.into(), Vec::new()),
    }
}

fn choose(mut manifests: Vec<Manifest>, name: Option<&str>) -> Result<Manifest, Diagnostic> {
    let names: Vec<_> = manifests.iter().map(|manifest| target_of(manifest).to_string()).collect();
    let wanted = name.unwrap_or(&names[0]);
    // As with kubectl apply, the last of two with one name counts. A set needs its kind only beside such an Allocation.
    let chosen = names.iter().rposition(|name| name == wanted);
    let chosen = chosen.or_else(|| manifests.iter().rposition(|manifest| manifest.name() == wanted));
    let message = match chosen {
        Some(index) if name.is_some() || names.iter().all(|other| other == wanted) => {
            return Ok(manifests.swap_remove(index));
        }
        Some(_) => format!("has several Allocations; choose one with --name: {}", names.join(", ")),
        None => format!("has no Allocation called {wanted}; choose one with --name: {}", names.join(", ")),
    };
    Err(Diagnostic { line: None, ..manifests[0].locate(&Problem { field: String::new(), message }) })
}

/// The problems with fields that a cluster would take, but that cannot run here.
fn unsupported_fields(spec: &ValidatedSpec, args: &Args) -> Vec<Problem> {
    const GATES: &str =
        "gates watch objects in a cluster, and cadenza run has none; use --skip-gates to run without them";
    let mut problems = Vec::new();
    let mut refuse = |field: String, message: &str| problems.push(Problem { field, message: message.into() });
    if !args.skip_gates && !spec.gates.is_empty() {
        refuse("spec.waitFor".into(), GATES);
    }
    for (index, task) in spec.tasks.iter().enumerate() {
        let field = |name| format!("spec.tasks[{index}].{name}");
        if !args.skip_gates && !task.gates.is_empty() {
            refuse(field("waitFor"), GATES);
        }
        if task.container.command.as_ref().is_none_or(Vec::is_empty) {
            refuse(field("command"), "is required, since cadenza run starts no image; name a program on this machine");
        }
        if folder(task).is_some_and(|folder| !folder.is_dir()) {
            refuse(field("workingDir"), "is not a folder on this machine; create it, or remove workingDir");
        }
    }
    problems
}

fn folder(task: &ValidatedTask) -> Option<PathBuf> {
    task.container.working_dir.as_ref().filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

fn process(index: usize, task: &ValidatedTask, found: Found, allocation: &str, uid: &str) -> Result<Process, Problem> {
    let container = &task.container;
    let ours = podspec::environment(allocation, uid, 1, &container.name);
    let given = ours.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(found.variables).collect();
    let from_our_own = |entry: usize| std::env::var(&container.env.as_ref()?[entry].name).ok();
    let outside = &|entry| found.entries.get(&entry).cloned().unwrap_or_else(|| from_our_own(entry));
    let (env, command) = Variables { given, outside }.expand(index, container)?;
    Ok(Process { task: container.name.clone(), command, env, folder: folder(task) })
}

/// One warning for each kind of field, at its first use. `unanswered` has the sources of variables that were not found.
fn ignored_fields(spec: &Value, unanswered: Vec<String>) -> Vec<Problem> {
    let mut uses: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut note = |owner: &str, key: String| uses.entry(key.clone()).or_default().push(format!("{owner}.{key}"));
    other_keys(spec, &HONOURED).into_iter().filter(|key| key != "pod").for_each(|key| note("spec", key));
    other_keys(&spec["pod"], &["terminationGracePeriodSeconds"]).into_iter().for_each(|key| note("spec.pod", key));
    for (index, task) in spec["tasks"].as_array().into_iter().flatten().enumerate() {
        let path = format!("spec.tasks[{index}]");
        other_keys(task, &HONOURED_IN_TASK).into_iter().for_each(|key| note(&path, key));
        let ports = task["ports"].as_array().into_iter().flatten().enumerate();
        for (index, _) in ports.filter(|(_, port)| !port["hostPort"].is_null()) {
            note(&format!("{path}.ports[{index}]"), "hostPort".into());
        }
    }
    for field in unanswered {
        uses.entry(if field.ends_with(']') { "envFrom" } else { "valueFrom" }.into()).or_default().push(field);
    }
    let warning = |(key, fields): (String, Vec<String>)| {
        let others = if fields.len() > 1 { format!(", here and in {} more", fields.len() - 1) } else { String::new() };
        let message = format!("is ignored{others}: {}", consequence(&key));
        Problem { field: fields[0].clone(), message }
    };
    uses.into_iter().map(warning).collect()
}

/// One warning for each field of a set's or a schedule's spec but its template and its times, which every schedule has.
fn ignored_fields_of_owner(spec: &Value) -> Vec<Problem> {
    let warning =
        |key: String| Problem { field: format!("spec.{key}"), message: format!("is ignored: {}", consequence(&key)) };
    other_keys(spec, &["template", "schedule", "timeZone"]).into_iter().map(warning).collect()
}

/// The fields that `object` sets, besides those that are `honoured`.
fn other_keys(object: &Value, honoured: &[&str]) -> Vec<String> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(key, value)| !value.is_null() && !honoured.contains(&key.as_str()))
        .map(|(key, _)| key.clone())
        .collect()
}

fn consequence(key: &str) -> &'static str {
    match key {
        "image" => "commands run on this machine",
        "volumes" | "volumeMounts" | "volumeClaimTemplates" => "tasks see this machine's files",
        "valueFrom" | "envFrom" => {
            "what it names is not in the files, so such variables come from your own environment"
        }
        "securityContext" => "tasks run as you, with all your rights",
        "reschedule" => "cadenza run never reschedules",
        "replicas" | "startOrder" => "cadenza run runs one replica",
        "update" => "nothing rolls out, and any runOnce task runs as an ordinary prestart",
        "concurrencyPolicy" | "startingDeadline" | "suspend" | "history" => "cadenza run runs the template once, now",
        "waitFor" => "every gate counts as open",
        _ => "it needs a cluster",
    }
}
