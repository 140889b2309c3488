//! From a Deployment or a StatefulSet to an AllocationSet.

use serde_json::{Value, json};

use super::draft::Draft;
use super::fields::{Fields, Obstacle, obstacle};
use super::pod::{Template, endless_restart, replace_field_path};
use crate::api::{ALLOCATION_LABEL, HISTORY_LIMIT};
use crate::convert::document::{LOST_NODE, set};

pub fn deployment(mut given: Fields, _: &mut Value, draft: &mut Draft) -> Result<Value, Obstacle> {
    let template = Template::of(&mut given)?;
    let mut spec = common(&mut given, template, draft)?;
    let mut strategy = given.fields("strategy")?;
    let mut rolling = strategy.fields("rollingUpdate")?;
    draft.moved("spec.strategy", "spec.update");
    draft.moved(&rolling.path, "spec.update");
    if strategy.choice("type", &["RollingUpdate", "Recreate"])? == "Recreate" {
        spec["update"]["maxUnavailable"] = "100%".into();
        if spec["replicas"].as_u64() > Some(1) {
            let message = "each replica stops before its own successor starts, but an old one may still be stopping \
                           beside another that is new; if that matters, scale to 0 before an update";
            draft.todo("spec.strategy.type", message);
        }
    } else {
        for budget in ["maxSurge", "maxUnavailable"] {
            spec["update"][budget] = rolling.take(budget).unwrap_or("25%".into());
        }
    }
    set(&mut spec["update"], "progressDeadline", given.duration("progressDeadlineSeconds")?);
    set(&mut spec["update"], "paused", given.flag("paused")?.then_some(true));
    draft.note("", LOST_NODE);
    rolling.finish().and(strategy.finish()).and(given.finish())?;
    Ok(spec)
}

pub fn stateful_set(mut given: Fields, _: &mut Value, draft: &mut Draft) -> Result<Value, Obstacle> {
    let mut template = Template::of(&mut given)?;
    // Its controller overrides these.
    template.spec.discard(&["hostname", "subdomain"]);
    let claims = given.list("volumeClaimTemplates")?.into_iter().map(claim).collect::<Result<Vec<_>, _>>()?;
    let mut spec = common(&mut given, template, draft)?;
    if let Some(Value::Array(volumes)) = spec.pointer_mut("/template/spec/pod/volumes") {
        volumes.retain(|volume| claims.iter().all(|claim| claim["metadata"]["name"] != volume["name"]));
    }
    set(&mut spec, "volumeClaimTemplates", claims);
    set(&mut spec, "serviceName", given.text("serviceName")?);
    if given.choice("podManagementPolicy", &["OrderedReady", "Parallel"])? == "OrderedReady" {
        spec["startOrder"] = "Ordered".into();
    }
    if replace_field_path(&mut spec["template"], "metadata.name", ALLOCATION_LABEL) {
        let message = "metadata.name now reads a label with the replica's stable name, NAME-i, since its pod's name is \
                       new each time; a program that looks up its own pod needs metadata.name back";
        draft.note("spec.template", message);
    }
    let retention = given.fields("persistentVolumeClaimRetentionPolicy")?;
    draft.moved(&retention.path, "spec.claimRetention");
    if retention.get("whenDeleted").is_some_and(|policy| policy == "Delete") {
        let message = "deleting the StatefulSet deletes its data; to keep that for the set, first make it Retain there";
        draft.note(retention.path_of("whenDeleted"), message);
    }
    set(&mut spec, "claimRetention", retention.rest());
    let mut ordinals = given.fields("ordinals")?;
    if ordinals.number("start")? > Some(0) {
        return obstacle("spec.ordinals.start", "has no equal, as a set's indexes begin at 0");
    }
    update_strategy(given.fields("updateStrategy")?, &mut spec, draft)?;
    ordinals.finish().and(given.finish())?;
    Ok(spec)
}

fn common(given: &mut Fields, mut template: Template, draft: &mut Draft) -> Result<Value, Obstacle> {
    // A set knows its pods by name.
    given.discard(&["selector"]);
    template.spec.choice("restartPolicy", &["Always"])?;
    let mut allocation = template.convert("spec.template.spec", draft)?;
    allocation["restart"] = endless_restart();
    let ready_for = given.duration("minReadySeconds")?.unwrap_or("0s".into());
    let mut spec = json!({"update": {"minHealthyTime": ready_for}, "template": {"spec": allocation}});
    set(&mut spec, "replicas", given.number("replicas")?);
    set(&mut spec, "revisionHistoryLimit", history_limit(given, "revisionHistoryLimit", draft)?);
    Ok(spec)
}

pub fn history_limit(given: &mut Fields, key: &str, draft: &mut Draft) -> Result<Option<u64>, Obstacle> {
    let limit = given.number(key)?;
    if limit > Some(u64::from(HISTORY_LIMIT)) {
        draft.note(given.path_of(key), format!("is lowered to {HISTORY_LIMIT}, the most that can be kept"));
    }
    Ok(limit.min(Some(u64::from(HISTORY_LIMIT))))
}

fn update_strategy(mut strategy: Fields, spec: &mut Value, draft: &mut Draft) -> Result<(), Obstacle> {
    if strategy.choice("type", &["RollingUpdate", "OnDelete"])? == "OnDelete" {
        let message = "has no equal, as a deleted pod comes back with its replica's revision; remove it, and steer \
                       rollouts with update.canary or update.paused";
        return obstacle(strategy.path_of("type"), message);
    }
    let mut rolling = strategy.fields("rollingUpdate")?;
    draft.moved(&strategy.path, "spec.update");
    draft.moved(&rolling.path, "spec.update");
    set(&mut spec["update"], "maxUnavailable", rolling.take("maxUnavailable"));
    if let Some(partition @ 1..) = rolling.number("partition")? {
        let canaries = spec["replicas"].as_u64().unwrap_or(1).saturating_sub(partition);
        let (field, value) = if canaries == 0 { ("paused", json!(true)) } else { ("canary", json!(canaries)) };
        spec["update"][field] = value;
        let verb = if canaries == 0 { "resume" } else { "promote" };
        draft.note(rolling.path_of("partition"), format!("is now {field}; go on with kubectl alloc rollout {verb}"));
    }
    rolling.finish().and(strategy.finish())
}

fn claim(mut claim: Fields) -> Result<Value, Obstacle> {
    claim.discard(&["apiVersion", "kind", "status"]);
    let mut metadata = claim.fields("metadata")?;
    metadata.discard(&["namespace"]);
    let mut claim = claim.rest();
    claim["metadata"] = metadata.rest();
    Ok(claim)
}
