//! The CEL rules by which the API server refuses a spec at `kubectl apply`.
//!
//! [`check`](super::check) repeats them all, and adds those that would pass the server's limit on a rule's cost.

use serde_json::{Value, json};

use super::defaults;
use super::limits::{CHECK_BYTE_LIMIT, GATE_LIMIT, VOLUME_LIMIT};
use super::messages::{self, Unsatisfiable};
use super::spec::SHORTEST_TOLERANT_STOP;
use crate::api::schema::cel::{self, count, push, require, require_of, unless_unchanged};
use crate::api::schema::openapi::{self, at};
use crate::api::schema::size::SPEC_VALUE_LIMIT;
use crate::api::{MOUNT_PATH, RESERVED_VARIABLES, SUPERVISOR_CONTAINER};

const SIGNAL: &str = "self.matches('(?i)^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|KILL|USR[12]|SEGV|PIPE|ALRM|TERM|\
                      STKFLT|CHLD|CONT|STOP|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS|\
                      RTM(IN|AX)([-+][0-9]+)?|[1-5]?[1-9]|[1-6]0|6[1-4])$')";

/// Adds the rule on an Allocation's name to the schema of the whole object.
pub fn add_name_rule(object: &mut Value) {
    // Only on creation: a rule at the root is run again on every write, those of status and finalizers included.
    let short_name = "oldSelf.hasValue() || size(self.metadata.name) <= 63";
    let message = format!("metadata.name {}", messages::NAME_TOO_LONG);
    push(object, json!({"rule": short_name, "message": message, "optionalOldSelf": true}));
}

/// Adds the rules to the schema of a spec. Their messages quote paths from `root`.
pub fn add_spec_rules(spec: &mut Value, root: &str) {
    add_pod_rules(at(spec, "pod"));
    add_task_rules(at(spec, "tasks[]"));
    add_check_rules(at(spec, "tasks[].checks[]"));
    add_group_rules(spec);
    add_after_rules(spec, root);
    add_size_rules(spec);
    for gate in ["waitFor[]", "tasks[].waitFor[]"] {
        add_gate_rules(at(spec, gate));
    }
    let ordered = "!has(self.delay) || !has(self.maxDelay) || duration(self.delay) <= duration(self.maxDelay)";
    require_of(at(spec, "reschedule"), "maxDelay", ordered, messages::MAX_DELAY);
    let if_tolerant = |rule: String| format!("!has(self.outageTolerance) || {rule}");
    let in_time = if_tolerant(format!("duration(self.stopAfter) >= duration('{SHORTEST_TOLERANT_STOP}')"));
    require_of(at(spec, "disconnect"), "stopAfter", &in_time, messages::TOO_QUICK_FOR_WITNESSES);
    let longer = if_tolerant("duration(self.outageTolerance) > duration(self.stopAfter)".into());
    require_of(at(spec, "disconnect"), "outageTolerance", &longer, messages::TOLERANCE_TOO_SHORT);
    let has_one_total = "self.?reserve.orValue('') != 'Peak' || !self.?pod.resources.hasValue()";
    require_of(spec, "reserve", has_one_total, messages::PEAK_WITH_POOL);
    openapi::visit(spec, &mut cel::replace_keywords);
    for timing in ["disconnect.stopAfter", "disconnect.grace"] {
        cel::explain_bare_numbers(at(spec, timing));
    }
}

fn add_pod_rules(pod: &mut Value) {
    for entries in ["labels", "annotations"] {
        require(at(pod, entries), "self.all(key, !key.startsWith('cadenza.dev/'))", messages::RESERVED_KEY);
    }
    let own_name = format!("!self.name.startsWith('{SUPERVISOR_CONTAINER}-')");
    require_of(at(pod, "volumes[]"), "name", &own_name, messages::RESERVED_VOLUME);
}

