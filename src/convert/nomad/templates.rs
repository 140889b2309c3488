//! A task's `template` blocks: files, or variables, from ConfigMaps and Secrets that are named by their content.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::environment::Environment;
use super::go_template::{Assignment, assignments, render};
use super::group::{Group, Output};
use super::paths::in_task_folder;
use super::secrets::Secrets;
use super::text::{Part, Text};
use crate::base::Millis;
use crate::convert::stanza::Stanza;
use crate::podspec::short_digest;

pub const DEFAULT_MODE: i64 = 0o644;
const DEFAULT_SPLAY: Millis = Millis::seconds(5);
/// The most that a ConfigMap may hold.
const DATA_LIMIT: usize = 1024 * 1024;
const INSTEAD: &str = "use a Service's name for discovery, and a Secret from the Vault or External Secrets operator";

/// A template that becomes a file.
#[derive(Clone)]
pub struct File<'a> {
    pub stanza: &'a Stanza,
    /// Its place in the task's folder, such as `/local/app.conf`.
    pub path: PathBuf,
    pub text: String,
    pub mode: i64,
    pub is_secret: bool,
    /// An entry of `onChange`, but for its path.
    pub on_change: Option<Value>,
    /// Whether it is a file of variables, which few tasks also read.
    pub is_optional: bool,
}

#[derive(Default)]
pub struct Templates<'a> {
    pub files: Vec<File<'a>>,
    pub env_from: Vec<Value>,
}

/// Reads a task's templates, and adds their variables to its environment.
pub fn read<'a>(
    group: &Group<'a>,
    task: usize,
    secrets: &Secrets,
    environment: &mut Environment,
    output: &mut Output,
) -> Templates<'a> {
    let (mut templates, mut set_later) = (Templates::default(), Vec::new());
    for stanza in group.tasks[task].0.blocks("template") {
        let (on_change, is_env) = (on_change(stanza), stanza.is_on("env"));
        let mode = stanza.attribute("perms").and_then(|perms| {
            perms.read("a mode such as \"0644\"", |it| i64::from_str_radix(it.to_string().trim_matches('"'), 8).ok())
        });
        let path = in_task_folder(&environment.fixed(stanza, "destination", &mut output.notes).unwrap_or_default());
        let delimiter = |name, default: &str| stanza.text(name).unwrap_or(default.into());
        let (left, right) = (delimiter("left_delimiter", "{{"), delimiter("right_delimiter", "}}"));
        let data = stanza.text("data").unwrap_or_default();
        if stanza.text("source").is_some() || path.parent().is_none() {
            let message = "is left out, as it needs data and a destination; for a source, use data = file(\"PATH\")";
            output.notes.todo(stanza, "source", message);
            continue;
        }
        let rendered = render(&data, [&left, &right], &mut |name| environment.lookup(name));
        let fixed = rendered.fixed();
        let is_secret = path.starts_with("/secrets") || secrets.are_in(fixed.as_ref().unwrap_or(&data));
        if is_env {
            set_later.push((stanza, rendered, path.starts_with("/secrets")));
        } else if fixed.is_none() {
            let why = if rendered.0.contains(&Part::Unknown) { INSTEAD } else { "have the task fill in its variables" };
            output.notes.todo(stanza, "", format!("is copied as it is, since nothing renders it here; {why}"));
        }
        if !is_env || fixed.is_some() {
            let (text, mode) = (fixed.unwrap_or(data), mode.map_or(DEFAULT_MODE, |mode| mode & 0o777));
            templates.files.push(File { stanza, path, text, mode, is_secret, on_change, is_optional: is_env });
        }
    }
    // A template does not see the variables that another sets.
    for (stanza, rendered, is_in_secrets) in set_later {
        let data = variables(stanza, rendered, environment, output);
        if !data.is_empty() {
            let is_secret =
                is_in_secrets || data.iter().any(|(name, value)| secrets.are_in(&format!("{name}={value}")));
            let name = store(group, &format!("{}-env", group.tasks[task].1), data, is_secret, stanza, output);
            templates.env_from.push(json!({if is_secret { "secretRef" } else { "configMapRef" }: {"name": name}}));
        }
    }
    templates
}

fn on_change(template: &Stanza) -> Option<Value> {
    let (signal, splay) = (template.text("change_signal"), template.duration("splay").unwrap_or(DEFAULT_SPLAY));
    match template.text("change_mode").as_deref() {
        Some("signal") => Some(json!({"signal": signal?.to_uppercase(), "splay": splay.to_string()})),
        None | Some("restart") => Some(json!({"restart": true, "splay": splay.to_string()})),
        Some(_) => None,
    }
}

/// Sets a template's variables, and returns those whose values are fixed. They override the task's `env`.
fn variables(
    stanza: &Stanza,
    text: Text,
    environment: &mut Environment,
    output: &mut Output,
) -> BTreeMap<String, String> {
    let (mut fixed, mut unknown, mut is_whole) = (BTreeMap::new(), BTreeSet::new(), true);
    for assignment in assignments(text) {
        match assignment {
            Assignment::Known(name, value) if let Some(value) = value.fixed() => {
                environment.own.remove(&name);
                environment.elsewhere.insert(name.clone());
                fixed.insert(name, value);
            }
            Assignment::Known(name, value) => drop(environment.own.insert(name, value)),
            Assignment::Unknown(name) => {
                is_whole = false;
                unknown.extend(name);
            }
        }
    }
    if !is_whole {
        let names = Vec::from_iter(unknown.iter().map(String::as_str)).join(", ");
        let what = if names.is_empty() { "has lines that set nothing".into() } else { format!("does not set {names}") };
        output.notes.todo(stanza, "", format!("{what}, since nothing renders it here; {INSTEAD}"));
    }
    environment.elsewhere.extend(unknown.into_iter().filter(|name| !environment.own.contains_key(name)));
    fixed
}

/// Adds a ConfigMap or a Secret, and returns its name. New content gives a new name, and so a rollout.
pub fn store(
    group: &Group,
    purpose: &str,
    data: BTreeMap<String, String>,
    is_secret: bool,
    template: &Stanza,
    output: &mut Output,
) -> String {
    if data.values().map(String::len).sum::<usize>() > DATA_LIMIT {
        output.notes.todo(template, "data", "is more than the 1 MiB that a ConfigMap holds; build it into the image");
    }
    let name = format!("{}-{purpose}-{}", group.label, short_digest(json!(data).to_string().as_bytes(), 8));
    let (kind, field) = if is_secret { ("Secret", "stringData") } else { ("ConfigMap", "data") };
    if is_secret {
        let message =
            format!("may hold a secret, so it is in the Secret {name}, as plain text; do not commit that as it is");
        output.notes.note(template, "", message);
    }
    output.add(template, json!({"apiVersion": "v1", "kind": kind, "metadata": group.metadata(&name), field: data}));
    name
}

impl File<'_> {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }
}
