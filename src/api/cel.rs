//! The rules by which the API server refuses a spec at `kubectl apply`.
//!
//! [`check`](super::check) repeats them all, and adds those that would pass the server's limit on a rule's cost.

use serde_json::{Map, Value, json};

use super::remedy::{self, Never};
use super::schema::{self, LEAST_MILLIS, REFUSED, at};
use super::size::{self, CHECK_BYTE_LIMIT, SPEC_VALUE_LIMIT, VOLUME_LIMIT};
use super::spec::GATE_LIMIT;
use super::{MOUNT_PATH, RESERVED_VARIABLES, SUPERVISOR_CONTAINER, duration};
use crate::base::Millis;

const DNS_LABEL: &str = "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')";
const SIGNAL: &str = "self.matches('(?i)^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|KILL|USR[12]|SEGV|PIPE|ALRM|TERM|\
                      STKFLT|CHLD|CONT|STOP|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS|\
                      RTM(IN|AX)([-+][0-9]+)?|[1-5]?[1-9]|[1-6]0|6[1-4])$')";

/// Adds the rules to the schema of a whole Allocation.
pub fn add_rules(root: &mut Value) {
    // Only on creation: a rule at the root is run again on every write, those of status and finalizers included.
    let short_name = "oldSelf.hasValue() || size(self.metadata.name) <= 63";
    let message = format!("metadata.name {}", remedy::NAME_TOO_LONG);
    push(root, json!({"rule": short_name, "message": message, "optionalOldSelf": true}));

    let spec = at(root, "spec");
    add_pod_rules(at(spec, "pod"));
    add_task_rules(at(spec, "tasks[]"));
    add_check_rules(at(spec, "tasks[].checks[]"));
    add_group_rules(spec);
    add_after_rules(spec);
    add_size_rules(spec);
    for gate in ["waitFor[]", "tasks[].waitFor[]"] {
        add_gate_rules(at(spec, gate));
    }
    let ordered = "!has(self.delay) || !has(self.maxDelay) || duration(self.delay) <= duration(self.maxDelay)";
    require_of(at(spec, "reschedule"), "maxDelay", ordered, remedy::MAX_DELAY);
    schema::visit(spec, &mut replace_keywords);
    for timing in ["disconnect.stopAfter", "disconnect.grace"] {
        explain_bare_numbers(at(spec, timing));
    }
}

/// Lets `stopAfter: 0` past the test of its type, so that the rule can answer with the minimum. The rule then costs too
/// much for a field inside a list.
fn explain_bare_numbers(duration: &mut Value) {
    duration.as_object_mut().expect("a schema").remove("type");
    duration[schema::INT_OR_STRING] = json!(true);
    let rule = &mut duration["x-kubernetes-validations"][0]["rule"];
    *rule = json!(format!("type(self) == string && {}", rule.as_str().expect("a duration has a rule")));
}

fn replace_keywords(field: &mut Map<String, Value>) {
    let rule = if let Some(least) = field.remove(LEAST_MILLIS).and_then(|least| least.as_u64()).map(Millis) {
        let (pattern, longest) = (duration::PATTERN, duration::LONGEST);
        let within = format!("duration(self) >= duration('{least}') && duration(self) <= duration('{longest}')");
        json!({"rule": format!("self.matches('{pattern}') && {within}"), "message": duration::remedy(least)})
    } else if let Some(remedy) = field.remove(REFUSED) {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        match field["type"].as_str() {
            Some("object") => field.insert("x-kubernetes-preserve-unknown-fields".into(), json!(true)),
            Some("array") => field.insert("items".into(), anything),
            _ => None,
        };
        json!({"rule": "false", "message": remedy, "reason": "FieldValueForbidden"})
    } else {
        return;
    };
    field.insert("x-kubernetes-validations".into(), json!([rule]));
}