fn add_task_rules(task: &mut Value) {
    require(at(task, "name"), cel::IS_DNS_LABEL, messages::DNS_LABEL);
    require(at(task, "name"), &format!("self != '{SUPERVISOR_CONTAINER}'"), messages::RESERVED_TASK);
    require(at(task, "killSignal"), SIGNAL, messages::SIGNAL);
    require_of(task, "image", "has(self.image) && self.image != ''", messages::NO_IMAGE);
    require_of(task, "sidecar", "has(self.hook) || !self.?sidecar.orValue(false)", messages::SIDECAR_WITHOUT_HOOK);
    for (field, message) in messages::POSTSTOP_FIELDS {
        let unset = match at(task, field)["type"].as_str() {
            Some("boolean") => format!("!self.{field}"),
            Some("array") => format!("size(self.{field}) == 0"),
            _ => "false".into(),
        };
        require_of(task, field, &format!("{} != 'Poststop' || !has(self.{field}) || {unset}", hook("self")), message);
    }
    let own_variable = format!("!(self.name in {RESERVED_VARIABLES:?})");
    require_of(at(task, "env[]"), "name", &own_variable, messages::RESERVED_VARIABLE);
    let own_path = format!("self.mountPath != '{MOUNT_PATH}' && !self.mountPath.startsWith('{MOUNT_PATH}/')");
    require_of(at(task, "volumeMounts[]"), "mountPath", &own_path, messages::RESERVED_MOUNT);
    key_by_name(at(task, "checks"));
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
        let has_one = format!("{} == 1", count(&["httpGet", "tcpSocket", "grpc", "exec"]));
        require(at(task, probe), &has_one, messages::ONE_PROBE_HANDLER);
    }
    for hook in ["lifecycle.postStart", "lifecycle.preStop"] {
        let has_one = format!("!has(self.tcpSocket) && {} == 1", count(&["exec", "httpGet", "sleep"]));
        require(at(task, hook), &has_one, messages::ONE_HOOK_HANDLER);
    }
    let on_change = at(task, "onChange[]");
    require(on_change, "has(self.signal) != self.?restart.orValue(false)", messages::ONE_CHANGE_ACTION);
    require(at(on_change, "signal"), SIGNAL, messages::SIGNAL);
}

fn add_check_rules(check: &mut Value) {
    require(check, &format!("{} == 1", count(&["http", "tcp", "grpc", "exec"])), messages::ONE_PROBE);
    let may_restart = "self.?mode.orValue('') != 'Readiness' || self.?checkRestart.limit.orValue(0) == 0";
    require_of(check, "checkRestart", may_restart, messages::READINESS_RESTART);
    for port in ["http.port", "tcp.port", "grpc.port"] {
        at(check, port)["minimum"] = json!(1);
        at(check, port)["maximum"] = json!(u16::MAX);
    }
    let http = at(check, "http");
    require(at(http, "path"), "self.matches('^/[!-~]*$')", messages::HTTP_PATH);
    require(at(http, "headers[].name"), r"self.matches(r'^[-!#-\x27*+.0-9A-Z^-z|~]+$')", messages::HEADER_NAME);
    require(at(http, "headers[].value"), r"!self.matches('[\r\n]')", messages::HEADER_VALUE);
    require_of(http, "tls", "!has(self.tls) || self.?scheme.orValue('') == 'HTTPS'", messages::TLS_WITHOUT_HTTPS);
}

fn add_gate_rules(gate: &mut Value) {
    require(gate, &format!("{} <= 1", count(&["until", "condition", "jsonPath"])), messages::ONE_GOAL);
    require(at(gate, "apiVersion"), "self.matches('^([-.a-z0-9]+/)?[-a-z0-9]+$')", messages::API_VERSION);
    require(at(gate, "kind"), "self.matches('^[-A-Za-z0-9]+$')", messages::OBJECT_KIND);
    require(at(gate, "name"), "self.matches('^[^/%]+$')", messages::OBJECT_NAME);
}

