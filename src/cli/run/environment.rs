//! The variables that a task takes from the ConfigMaps and Secrets in the files, as the kubelet would take them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, EnvVarSource};

use crate::api::{Problem, RESERVED_VARIABLES};
use crate::manifest::{DataObject, Diagnostic, Kind, Manifest};

/// Where variables come from.
pub struct Sources<'a> {
    pub allocation: &'a Manifest,
    pub objects: &'a [DataObject],
}

/// What was found for one task.
#[derive(Default)]
pub struct Found {
    /// The variables of `envFrom`.
    pub variables: BTreeMap<String, String>,
    /// The values of the entries of `env` that have `valueFrom`, by their index. None is an optional key that is missing.
    pub entries: BTreeMap<usize, Option<String>>,
    /// The fields that the files cannot answer.
    pub unanswered: Vec<String>,
}

type Values = BTreeMap<String, Vec<u8>>;

impl Sources<'_> {
    /// `path` is the task's.
    pub fn find(&self, container: &Container, path: &str) -> Result<Found, Diagnostic> {
        let mut found = Found::default();
        for (index, source) in container.env_from.iter().flatten().enumerate() {
            let field = format!("{path}.envFrom[{index}]");
            let of_map = source.config_map_ref.as_ref().map(|map| (Kind::ConfigMap, &map.name, map.optional));
            let of_secret = source.secret_ref.as_ref().map(|secret| (Kind::Secret, &secret.name, secret.optional));
            let Some((kind, name, optional)) = of_map.or(of_secret) else { continue };
            let Some(values) = self.values(kind, name)? else {
                found.unanswered.extend((optional != Some(true)).then_some(field));
                continue;
            };
            for (key, value) in values {
                let variable = format!("{}{key}", source.prefix.as_deref().unwrap_or_default());
                if !RESERVED_VARIABLES.contains(&variable.as_str()) {
                    found.variables.insert(variable, self.text(value, &key, &field)?);
                }
            }
        }
        for (index, variable) in container.env.iter().flatten().enumerate() {
            let Some(source) = &variable.value_from else { continue };
            let field = format!("{path}.env[{index}].valueFrom");
            match self.entry(source, &field)? {
                Some(value) => drop(found.entries.insert(index, value)),
                None => found.unanswered.push(field),
            }
        }
        Ok(found)
    }

    /// The value of one `valueFrom`. The outer None means that the files do not have its object.
    fn entry(&self, source: &EnvVarSource, field: &str) -> Result<Option<Option<String>>, Diagnostic> {
        let of_map = source.config_map_key_ref.as_ref().map(|it| (Kind::ConfigMap, &it.name, &it.key, it.optional));
        let of_secret = source.secret_key_ref.as_ref().map(|it| (Kind::Secret, &it.name, &it.key, it.optional));
        let Some((kind, name, key, optional)) = of_map.or(of_secret) else { return Ok(None) };
        let Some(mut values) = self.values(kind, name)? else { return Ok(None) };
        match values.remove(key) {
            Some(value) => Ok(Some(Some(self.text(value, key, field)?))),
            None if optional == Some(true) => Ok(Some(None)),
            None => Err(self.refuse(field, format!("{kind:?} {name} has no key {key}; add it, or set optional: true"))),
        }
    }

    /// As with kubectl apply, the last of two objects with one name counts. One in another namespace does not.
    fn values(&self, kind: Kind, name: &str) -> Result<Option<Values>, Diagnostic> {
        let namespace = self.allocation.object["metadata"]["namespace"].as_str();
        let is_meant = |object: &&DataObject| {
            let is_near = namespace.zip(object.metadata("namespace")).is_none_or(|(ours, its)| ours == its);
            object.kind == kind && object.metadata("name") == Some(name) && is_near
        };
        self.objects.iter().rfind(is_meant).map(DataObject::values).transpose()
    }

    fn text(&self, value: Vec<u8>, key: &str, field: &str) -> Result<String, Diagnostic> {
        let text = String::from_utf8(value).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| {
            self.refuse(field, format!("key {key} is not text, so it cannot be a variable; leave it out"))
        })
    }

    fn refuse(&self, field: &str, message: String) -> Diagnostic {
        self.allocation.locate_in_spec(&Problem { field: field.into(), message })
    }
}