fn add_pod_rules(pod: &mut Value) {
    for entries in ["labels", "annotations"] {
        require(at(pod, entries), "self.all(key, !key.startsWith('cadenza.dev/'))", remedy::RESERVED_KEY);
    }
    let own_name = format!("!self.name.startsWith('{SUPERVISOR_CONTAINER}-')");
    require_of(at(pod, "volumes[]"), "name", &own_name, remedy::RESERVED_VOLUME);
}

fn add_task_rules(task: &mut Value) {
    require(at(task, "name"), DNS_LABEL, remedy::DNS_LABEL);
    require(at(task, "name"), &format!("self != '{SUPERVISOR_CONTAINER}'"), remedy::RESERVED_TASK);
    require(at(task, "killSignal"), SIGNAL, remedy::SIGNAL);
    require_of(task, "image", "has(self.image) && self.image != ''", remedy::NO_IMAGE);
    require_of(task, "sidecar", "has(self.hook) || !self.?sidecar.orValue(false)", remedy::SIDECAR_WITHOUT_HOOK);
    for (field, remedy) in remedy::POSTSTOP_FIELDS {
        let unset = match at(task, field)["type"].as_str() {
            Some("boolean") => format!("!self.{field}"),
            _ => format!("size(self.{field}) == 0"),
        };
        require_of(task, field, &format!("{} != 'Poststop' || !has(self.{field}) || {unset}", hook("self")), remedy);
    }
    let own_variable = format!("!(self.name in {RESERVED_VARIABLES:?})");
    require_of(at(task, "env[]"), "name", &own_variable, remedy::RESERVED_VARIABLE);
    let own_path = format!("self.mountPath != '{MOUNT_PATH}' && !self.mountPath.startsWith('{MOUNT_PATH}/')");
    require_of(at(task, "volumeMounts[]"), "mountPath", &own_path, remedy::RESERVED_MOUNT);
    key_by_name(at(task, "checks"));
}

fn add_check_rules(check: &mut Value) {
    require(check, &format!("{} == 1", count(&["http", "tcp", "grpc", "exec"])), remedy::ONE_PROBE);
    let may_restart = "self.?mode.orValue('') != 'Readiness' || self.?checkRestart.limit.orValue(0) == 0";
    require_of(check, "checkRestart", may_restart, remedy::READINESS_RESTART);
    for port in ["http.port", "tcp.port", "grpc.port"] {
        at(check, port)["minimum"] = json!(1);
        at(check, port)["maximum"] = json!(u16::MAX);
    }
    let http = at(check, "http");
    require(at(http, "path"), "self.matches('^/[!-~]*$')", remedy::HTTP_PATH);
    require(at(http, "headers[].name"), r"self.matches(r'^[-!#-\x27*+.0-9A-Z^-z|~]+$')", remedy::HEADER_NAME);
    require(at(http, "headers[].value"), r"!self.matches('[\r\n]')", remedy::HEADER_VALUE);
    require_of(http, "tls", "!has(self.tls) || self.?scheme.orValue('') == 'HTTPS'", remedy::TLS_WITHOUT_HTTPS);
}

fn add_gate_rules(gate: &mut Value) {
    require(gate, &format!("{} <= 1", count(&["until", "condition", "jsonPath"])), remedy::ONE_GOAL);
    require(at(gate, "apiVersion"), "self.matches('^([-.a-z0-9]+/)?[-a-z0-9]+$')", remedy::API_VERSION);
    require(at(gate, "kind"), "self.matches('^[-A-Za-z0-9]+$')", remedy::OBJECT_KIND);
    require(at(gate, "name"), "self.matches('^[^/%]+$')", remedy::OBJECT_NAME);
}

