//! The rules and defaults of `waitFor`. What passes is safe to put in the path of a request.

use crate::api::problems::Problems;
use crate::api::{Gate, JsonPath, Target, Until, remedy, spec, syntax};

/// `owner` is the path of the spec or task that has the gates.
pub fn check(gates: &[spec::Gate], owner: &str, problems: &mut Problems) -> Vec<Gate> {
    let check = |(index, gate)| check_gate(gate, &format!("{owner}.waitFor[{index}]"), problems);
    gates.iter().enumerate().map(check).collect()
}

fn check_gate(gate: &spec::Gate, path: &str, problems: &mut Problems) -> Gate {
    let (group, version) = gate.api_version.split_once('/').unwrap_or(("core", &gate.api_version));
    if !syntax::is_dns_name(group) || !syntax::is_dns_label(version) {
        problems.refuse(format!("{path}.apiVersion"), remedy::API_VERSION);
    }
    if !syntax::is_dns_label(&gate.kind.to_ascii_lowercase()) {
        problems.refuse(format!("{path}.kind"), remedy::OBJECT_KIND);
    }
    let is_unfit = |character: char| matches!(character, '/' | '%') || character.is_control();
    if matches!(&*gate.name, "" | "." | "..") || gate.name.contains(is_unfit) {
        problems.refuse(format!("{path}.name"), remedy::OBJECT_NAME);
    }
    let namespace = gate.namespace.clone().filter(|namespace| !namespace.is_empty());
    if namespace.as_deref().is_some_and(|namespace| !syntax::is_dns_label(namespace)) {
        problems.refuse(format!("{path}.namespace"), remedy::DNS_LABEL);
    }
    if let Some(Err(fault)) = gate.json_path.as_ref().map(|query| JsonPath::parse(&query.path)) {
        problems.refuse(format!("{path}.jsonPath.path"), fault);
    }
    let goals = [
        gate.until.map(|until| match until {
            spec::Until::Ready => Until::Ready,
            spec::Until::Exists => Until::Exists,
            spec::Until::Deleted => Until::Deleted,
        }),
        gate.condition.as_ref().map(|condition| Until::Condition {
            kind: condition.kind.clone(),
            status: condition.status.clone().unwrap_or_else(|| "True".into()),
        }),
        gate.json_path.as_ref().map(|query| Until::JsonPath { path: query.path.clone(), value: query.value.clone() }),
    ];
    if goals.iter().flatten().count() > 1 {
        problems.refuse(path, remedy::ONE_GOAL);
    }
    let target = Target {
        api_version: gate.api_version.clone(),
        kind: gate.kind.clone(),
        namespace,
        name: gate.name.clone(),
        until: goals.into_iter().flatten().next().unwrap_or(Until::Ready),
    };
    Gate { target, timeout: gate.timeout.map(|span| span.0) }
}