fn add_group_rules(spec: &mut Value) {
    let tasks = at(spec, "tasks");
    key_by_name(tasks);
    require(tasks, "self.exists(t, !has(t.hook))", messages::NO_MAIN);
    require(tasks, "size(self.filter(t, t.?leader.orValue(false))) <= 1", messages::TWO_LEADERS);

    let of_tasks = "self.tasks.map(t, has(t.waitFor) ? size(t.waitFor) : 0).sum()";
    let few_gates = format!("(has(self.waitFor) ? size(self.waitFor) : 0) + {of_tasks} <= {GATE_LIMIT}");
    require_of(spec, "waitFor", &few_gates, messages::TOO_MANY_GATES);

    let merged = |field, default| format!("t.?restart.{field}.or(self.?restart.{field}).orValue({default})");
    // The rule asks only whether there are any attempts, so 1 stands for the default of either type.
    const { assert!(defaults::SERVICE_RESTART.attempts > 0 && defaults::BATCH_RESTART.attempts > 0) };
    let never_restarts = format!("{} == 0 && {} == 'Delay'", merged("attempts", "1"), merged("mode", "''"));
    refuse_task(spec, &never_restarts, &messages::delay_without_attempts("%s"));
    refuse_task(spec, &format!("has(t.timeout) && {}", is_endless("t")), &messages::endless_timeout("%s"));
}

/// Adds the rules on size. A rule cannot measure a whole spec, so these count its usual bulk, and refuse only what is
/// surely past a limit.
///
/// They pass what has not changed, or an object that was stored before them could get no status and lose no
/// finalizer.
fn add_size_rules(spec: &mut Value) {
    let mut limit = |field, rule: String, message: String| {
        let rule = format!("{rule} || (oldSelf.hasValue() && self == oldSelf.value())");
        push(at(spec, field), json!({"rule": rule, "message": message, "optionalOldSelf": true}));
    };
    let sum = |terms: &[String]| terms.join(" + ");
    let if_set = |path: &str, amount: String| format!("(has({path}) ? {amount} : 0)");
    let length = |path: &str| if_set(path, format!("size({path})"));
    let total = |list: &str, name: &str, each: String| if_set(list, format!("{list}.map({name}, {each}).sum()"));

    let message = format!("has more than {VOLUME_LIMIT} entries; {}", messages::FEWER_VOLUMES);
    limit("pod.volumes", format!("size(self) <= {VOLUME_LIMIT}"), message);

    // An entry is a value, and so is each field that it requires.
    let lists = [("t.command", 1), ("t.args", 1), ("t.env", 2), ("t.volumeMounts", 3)];
    let values = sum(&lists.map(|(list, each)| format!("{each} * {}", length(list))));
    let message = format!("have more than {SPEC_VALUE_LIMIT} fields and list entries; {}", messages::SHORTEN);
    limit("tasks", format!("self.map(t, {values}).sum() < {SPEC_VALUE_LIMIT}"), message);

    let ca = |probe: &str| if_set(&format!("{probe}.tls"), length(&format!("{probe}.tls.ca")));
    let http = sum(&[length("c.http.body"), total("c.http.headers", "h", "size(h.value)".into()), ca("c.http")]);
    let exec = total("c.exec.command", "w", "size(w)".into());
    let text = sum(&[if_set("c.http", http), if_set("c.grpc", ca("c.grpc")), if_set("c.exec", exec)]);
    let message = format!("their checks take more than {} KiB; {}", CHECK_BYTE_LIMIT / 1024, messages::SHORTEN_CHECKS);
    limit("tasks", format!("self.map(t, {}).sum() <= {CHECK_BYTE_LIMIT}", total("t.checks", "c", text)), message);
}