fn add_group_rules(spec: &mut Value) {
    let tasks = at(spec, "tasks");
    key_by_name(tasks);
    require(tasks, "self.exists(t, !has(t.hook))", remedy::NO_MAIN);
    require(tasks, "size(self.filter(t, t.?leader.orValue(false))) <= 1", remedy::TWO_LEADERS);

    let of_tasks = "self.tasks.map(t, has(t.waitFor) ? size(t.waitFor) : 0).sum()";
    let few_gates = format!("(has(self.waitFor) ? size(self.waitFor) : 0) + {of_tasks} <= {GATE_LIMIT}");
    require_of(spec, "waitFor", &few_gates, remedy::TOO_MANY_GATES);

    let merged = |field, default| format!("t.?restart.{field}.or(self.?restart.{field}).orValue({default})");
    let never_restarts = format!("{} == 0 && {} == 'Delay'", merged("attempts", "1"), merged("mode", "''"));
    refuse_task(spec, &never_restarts, &remedy::delay_without_attempts("%s"));
    refuse_task(spec, &format!("has(t.timeout) && {}", is_endless("t")), &remedy::endless_timeout("%s"));
}

/// A rule cannot measure a whole spec, so these count its usual bulk, and refuse only what is surely past a limit. They
/// pass what has not changed, or an object that was stored before them could get no status and lose no finalizer.
fn add_size_rules(spec: &mut Value) {
    let mut limit = |field, rule: String, message: String| {
        let rule = format!("{rule} || (oldSelf.hasValue() && self == oldSelf.value())");
        push(at(spec, field), json!({"rule": rule, "message": message, "optionalOldSelf": true}));
    };
    let sum = |terms: &[String]| terms.join(" + ");
    let if_set = |path: &str, amount: String| format!("(has({path}) ? {amount} : 0)");
    let length = |path: &str| if_set(path, format!("size({path})"));
    let total = |list: &str, name: &str, each: String| if_set(list, format!("{list}.map({name}, {each}).sum()"));

    let message = format!("has more than {VOLUME_LIMIT} entries; {}", size::FEWER_VOLUMES);
    limit("pod.volumes", format!("size(self) <= {VOLUME_LIMIT}"), message);

    // An entry is a value, and so is each field that it requires.
    let lists = [("t.command", 1), ("t.args", 1), ("t.env", 2), ("t.volumeMounts", 3)];
    let values = sum(&lists.map(|(list, each)| format!("{each} * {}", length(list))));
    let message = format!("have more than {SPEC_VALUE_LIMIT} fields and list entries; {}", size::SHORTEN);
    limit("tasks", format!("self.map(t, {values}).sum() < {SPEC_VALUE_LIMIT}"), message);

    let ca = |probe: &str| if_set(&format!("{probe}.tls"), length(&format!("{probe}.tls.ca")));
    let http = sum(&[length("c.http.body"), total("c.http.headers", "h", "size(h.value)".into()), ca("c.http")]);
    let exec = total("c.exec.command", "w", "size(w)".into());
    let text = sum(&[if_set("c.http", http), if_set("c.grpc", ca("c.grpc")), if_set("c.exec", exec)]);
    let message = format!("their checks take more than {} KiB; {}", CHECK_BYTE_LIMIT / 1024, size::SHORTEN_CHECKS);
    limit("tasks", format!("self.map(t, {}).sum() <= {CHECK_BYTE_LIMIT}", total("t.checks", "c", text)), message);
}

/// In these conditions `t` is the waiter, `a` the entry of its `after`, and `u` the task that the entry names.
fn add_after_rules(spec: &mut Value) {
    let awaited = |condition: &str| format!("self.tasks.exists(u, u.name == a.task && {condition})");
    let (own_hook, other_hook) = (hook("t"), hook("u"));
    let has_health = "has(u.checks) && u.checks.exists(c, c.?mode.orValue('') != 'Readiness')";
    let has_ended = format!("{other_hook} == 'Prestart' && !u.?sidecar.orValue(false) && {own_hook} != 'Prestart'");
    for (never, condition) in [
        (Never::Unknown, "!self.tasks.exists(u, u.name == a.task)".into()),
        (Never::Itself, "a.task == t.name".into()),
        (Never::Poststop, awaited(&format!("{other_hook} == 'Poststop'"))),
        (Never::Endless, format!("a.state == 'Succeeded' && {}", awaited(&is_endless("u")))),
        (Never::Leader, format!("a.state == 'Succeeded' && {}", awaited("u.?leader.orValue(false)"))),
        (Never::Unchecked, format!("a.state == 'Healthy' && {}", awaited(&format!("!({has_health})")))),
        (Never::Ended, format!("a.state == 'Healthy' && {}", awaited(&has_ended))),
    ] {
        // Finding a second name for the dearest condition would cost more than the server allows.
        let awaited = if never == Never::Unchecked { "a task" } else { "%s" };
        refuse_after(spec, &condition, &never.explain("%s", awaited));
    }
    let is_later =
        format!("(has(u.hook) ? u.hook == 'Poststart' && {own_hook} != 'Poststart' : {own_hook} == 'Prestart')");
    let cycle = remedy::cycle("%s -> %s -> %s (an earlier stage)");
    refuse_after(spec, &awaited(&is_later), &cycle);
}

