//! `constraint`, `affinity` and `spread`, which become selectors where a node's attribute has a label.

use serde_json::{Value, json};

use super::group::{Group, Output};
use crate::api::{list, syntax};
use crate::convert::stanza::Stanza;

const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
/// The attributes for which Kubernetes has a label, whatever the nodes.
const LABELS: [(&str, &str); 7] = [
    ("attr.kernel.name", "kubernetes.io/os"),
    ("attr.cpu.arch", "kubernetes.io/arch"),
    ("attr.unique.hostname", HOSTNAME),
    ("node.unique.name", HOSTNAME),
    ("node.unique.id", HOSTNAME),
    ("attr.platform.aws.instance-type", "node.kubernetes.io/instance-type"),
    ("attr.platform.aws.placement.availability-zone", ZONE),
];
/// The operators that can also be written as an attribute of their own.
const SHORT_FORMS: [&str; 7] =
    ["distinct_hosts", "regexp", "version", "semver", "set_contains", "set_contains_any", "set_contains_all"];
const DEFAULT_WEIGHT: i64 = 50;
const NO_SELECTOR: &str =
    "is left out, as no selector says the same; label the nodes that fit, and use pod.nodeSelector";

pub fn place(group: &Group, output: &mut Output) {
    output.notes.place = format!("{}.pod", group.root);
    let mut required = Vec::new();
    for constraint in group.all("constraint") {
        let rule = Rule::of(constraint);
        match &*rule.operator {
            "distinct_hosts" if rule.value == "false" => {}
            "distinct_hosts" => keep_apart(group, HOSTNAME, output),
            "distinct_property"
                if ["", "1"].contains(&&*rule.value)
                    && let Some(key) = rule.label(output) =>
            {
                keep_apart(group, &key, output);
            }
            _ => required.extend(rule.expression(false, output)),
        }
    }
    let mut expressions = Vec::new();
    for expression in required {
        let key = expression["key"].as_str().unwrap_or_default();
        match (expression["operator"].as_str(), &expression["values"]) {
            (Some("In"), Value::Array(values))
                if values.len() == 1 && output.pod["nodeSelector"].get(key).is_none_or(|it| *it == values[0]) =>
            {
                output.pod["nodeSelector"][key] = values[0].clone();
            }
            _ => expressions.push(expression),
        }
    }
    if !expressions.is_empty() {
        output.pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            json!({"nodeSelectorTerms": [{"matchExpressions": expressions}]});
    }
    for affinity in group.all("affinity") {
        let weight = affinity.number("weight").filter(|weight| *weight != 0).unwrap_or(DEFAULT_WEIGHT).clamp(-100, 100);
        if let Some(expression) = Rule::of(affinity).expression(weight < 0, output) {
            list(&mut output.pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"])
                .push(json!({"weight": weight.abs(), "preference": {"matchExpressions": [expression]}}));
        }
    }
    group.all("spread").into_iter().for_each(|stanza| spread(group, stanza, output));
    output.notes.place.clear();
}

fn keep_apart(group: &Group, key: &str, output: &mut Output) {
    list(&mut output.pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"])
        .push(json!({"topologyKey": key, "labelSelector": {"matchLabels": group.selector()}}));
}

fn spread(group: &Group, stanza: &Stanza, output: &mut Output) {
    stanza.skip(&["weight"]);
    let Some(key) = Rule::of(stanza).label(output) else { return output.notes.todo(stanza, "", NO_SELECTOR) };
    let rules = list(&mut output.pod["topologySpreadConstraints"]);
    if rules.iter().all(|rule| rule["topologyKey"] != key) {
        let selector = json!({"matchLabels": group.selector()});
        rules.push(
            json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector}),
        );
    }
}

struct Rule<'a> {
    stanza: &'a Stanza,
    /// The node's attribute, without its `${}`.
    attribute: String,
    operator: String,
    value: String,
}

impl<'a> Rule<'a> {
    fn of(stanza: &'a Stanza) -> Self {
        let text = |name| stanza.text(name).unwrap_or_default();
        let (mut attribute, mut operator, mut value) = (text("attribute"), text("operator"), text("value"));
        if let Some((short, given)) = SHORT_FORMS.iter().find_map(|short| Some((short, stanza.text(short)?))) {
            (operator, value) = (short.to_string(), given);
        }
        if let Some(given) = stanza.text("distinct_property") {
            (attribute, operator) = (given, "distinct_property".into());
        }
        let name = attribute.strip_prefix("${").and_then(|name| name.strip_suffix('}')).unwrap_or_default();
        Self { stanza, attribute: name.trim().into(), operator, value }
    }

    /// The label that stands for the attribute.
    fn label(&self, output: &mut Output) -> Option<String> {
        if let Some((_, label)) = LABELS.iter().find(|(attribute, _)| *attribute == self.attribute) {
            return Some(label.to_string());
        }
        let label = match &*self.attribute {
            "node.datacenter" => ZONE,
            "node.class" => "node-class",
            "node.pool" => "node-pool",
            other => other.strip_prefix("meta.").filter(|key| syntax::is_label_key(key))?,
        };
        output.notes.todo(self.stanza, "", format!("now reads the nodes' label {label}; give them that"));
        Some(label.into())
    }

    /// The rule as an entry of `matchExpressions`, or with `is_inverted` its opposite.
    fn expression(&self, is_inverted: bool, output: &mut Output) -> Option<Value> {
        let value = self.value.as_str();
        let (operators, values) = match &*self.operator {
            "" | "=" | "==" | "is" => (["In", "NotIn"], vec![value]),
            "!=" | "not" => (["NotIn", "In"], vec![value]),
            "set_contains_any" => (["In", "NotIn"], value.split(',').map(str::trim).collect()),
            "is_set" => (["Exists", "DoesNotExist"], vec![]),
            "is_not_set" => (["DoesNotExist", "Exists"], vec![]),
            _ => (["", ""], vec![]),
        };
        let operator = operators[usize::from(is_inverted)];
        let is_fit = !operator.is_empty()
            && values.iter().all(|it| syntax::is_label_value(it))
            && self.attribute != "node.unique.id";
        let Some(key) = is_fit.then(|| self.label(output)).flatten() else {
            output.notes.todo(self.stanza, "", NO_SELECTOR);
            return None;
        };
        let mut expression = json!({"key": key, "operator": operator});
        crate::convert::document::set(&mut expression, "values", values);
        Some(expression)
    }
}
