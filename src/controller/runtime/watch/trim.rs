//! Reads a bounded part of an object's JSON. Pure.
//!
//! A map of a few bytes takes hundreds as a `Value`, and a volume takes kilobytes once it is typed. So a large object
//! loses its `managedFields`, and each of its fields keeps only so many values: more than Cadenza would ever write.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::api::SPEC_VALUE_LIMIT;

/// An object of up to this many bytes is cheap in any shape.
const SMALL: usize = 32 * 1024;
/// The largest CRDs in use have about half as many.
pub const MOST_GATE_VALUES: usize = 60_000;
/// A list of this length in a large object of another's kind may have had more entries.
pub const LONGEST_TRIMMED_LIST: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// One of our own kinds.
    Ours,
    /// A Role or a RoleBinding, which names every pod of its ServiceAccount.
    Rbac,
    /// A ControllerRevision, whose `data` is most of a spec.
    Revision,
    Other,
}

#[derive(Clone, Copy)]
struct Allowance {
    values: usize,
    /// The most entries of any one list.
    entries: usize,
}

impl Shape {
    /// The shape of the objects at this path of the API server.
    pub fn at(path: &str) -> Self {
        match path.split('/').nth(2) {
            Some("cadenza.dev") => Shape::Ours,
            Some("rbac.authorization.k8s.io") => Shape::Rbac,
            Some("apps") if path.contains("/controllerrevisions") => Shape::Revision,
            _ => Shape::Other,
        }
    }

    /// How much of a field is kept. None for a map each of whose fields has an allowance of its own.
    fn allowance(self, parent: &str, field: &str) -> Option<Allowance> {
        let of = |values| Some(Allowance { values, entries: usize::MAX });
        match (self, parent, field) {
            // Enough to tell that it is too large.
            (Shape::Ours, "", "spec") => of(SPEC_VALUE_LIMIT + 1),
            // These are written back, so they must be whole. They are cheap, or only the controller writes them.
            (Shape::Ours, "", "status") | (Shape::Ours, "metadata", "finalizers") => of(usize::MAX),
            (Shape::Revision, "", "data") => of(2 * SPEC_VALUE_LIMIT),
            (Shape::Rbac, "", "rules") => of(100_000),
            (_, "", "metadata" | "spec" | "status") => None,
            _ => Some(Allowance { values: SPEC_VALUE_LIMIT + 2000, entries: LONGEST_TRIMMED_LIST }),
        }
    }
}

/// The part of a large object that is kept. None if it needs no trimming, or is no JSON.
pub fn trim(json: &[u8], shape: Shape) -> Option<Value> {
    let reader = Reader { field: "", limit: Limit::ByField(shape), is_metadata: false };
    (json.len() > SMALL).then(|| reader.deserialize(&mut serde_json::Deserializer::from_slice(json)).ok()).flatten()
}

/// The whole object, but for a large one's `managedFields`. None if it has more than [`MOST_GATE_VALUES`].
pub fn read_for_gate(json: &[u8]) -> serde_json::Result<Option<Value>> {
    if json.len() <= SMALL {
        return serde_json::from_slice(json).map(Some);
    }
    let left = Cell::new(MOST_GATE_VALUES);
    let reader = Reader { field: "", limit: Limit::Shared { left: &left, entries: usize::MAX }, is_metadata: false };
    let object = reader.deserialize(&mut serde_json::Deserializer::from_slice(json))?;
    Ok((left.get() > 0).then_some(object))
}

#[derive(Clone, Copy)]
enum Limit<'a> {
    ByField(Shape),
    Shared { left: &'a Cell<usize>, entries: usize },
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    /// The field that it reads. Empty for the whole object.
    field: &'a str,
    limit: Limit<'a>,
    /// It reads the object's own `metadata`.
    is_metadata: bool,
}

impl Reader<'_> {
    /// Whether there is room for another value in a map, or in a list that has `kept`.
    fn has_room(&self, kept: usize) -> bool {
        match self.limit {
            Limit::ByField(_) => true,
            Limit::Shared { left, entries } => left.get() > 0 && kept < entries,
        }
    }

    fn count(&self) {
        if let Limit::Shared { left, .. } = self.limit {
            left.set(left.get().saturating_sub(1));
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        // The object itself is not counted.
        if !self.field.is_empty() {
            self.count();
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $kind) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while self.has_room(kept.len()) {
            let Some(entry) = list.next_element_seed(self)? else { return Ok(kept.into()) };
            kept.push(entry);
        }
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(kept.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if !self.has_room(0) || (self.is_metadata && key == "managedFields") {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let left = Cell::new(0);
            let limit = match self.limit {
                Limit::ByField(shape)
                    if let Some(Allowance { values, entries }) = shape.allowance(self.field, &key) =>
                {
                    left.set(values);
                    Limit::Shared { left: &left, entries }
                }
                limit => limit,
            };
            let is_metadata = self.field.is_empty() && key == "metadata";
            let field = if key.is_empty() { "\"\"" } else { &key };
            let value = map.next_value_seed(Reader { field, limit, is_metadata })?;
            kept.insert(key, value);
        }
        Ok(kept.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{Count, check};

    fn trimmed(object: &Value, shape: Shape) -> Value {
        trim(object.to_string().as_bytes(), shape).unwrap()
    }

    #[test]
    fn a_huge_pod_keeps_what_comes_after_its_long_lists() {
        let (many, env) = (vec![json!({"name": "a"}); 50_000], vec![json!({"name": "a"}); 200]);
        let pod = json!({
            "metadata": {"finalizers": vec!["a"; 50_000], "managedFields": [{}], "name": "pod"},
            "spec": {"containers": vec![json!({"env": env}); 200], "nodeName": "node", "volumes": many},
            "status": {"phase": "Running"},
        });
        let pod = trimmed(&pod, Shape::at("/api/v1/namespaces/a/pods/pod"));
        assert_eq!([&pod["metadata"]["name"], &pod["spec"]["nodeName"]], ["pod", "node"]);
        assert_eq!((&pod["status"]["phase"], pod["metadata"].get("managedFields")), (&json!("Running"), None));
        assert!(Count::of(&pod).values < 13_000);
    }

    #[test]
    fn an_allocation_loses_only_what_is_past_the_limit_and_is_still_refused_for_it() {
        let with_arguments = |count| {
            let spec = json!({"tasks": [{"args": vec!["word"; count], "image": "app", "name": "app"}]});
            json!({"metadata": {"finalizers": vec!["a"; 20_000]}, "spec": spec, "status": {"epoch": 7}})
        };
        let shape = Shape::at("/apis/cadenza.dev/v1alpha1/allocations");
        let largest = with_arguments(SPEC_VALUE_LIMIT - 6);
        assert!(trimmed(&largest, shape) == largest && check("a", &largest["spec"]).is_ok());
        for count in [SPEC_VALUE_LIMIT - 5, 100_000] {
            let object = trimmed(&with_arguments(count), shape);
            assert_eq!((Count::of(&object["spec"]).values, &object["status"]), (10_001, &largest["status"]));
            assert!(check("a", &object["spec"]).unwrap_err()[0].message.starts_with("has more than 10000"));
        }
    }

    #[test]
    fn a_gate_sees_all_of_its_object_or_nothing() {
        let object = |count| json!({"metadata": {"name": "a"}, "spec": vec![json!({"": null}); count]});
        let read = |count| read_for_gate(object(count).to_string().as_bytes()).unwrap();
        assert_eq!((read(20_000), read(40_000)), (Some(object(20_000)), None));
    }
}
