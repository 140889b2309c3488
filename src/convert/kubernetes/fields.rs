//! A mapping whose fields are taken one by one, so that any that is left over is noticed.

use serde_json::{Map, Value};

use crate::api::{LONGEST_DURATION, field_path};
use crate::base::Millis;
use crate::convert::document::Level;

/// Why a workload cannot be converted.
pub struct Obstacle {
    pub level: Level,
    pub field: String,
    pub message: String,
}

pub fn obstacle<T>(field: impl Into<String>, message: impl Into<String>) -> Result<T, Obstacle> {
    Err(Obstacle { level: Level::Todo, field: field.into(), message: message.into() })
}

pub struct Fields {
    pub path: String,
    fields: Map<String, Value>,
}

impl Fields {
    /// Null counts as an empty mapping.
    pub fn new(path: impl Into<String>, value: Value) -> Result<Self, Obstacle> {
        match value {
            Value::Object(fields) => Ok(Self { path: path.into(), fields }),
            Value::Null => Ok(Self { path: path.into(), fields: Map::new() }),
            _ => obstacle(path, "must be a mapping; correct it"),
        }
    }

    pub fn path_of(&self, key: &str) -> String {
        field_path(&self.path, key)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.fields.get(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.fields.remove(key)
    }

    pub fn discard(&mut self, keys: &[&str]) {
        keys.iter().for_each(|key| drop(self.take(key)));
    }

    pub fn fields(&mut self, key: &str) -> Result<Fields, Obstacle> {
        Fields::new(self.path_of(key), self.take(key).unwrap_or_default())
    }

    /// A list of mappings.
    pub fn list(&mut self, key: &str) -> Result<Vec<Fields>, Obstacle> {
        let path = self.path_of(key);
        match self.take(key) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| Fields::new(format!("{path}[{index}]"), item))
                .collect(),
            Some(_) => obstacle(path, "must be a list; correct it"),
        }
    }

    fn read<T>(&mut self, key: &str, read: fn(&Value) -> Option<T>, what: &str) -> Result<Option<T>, Obstacle> {
        match self.take(key).map(|value| read(&value)) {
            Some(None) => obstacle(self.path_of(key), format!("must be {what}; correct it")),
            read => Ok(read.flatten()),
        }
    }

    pub fn number(&mut self, key: &str) -> Result<Option<u64>, Obstacle> {
        self.read(key, Value::as_u64, "a whole number, with no quotes")
    }

    pub fn flag(&mut self, key: &str) -> Result<bool, Obstacle> {
        Ok(self.read(key, Value::as_bool, "true or false")? == Some(true))
    }

    /// Empty text counts as none, as it does for the API server.
    pub fn text(&mut self, key: &str) -> Result<Option<String>, Obstacle> {
        Ok(self.read(key, |value| value.as_str().map(String::from), "a string")?.filter(|text| !text.is_empty()))
    }

    /// One of `choices`, of which the first is the default.
    pub fn choice<'a>(&mut self, key: &str, choices: &[&'a str]) -> Result<&'a str, Obstacle> {
        let Some(given) = self.text(key)? else { return Ok(choices[0]) };
        match choices.iter().find(|choice| **choice == given) {
            Some(choice) => Ok(choice),
            None => obstacle(self.path_of(key), format!("has an equal only if it is {}", choices.join(" or "))),
        }
    }

    /// A count of seconds as a duration. People write the largest number for "never", and a year is our longest.
    pub fn duration(&mut self, key: &str) -> Result<Option<String>, Obstacle> {
        let duration = |seconds: u64| Millis(seconds.saturating_mul(1000)).min(LONGEST_DURATION).to_string();
        Ok(self.number(key)?.map(duration))
    }

    /// The fields that were not taken, to be carried over as they are.
    pub fn rest(self) -> Value {
        self.fields.into()
    }

    /// Fails if a field was not taken.
    pub fn finish(self) -> Result<(), Obstacle> {
        match self.fields.keys().next() {
            Some(key) => obstacle(self.path_of(key), "has no equal, or is misspelt; correct or remove it"),
            None => Ok(()),
        }
    }
}
