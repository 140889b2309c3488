//! Reads the fields of an object of unknown shape. Null reads as missing; the wrong type is an error.
//!
//! Conditions and observed generations are read as `kubectl wait` reads them: case is ignored, and a field of another
//! type counts as missing.

use serde_json::Value;

use super::result::GateResult;

/// What a rule returns.
pub type RuleResult = Result<GateResult, Unreadable>;

/// A field of the wrong type.
#[derive(Debug)]
pub struct Unreadable {
    path: String,
    expected: &'static str,
}

impl From<Unreadable> for GateResult {
    fn from(field: Unreadable) -> Self {
        GateResult::closed(format!("cannot read {}: it is not {}", field.path, field.expected))
    }
}

/// An object, or an item of a list in one. Paths are dotted.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    value: &'a Value,
    /// The list that it is an item of.
    list: Option<&'static str>,
}

/// A condition of any object.
pub struct ObjectCondition<'a> {
    pub kind: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    pub observed_generation: Option<i64>,
}

impl ObjectCondition<'_> {
    pub fn is(&self, kind: &str, status: &str) -> bool {
        self.is_of(kind) && self.status.eq_ignore_ascii_case(status)
    }

    pub fn is_of(&self, kind: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
    }

    pub fn explain(&self, summary: &str) -> String {
        explained(summary, if self.message.is_empty() { self.reason } else { self.message })
    }
}

pub fn explained(summary: &str, detail: &str) -> String {
    if detail.is_empty() { summary.to_owned() } else { format!("{summary}: {detail}") }
}

impl<'a> Fields<'a> {
    pub fn of(value: &'a Value) -> Self {
        Self { value, list: None }
    }

    pub fn integer(self, path: &str) -> Result<Option<i64>, Unreadable> {
        self.read(path, "an integer", Value::as_i64)
    }

    pub fn count(self, path: &str) -> Result<i64, Unreadable> {
        Ok(self.integer(path)?.unwrap_or(0))
    }

    /// The entry `key` of the map at `path`, for a key with dots. Empty unless it is text.
    pub fn entry(self, path: &str, key: &str) -> Result<&'a str, Unreadable> {
        Ok(self.read(path, "an object", Value::as_object)?.and_then(|map| map.get(key)?.as_str()).unwrap_or(""))
    }

    pub fn text(self, path: &str) -> Result<&'a str, Unreadable> {
        Ok(self.read(path, "text", Value::as_str)?.unwrap_or(""))
    }

    pub fn flag(self, path: &str) -> Result<Option<bool>, Unreadable> {
        self.read(path, "true or false", Value::as_bool)
    }

    pub fn map(self, path: &str) -> Result<impl Iterator<Item = (&'a String, &'a Value)>, Unreadable> {
        Ok(self.read(path, "an object", Value::as_object)?.into_iter().flatten())
    }

    pub fn items(self, path: &'static str) -> Result<impl Iterator<Item = Fields<'a>>, Unreadable> {
        let objects = |value: &'a Value| value.as_array().filter(|items| items.iter().all(Value::is_object));
        let items = self.read(path, "a list of objects", objects)?;
        Ok(items.into_iter().flatten().map(move |value| Fields { value, list: Some(path) }))
    }

    /// Whether anything but null is at `path`.
    pub fn has(self, path: &str) -> bool {
        matches!(self.read(path, "", Some), Ok(Some(_)))
    }

    pub fn conditions(self) -> Result<Vec<ObjectCondition<'a>>, Unreadable> {
        self.conditions_at("status.conditions")
    }

    pub fn conditions_at(self, path: &str) -> Result<Vec<ObjectCondition<'a>>, Unreadable> {
        let condition = |item: &'a Value| {
            let text = |name: &str| item[name].as_str().unwrap_or_default();
            let status = item["status"].as_bool().map_or(text("status"), |holds| if holds { "True" } else { "False" });
            let observed_generation = item["observedGeneration"].as_i64();
            ObjectCondition {
                kind: text("type"),
                status,
                reason: text("reason"),
                message: text("message"),
                observed_generation,
            }
        };
        Ok(self.read(path, "a list", Value::as_array)?.into_iter().flatten().map(condition).collect())
    }

    /// The first condition of this type.
    pub fn condition(self, kind: &str) -> Result<Option<ObjectCondition<'a>>, Unreadable> {
        Ok(self.conditions()?.into_iter().find(|condition| condition.is_of(kind)))
    }

    /// Whether `condition`, or the status as a whole if that names no generation, describes an older spec.
    pub fn is_stale(self, condition: Option<&ObjectCondition>) -> Result<bool, Unreadable> {
        let of_status = || self.integer("status.observedGeneration").ok().flatten();
        let seen = condition.and_then(|condition| condition.observed_generation).or_else(of_status);
        Ok(self.integer("metadata.generation")?.zip(seen).is_some_and(|(latest, seen)| seen < latest))
    }

    fn read<T>(
        self,
        path: &str,
        expected: &'static str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Unreadable> {
        let unreadable = |path: &str, expected| {
            let path = match self.list {
                Some(list) => format!("{list}[].{path}"),
                None if path.is_empty() => "the object".to_owned(),
                None => path.to_owned(),
            };
            Unreadable { path, expected }
        };
        let (mut value, mut walked) = (self.value, 0_usize);
        for name in path.split('.') {
            let map = value.as_object().ok_or_else(|| unreadable(&path[..walked.saturating_sub(1)], "an object"))?;
            match map.get(name) {
                None | Some(Value::Null) => return Ok(None),
                Some(child) => value = child,
            }
            walked += name.len() + 1;
        }
        convert(value).map(Some).ok_or_else(|| unreadable(path, expected))
    }
}
