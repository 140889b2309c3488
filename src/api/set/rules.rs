//! The CEL rules by which the API server refuses a set at `kubectl apply`, besides those of its template.
//!
//! [`check`](super::check) repeats them all.

use serde_json::{Value, json};

use super::membership::SET_VARIABLES;
use super::messages::{self, NAME_LIMIT};
use super::spec::REPLICA_LIMIT;
use crate::api::SUPERVISOR_CONTAINER;
use crate::api::allocation::messages::{DNS_LABEL, DUPLICATE_NAME, RESERVED_VOLUME};
use crate::api::schema::cel::{IS_DNS_LABEL, push, require, require_of};
use crate::api::schema::openapi::at;

/// Adds the rules to the schema of a whole object.
pub fn add_rules(object: &mut Value) {
    for (rule, message) in [
        (format!("size(self.metadata.name) <= {NAME_LIMIT}"), messages::NAME_TOO_LONG),
        ("!self.metadata.name.contains('.')".into(), messages::NAME_WITH_DOT),
    ] {
        push(object, json!({"rule": rule, "message": format!("metadata.name {message}")}));
    }
    let spec = at(object, "spec");
    require(at(spec, "serviceName"), IS_DNS_LABEL, DNS_LABEL);
    add_update_rules(spec);
    add_claim_rules(spec);
    add_template_rules(spec);
}

fn is_zero(budget: &str) -> String {
    format!("(type({budget}) == int ? {budget} == 0 : {budget} == '0%')")
}

fn add_update_rules(spec: &mut Value) {
    let update = at(spec, "update");
    let is_budget =
        format!("type(self) == int ? self >= 0 && self <= {REPLICA_LIMIT} : self.matches('^(100|[1-9]?[0-9])%$')");
    for budget in ["maxUnavailable", "maxSurge"] {
        require(at(update, budget), &is_budget, messages::BUDGET);
    }
    let has_budget = format!(
        "!has(self.maxUnavailable) || !{} || has(self.maxSurge) && !{}",
        is_zero("self.maxUnavailable"),
        is_zero("self.maxSurge")
    );
    require_of(update, "maxUnavailable", &has_budget, messages::NO_BUDGET);

    let no_surge = format!("!has(self.update) || !has(self.update.maxSurge) || {}", is_zero("self.update.maxSurge"));
    for (allows_surge, message) in [
        ("!has(self.template.spec.disconnect)", messages::SURGE_WITH_DISCONNECT),
        ("!has(self.volumeClaimTemplates) || size(self.volumeClaimTemplates) == 0", messages::SURGE_WITH_CLAIMS),
    ] {
        require_of(spec, "update.maxSurge", &format!("{no_surge} || {allows_surge}"), message);
    }
    let ends = "t.name == name && t.?hook.orValue('') == 'Prestart' && !t.?sidecar.orValue(false)";
    let names_prestarts = format!(
        "!has(self.update) || !has(self.update.runOnce) || \
         self.update.runOnce.all(name, self.template.spec.tasks.exists(t, {ends}))"
    );
    require_of(spec, "update.runOnce", &names_prestarts, messages::RUN_ONCE);
}

fn add_claim_rules(spec: &mut Value) {
    let templates = at(spec, "volumeClaimTemplates");
    require(templates, "self.all(a, self.exists_one(b, b.metadata.name == a.metadata.name))", DUPLICATE_NAME);
    let claim = at(spec, "volumeClaimTemplates[]");
    require(at(claim, "metadata.name"), IS_DNS_LABEL, DNS_LABEL);
    require(at(claim, "metadata.name"), &format!("!self.startsWith('{SUPERVISOR_CONTAINER}-')"), RESERVED_VOLUME);
    require_of(
        at(claim, "spec"),
        "accessModes",
        "has(self.accessModes) && size(self.accessModes) > 0",
        messages::NO_ACCESS_MODES,
    );
}

fn add_template_rules(spec: &mut Value) {
    let has_one_subdomain = "!has(self.serviceName) || !self.template.spec.?pod.subdomain.hasValue()";
    require_of(spec, "template.spec.pod.subdomain", has_one_subdomain, messages::SUBDOMAIN);
    let template = at(spec, "template.spec");
    require(at(template, "type"), "self == 'Service'", messages::NOT_A_SERVICE);
    require(at(template, "stop"), "!self", messages::STOPPED);
    require(at(template, "pod.hostname"), "false", messages::HOSTNAME);
    let own_variable = format!("!(self.name in {SET_VARIABLES:?})");
    require_of(at(template, "tasks[].env[]"), "name", &own_variable, messages::RESERVED_VARIABLE);
}
