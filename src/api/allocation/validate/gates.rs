//! The rules of `waitFor`. What passes is safe to put in the path of a request.

use crate::api::allocation::{Gate, Target, defaults, messages, spec};
use crate::api::schema::problems::Problems;
use crate::api::schema::syntax;
use crate::kstatus::{JsonPath, Until};

/// Validates the gates of the spec or task whose path is `owner`.
pub fn check(gates: &[spec::GateSpec], owner: &str, problems: &mut Problems) -> Vec<Gate> {
    let check = |(index, gate)| check_gate(gate, &format!("{owner}.waitFor[{index}]"), problems);
    gates.iter().enumerate().map(check).collect()
}

fn check_gate(gate: &spec::GateSpec, path: &str, problems: &mut Problems) -> Gate {
    let (group, version) = gate.api_version.split_once('/').unwrap_or(("core", &gate.api_version));
    if !syntax::is_dns_name(group) || !syntax::is_dns_label(version) {
        problems.refuse(format!("{path}.apiVersion"), messages::API_VERSION);
    }
    if !syntax::is_dns_label(&gate.kind.to_ascii_lowercase()) {
        problems.refuse(format!("{path}.kind"), messages::OBJECT_KIND);
    }
    let is_unfit = |character: char| matches!(character, '/' | '%') || character.is_control();
    if matches!(&*gate.name, "" | "." | "..") || gate.name.contains(is_unfit) {
        problems.refuse(format!("{path}.name"), messages::OBJECT_NAME);
    }
    let namespace = gate.namespace.clone().filter(|namespace| !namespace.is_empty());
    if namespace.as_deref().is_some_and(|namespace| !syntax::is_dns_label(namespace)) {
        problems.refuse(format!("{path}.namespace"), messages::DNS_LABEL);
    }
    if let Some(Err(message)) = gate.json_path.as_ref().map(|query| JsonPath::parse(&query.path)) {
        problems.refuse(format!("{path}.jsonPath.path"), message);
    }
    let goals = [
        gate.until.map(|until| match until {
            spec::UntilSpec::Ready => Until::Ready,
            spec::UntilSpec::Exists => Until::Exists,
            spec::UntilSpec::Deleted => Until::Deleted,
        }),
        gate.condition.as_ref().map(|condition| Until::Condition {
            kind: condition.kind.clone(),
            status: condition.status.clone().unwrap_or_else(|| defaults::GATE_CONDITION_STATUS.into()),
        }),
        gate.json_path.as_ref().map(|query| Until::JsonPath { path: query.path.clone(), value: query.value.clone() }),
    ];
    if goals.iter().flatten().count() > 1 {
        problems.refuse(path, messages::ONE_GOAL);
    }
    let target = Target {
        api_version: gate.api_version.clone(),
        kind: gate.kind.clone(),
        namespace,
        name: gate.name.clone(),
        until: goals.into_iter().flatten().next().unwrap_or(defaults::GATE_UNTIL),
    };
    Gate { target, timeout: gate.timeout.map(|duration| duration.0) }
}
