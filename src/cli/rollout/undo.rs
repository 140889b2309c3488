//! A set with an earlier revision written back into its spec. Pure.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::history::Revision;
use crate::api::set::{CHANGE_CAUSE_ANNOTATION, ClaimTemplate, Release};
use crate::cli::set::Set;

/// The fields of a set's spec that make up `release`.
pub fn revision_fields(release: &Release) -> Value {
    let mut spec = json!({});
    write_release(&mut spec, release);
    spec
}

/// `set` with the spec and the change cause of `revision`. Its replicas and its policy stay as they are.
pub fn restored(set: &Set, revision: &Revision) -> Result<Set> {
    let mut set = set.clone();
    write_release(&mut set.spec, revision.release()?);
    match revision.change_cause.clone() {
        Some(cause) => set.annotations_mut().insert(CHANGE_CAUSE_ANNOTATION.into(), cause),
        None => set.annotations_mut().remove(CHANGE_CAUSE_ANNOTATION),
    };
    Ok(set)
}

/// Whether two readings of a set agree on all that an undo writes. An autoscaler's edits do not count.
pub fn has_same_release(one: &Set, other: &Set) -> bool {
    let fields = ["/template", "/update/runOnce", "/serviceName", "/volumeClaimTemplates"];
    fields.iter().all(|field| one.spec.pointer(field) == other.spec.pointer(field))
}

/// What to tell the user once the controller has seen the undo.
pub fn outcome(set: &Set, revision: &Revision) -> String {
    let which = format!("revision {} ({})", revision.number, revision.revision);
    if revision.current {
        format!("has {which} already, so nothing was changed")
    } else if set.spec["update"]["paused"] == true {
        format!("goes back to {which} once you run `{}`", set.rollout_command("resume"))
    } else {
        format!("goes back to {which}")
    }
}

fn write_release(spec: &mut Value, release: &Release) {
    spec["template"] = json!({"spec": release.template});
    write(spec, "serviceName", json!(release.service_name));
    if !release.run_once.is_empty() || spec["update"].is_object() {
        write(&mut spec["update"], "runOnce", json!(release.run_once));
    }
    // Templates with the same names stay, since they may have grown, and claims cannot shrink.
    let present = spec["volumeClaimTemplates"].as_array().cloned().unwrap_or_default();
    let names: BTreeSet<_> = present.iter().filter_map(|claim| claim["metadata"]["name"].as_str()).collect();
    if names != release.claims.iter().map(|claim| claim.name.as_str()).collect() {
        let kept = |claim: &ClaimTemplate| present.iter().find(|it| it["metadata"]["name"] == claim.name).cloned();
        let claims = release.claims.iter().map(|claim| kept(claim).unwrap_or_else(|| claim_template(claim)));
        write(spec, "volumeClaimTemplates", claims.collect());
    }
}

fn claim_template(claim: &ClaimTemplate) -> Value {
    let mut metadata = json!({"name": claim.name});
    write(&mut metadata, "labels", json!(claim.labels));
    write(&mut metadata, "annotations", json!(claim.annotations));
    json!({"metadata": metadata, "spec": claim.spec})
}

/// Sets a field, or removes it if the value is empty.
fn write(object: &mut Value, field: &str, value: Value) {
    if ![Value::Null, json!([]), json!({})].contains(&value) {
        object[field] = value;
    } else if let Some(fields) = object.as_object_mut() {
        fields.remove(field);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::set::check;
    use crate::cli::rollout::history::History;
    use crate::testing::cli::{shop_set, stored_revision};

    fn claim(name: &str, size: &str) -> Value {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        json!({"metadata": {"name": name, "labels": {"tier": "db"}}, "spec": spec})
    }

    fn release_of(set: &Set) -> Release {
        check("shop", &set.spec).unwrap().release
    }

    fn undone(from: &Set, to: &Set) -> Set {
        let history = History::of(from, vec![stored_revision(1, "old", json!(release_of(to)))]);
        restored(from, &history.revisions[0]).unwrap()
    }

    #[test]
    fn an_undo_gives_the_very_revision_again_and_leaves_the_policy_alone() {
        let plain = shop_set(json!({}));
        let rich = shop_set(json!({"spec": {
            "replicas": 5, "serviceName": "shop", "update": {"runOnce": ["migrate"], "canary": 1},
            "volumeClaimTemplates": [claim("data", "1Gi")], "template": {"spec": {"pod": {"labels": {"a": "b"}}}},
        }}));
        for (from, to) in [(&plain, &rich), (&rich, &plain)] {
            let set = undone(from, to);
            assert_eq!(release_of(&set), release_of(to));
            assert_eq!(set.spec["replicas"], from.spec["replicas"]);
            assert_eq!(set.spec["update"]["canary"], from.spec["update"]["canary"]);
            assert_eq!(set.annotations()[CHANGE_CAUSE_ANNOTATION], "release 1");
        }
    }

    #[test]
    fn a_claim_template_that_has_grown_keeps_its_size() {
        let with = |claims: &[Value]| shop_set(json!({"spec": {"volumeClaimTemplates": claims}}));
        let (small, large) = (claim("data", "1Gi"), claim("data", "5Gi"));
        for from in [vec![large.clone()], vec![claim("logs", "1Gi"), large.clone()]] {
            let set = undone(&with(&from), &with(std::slice::from_ref(&small)));
            assert_eq!(set.spec["volumeClaimTemplates"], json!([large]));
        }
    }

    #[test]
    fn scaling_is_no_edit_of_the_release() {
        let is_same = |spec| has_same_release(&shop_set(json!({})), &shop_set(json!({"spec": spec})));
        assert!(is_same(json!({"replicas": 9})));
        assert!(!is_same(json!({"template": {"spec": {"pod": {"labels": {"a": "b"}}}}})));
    }
}
