//! A group's tasks, from their parts.

use std::path::Path;

use serde_json::{Value, json};

use super::environment::{Budget, Environment};
use super::group::{Group, Output, hook};
use super::mounts::{self, Uses};
use super::ports::Ports;
use super::resources::Amounts;
use super::secrets::Secrets;
use super::storage::Volumes;
use super::templates::{self, File};
use super::{binds, driver, paths, policies, services};
use crate::api::{ON_CHANGE_LIMIT, entries};
use crate::base::{Millis, capitalized};
use crate::convert::document::{LOOK_UP, set};
use crate::convert::stanza::Stanza;

pub fn convert(group: &Group, secrets: &Secrets, budget: &Budget, output: &mut Output) -> Vec<Value> {
    group.tasks.iter().for_each(|(task, _)| driver::join_the_node(task, output));
    let (ports, volumes) = (Ports::of(group, output), Volumes::of(group, output));
    let (mut tasks, mut environments, mut files, mut binds) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, (stanza, name)) in group.tasks.iter().enumerate() {
        output.notes.place = group.task_path(index);
        let amounts = Amounts::of(stanza);
        let mut environment = Environment::new(group, index, &ports, &amounts, budget, &mut output.notes);
        let mut templates = templates::read(group, index, secrets, &mut environment, output);
        let mut task = json!({"name": name, "resources": amounts.for_container(stanza, &mut output.notes)});
        lifecycle(group, stanza, &mut task, output);
        set(&mut task, "ports", ports.declared_by(index));
        set(&mut task, "envFrom", templates.env_from);
        let mut own = driver::read(group, stanza, &environment, &mut task, output);
        own.extend(binds::of_volumes(&volumes, stanza, &environment, &mut output.notes));
        if !driver::has_image(stanza) {
            make_runnable(&mut task, &mut templates.files);
        }
        tasks.push(task);
        environments.push(environment);
        files.push(templates.files);
        binds.push(own);
    }
    let checks = services::read(group, &ports, &environments, output);
    for (index, ((task, binds), checks)) in tasks.iter_mut().zip(binds).zip(checks).enumerate() {
        output.notes.place = group.task_path(index);
        let stanza = group.tasks[index].0;
        set(task, "checks", checks);
        // A file in the shared folder is there for every task.
        let is_seen = |(owner, file): &(usize, &File)| *owner == index || file.path.starts_with("/alloc");
        let all = files.iter().enumerate().flat_map(|(owner, files)| files.iter().map(move |file| (owner, file)));
        let files = Vec::from_iter(all.filter(is_seen).map(|(_, file)| file));
        let mut script = words(task).join(" ");
        script.extend(files.iter().flat_map(|file| ["\n", &file.text]));
        if !budget.spend(script.len() + (binds.len() + 1) * (files.len() + 1) * 64) {
            break;
        }
        set(task, "env", environments[index].entries(stanza, &script, &mut output.notes));
        warn_of_text(stanza, task, &script, secrets, output);
        script
            .extend(entries(&task["env"]).flat_map(|variable| ["\n", variable["value"].as_str().unwrap_or_default()]));
        let uses = Uses { named: paths::named_in(&script), binds, files, sees_all: !driver::has_image(stanza) };
        let (mounts, mut on_change) = mounts::mount(group, index, uses, output);
        if on_change.len() > ON_CHANGE_LIMIT {
            on_change.truncate(ON_CHANGE_LIMIT);
            output.notes.note(stanza, "template", format!("only the first {ON_CHANGE_LIMIT} files are in onChange"));
        }
        set(task, "volumeMounts", mounts);
        set(task, "onChange", on_change);
        output.notes.account_for(stanza);
    }
    if let Some(index) = tasks.iter().position(|task| task["command"].is_null()) {
        output.notes.place = group.task_path(index);
        output.notes.note(group.tasks[index].0, "config", LOOK_UP);
    }
    output.notes.place.clear();
    if let Some(size) = group.stanza.block("ephemeral_disk").and_then(|disk| disk.positive("size")) {
        tasks[group.main_task()]["resources"]["requests"]["ephemeral-storage"] = format!("{size}Mi").into();
    }
    tasks
}

fn lifecycle(group: &Group, stanza: &Stanza, task: &mut Value, output: &mut Output) {
    let (hook, is_leader) = (hook(stanza), stanza.is_on("leader"));
    let is_poststop = hook.as_deref() == Some("poststop");
    let is_sidecar = stanza.block("lifecycle").is_some_and(|lifecycle| lifecycle.is_on("sidecar")) && !is_poststop;
    if is_poststop {
        output.notes.note(stanza, "lifecycle", "a Poststop task fails after 5m; if it needs longer, set its timeout");
    }
    set(task, "hook", hook.as_deref().map(capitalized));
    set(task, "sidecar", is_sidecar.then_some(true));
    set(task, "leader", is_leader.then_some(true));
    set(task, "restart", policies::restart(stanza));
    set(task, "killTimeout", stanza.duration("kill_timeout").map(|timeout| timeout.to_string()));
    let signal = stanza.text("kill_signal").map(|signal| signal.to_uppercase());
    set(task, "killSignal", signal.or((!driver::has_image(stanza)).then(|| "SIGINT".into())));

    // The group's delay comes before the first wave of the stop.
    let has_leader = group.tasks.iter().any(|(task, _)| task.is_on("leader"));
    let is_first = if has_leader { is_leader } else { !is_sidecar && !is_poststop };
    let of_group = group.stanza.duration("shutdown_delay").filter(|_| is_first).unwrap_or_default();
    let delay = of_group + stanza.duration("shutdown_delay").unwrap_or_default();
    set(task, "shutdownDelay", (delay > Millis(0)).then(|| delay.to_string()));
}

/// Does what the exec drivers do for a command that is a template: they find it in `local`, and make it executable.
fn make_runnable(task: &mut Value, files: &mut [File]) {
    let Some(command) = task["command"][0].as_str() else { return };
    let paths = [paths::in_task_folder(command), Path::new("/local").join(command)];
    if let Some(file) = files.iter_mut().find(|file| paths.contains(&file.path)) {
        file.mode |= 0o111;
        task["command"][0] = json!(file.path);
    }
}

/// The words of a task's command and of its checks' commands.
fn words(task: &Value) -> Vec<&str> {
    let of_checks = entries(&task["checks"]).map(|check| &check["exec"]["command"]);
    let lists = [&task["command"], &task["args"]].into_iter().chain(of_checks);
    lists.flat_map(entries).chain([&task["workingDir"]]).filter_map(Value::as_str).collect()
}

/// Points out secrets in the task's own fields, and names that only Consul knows.
fn warn_of_text(stanza: &Stanza, task: &Value, script: &str, secrets: &Secrets, output: &mut Output) {
    let variables = entries(&task["env"]).filter_map(|it| it["name"].as_str().zip(it["value"].as_str()));
    let variables = Vec::from_iter(variables);
    let secret = variables.iter().filter(|(name, value)| secrets.are_in(&format!("{name}={value}")));
    let names = Vec::from_iter(secret.map(|(name, _)| *name)).join(", ");
    if !names.is_empty() {
        output.notes.note(stanza, "env", format!("may have a secret in plain text; if so, take {names} from a Secret"));
    }
    if secrets.are_in(&words(task).join(" ")) {
        output.notes.note(stanza, "config", "may have a secret in its command; if so, take it from a Secret by $(VAR)");
    }
    if variables.iter().map(|(_, value)| *value).chain([script]).any(|text| text.contains(".service.consul")) {
        output.notes.todo(stanza, "", "names a host under service.consul; write the Service's name in its place");
    }
}