/// Adds the rules on `after`. In their conditions `t` is the waiter, `a` the entry of its `after`, and `u` the task
/// that the entry names.
fn add_after_rules(spec: &mut Value, root: &str) {
    let awaited = |condition: &str| format!("self.tasks.exists(u, u.name == a.task && {condition})");
    let (own_hook, other_hook) = (hook("t"), hook("u"));
    let has_health = "has(u.startupProbe) || has(u.readinessProbe) || \
                      has(u.checks) && u.checks.exists(c, c.?mode.orValue('') != 'Readiness')";
    let has_ended = format!("{other_hook} == 'Prestart' && !u.?sidecar.orValue(false) && {own_hook} != 'Prestart'");
    for (why, condition) in [
        (Unsatisfiable::Unknown, "!self.tasks.exists(u, u.name == a.task)".into()),
        (Unsatisfiable::Itself, "a.task == t.name".into()),
        (Unsatisfiable::Poststop, awaited(&format!("{other_hook} == 'Poststop'"))),
        (Unsatisfiable::Endless, format!("a.state == 'Succeeded' && {}", awaited(&is_endless("u")))),
        (Unsatisfiable::Leader, format!("a.state == 'Succeeded' && {}", awaited("u.?leader.orValue(false)"))),
        (Unsatisfiable::Unchecked, format!("a.state == 'Healthy' && {}", awaited(&format!("!({has_health})")))),
        (Unsatisfiable::Ended, format!("a.state == 'Healthy' && {}", awaited(&has_ended))),
    ] {
        // Finding a second name for the dearest condition would cost more than the server allows.
        let awaited = if why == Unsatisfiable::Unchecked { "a task" } else { "%s" };
        refuse_after(spec, &condition, &why.explain(root, "%s", awaited));
    }
    let is_later =
        format!("(has(u.hook) ? u.hook == 'Poststart' && {own_hook} != 'Poststart' : {own_hook} == 'Prestart')");
    let cycle = messages::cycle("%s -> %s -> %s (an earlier stage)");
    refuse_after(spec, &awaited(&is_later), &cycle);
}

fn hook(task: &str) -> String {
    format!("{task}.?hook.orValue('')")
}

fn is_endless(task: &str) -> String {
    format!("(has({task}.hook) ? {task}.?sidecar.orValue(false) : self.type == 'Service')")
}

/// Makes names unique in a list, and lets server-side apply merge it by them.
fn key_by_name(list: &mut Value) {
    list["x-kubernetes-list-type"] = json!("map");
    list["x-kubernetes-list-map-keys"] = json!(["name"]);
    let rule =
        json!({"rule": "self.all(a, self.exists_one(b, b.name == a.name))", "message": messages::DUPLICATE_NAME});
    push(list, unless_unchanged(&[""], rule));
}

/// Refuses any task `t` that meets `condition`. A rule's field path cannot hold an index, so the message names it.
fn refuse_task(spec: &mut Value, condition: &str, message: &str) {
    let names = format!("[self.tasks.filter(t, {condition})[0].name]");
    push(spec, rule_naming_tasks(&format!("self.tasks.exists(t, {condition})"), message, &names));
}

/// Refuses any entry of `after` that meets `condition`. The places in `message` take the waiter, the awaited task, and
/// the waiter again.
fn refuse_after(spec: &mut Value, condition: &str, message: &str) {
    let is_met = format!("has(t.after) && t.after.exists(a, {condition})");
    let waiter = format!("self.tasks.filter(t, {is_met})[0].name");
    let awaited = format!("self.tasks.map(t, {is_met}, t.after.filter(a, {condition})[0].task)[0]");
    let names = format!("[{}]", [&*waiter, &awaited, &waiter][..message.matches("%s").count()].join(", "));
    let rule = rule_naming_tasks(&format!("self.tasks.exists(t, {is_met})"), message, &names);
    push(spec, unless_unchanged(&[".type", ".tasks"], rule));
}

fn rule_naming_tasks(condition: &str, message: &str, names: &str) -> Value {
    let message = format!("{message:?}.format({names})");
    json!({"rule": format!("!{condition}"), "messageExpression": message, "fieldPath": ".tasks"})
}