fn hook(task: &str) -> String {
    format!("{task}.?hook.orValue('')")
}

fn is_endless(task: &str) -> String {
    format!("(has({task}.hook) ? {task}.?sidecar.orValue(false) : self.type == 'Service')")
}

fn count(fields: &[&str]) -> String {
    fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect::<Vec<_>>().join(" + ")
}

/// Lets server-side apply merge the list by name.
fn key_by_name(list: &mut Value) {
    list["x-kubernetes-list-type"] = json!("map");
    list["x-kubernetes-list-map-keys"] = json!(["name"]);
    let rule = json!({"rule": "self.all(a, self.exists_one(b, b.name == a.name))", "message": remedy::DUPLICATE_NAME});
    push(list, unless_unchanged(&[""], rule));
}

/// The server runs every rule again on each write of the status. For one that compares each task with every other,
/// seeing that the fields at `paths` have not changed is far cheaper.
fn unless_unchanged(paths: &[&str], mut rule: Value) -> Value {
    let same = paths.iter().map(|path| format!(" && self{path} == oldSelf.value(){path}")).collect::<String>();
    rule["rule"] = json!(format!("(oldSelf.hasValue(){same}) || {}", rule["rule"].as_str().expect("a rule is text")));
    rule["optionalOldSelf"] = json!(true);
    rule
}

/// A rule's field path cannot hold an index, so the message names the first task `t` that meets `condition`.
fn refuse_task(spec: &mut Value, condition: &str, message: &str) {
    let names = format!("[self.tasks.filter(t, {condition})[0].name]");
    push(spec, naming(&format!("self.tasks.exists(t, {condition})"), message, &names));
}

/// The places in `message` take the waiter, the awaited task, and the waiter again.
fn refuse_after(spec: &mut Value, condition: &str, message: &str) {
    let is_met = format!("has(t.after) && t.after.exists(a, {condition})");
    let waiter = format!("self.tasks.filter(t, {is_met})[0].name");
    let awaited = format!("self.tasks.map(t, {is_met}, t.after.filter(a, {condition})[0].task)[0]");
    let names = format!("[{}]", [&*waiter, &awaited, &waiter][..message.matches("%s").count()].join(", "));
    let rule = naming(&format!("self.tasks.exists(t, {is_met})"), message, &names);
    push(spec, unless_unchanged(&[".type", ".tasks"], rule));
}

fn naming(condition: &str, message: &str, names: &str) -> Value {
    let message = format!("{message:?}.format({names})");
    json!({"rule": format!("!{condition}"), "messageExpression": message, "fieldPath": ".tasks"})
}

fn require(field: &mut Value, rule: &str, message: &str) {
    push(field, json!({"rule": rule, "message": message}));
}

/// A rule on `parent` whose failure is reported at its `field`.
fn require_of(parent: &mut Value, field: &str, rule: &str, message: &str) {
    push(parent, json!({"rule": rule, "message": message, "fieldPath": format!(".{field}")}));
}

fn push(field: &mut Value, rule: Value) {
    match &mut field["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}
