//! How a set's revisions reach its replicas, in words. Pure.

use crate::api::set::{Retention, StartOrder, ValidatedSet, claim_name, proof_name, replica_name};
use crate::cli::page::{Page, Tone};
use crate::cli::target::Target;

pub fn render(page: &mut Page, name: &str, set: &ValidatedSet) {
    let update = &set.policy.update;
    page.gap();
    page.line([Tone::Strong.of(Target::Set(name.into()).to_string())]);
    page.field("Replicas", replicas(name, set));
    page.field("Claims", claims(name, set));
    page.field("Runs once", runs_once(name, set));
    if update.max_surge == 0 {
        page.field("Proof", "each new image must start, with its Secrets and ConfigMaps, before a replica is touched");
    }
    if update.canary > 0 {
        let promotion = if update.auto_promote { "once those are available" } else { "after `rollout promote`" };
        page.field("Canaries", format!("{} first, and the rest {promotion}", update.canary));
    }
    page.field(
        "Rollout",
        format!(
            "at most {} down and {} extra at once; a replica is available once it has been ready for {}",
            update.max_unavailable, update.max_surge, update.min_healthy_time
        ),
    );
    let then = if update.auto_revert { "goes back to the stable revision" } else { "stays where it is" };
    page.field("Stalls", format!("after {} with no progress, and then {then}", update.progress_deadline));
    if update.paused {
        page.field("Paused", Tone::Busy.of("no edit rolls out until the set is resumed"));
    }
}

fn replicas(name: &str, set: &ValidatedSet) -> String {
    let first = replica_name(name, 0);
    let order = match set.policy.start_order {
        StartOrder::Parallel => "started together",
        StartOrder::Ordered => "each started once the one before is ready",
    };
    match set.policy.replicas {
        0 => "none".into(),
        1 => first,
        count => format!("{first} to {}, {order}", replica_name(name, count - 1)),
    }
}

fn claims(name: &str, set: &ValidatedSet) -> String {
    let replica = format!("{name}-INDEX");
    let names: Vec<_> = set.release.claims.iter().map(|claim| claim_name(&claim.name, &replica)).collect();
    if names.is_empty() {
        return String::new();
    }
    let fate = |retention| if retention == Retention::Delete { "deleted" } else { "kept" };
    let retention = set.policy.claim_retention;
    let (scaled, deleted) = (fate(retention.when_scaled), fate(retention.when_deleted));
    format!("{}; {scaled} when the set is scaled down, and {deleted} when it is deleted", names.join(", "))
}

fn runs_once(name: &str, set: &ValidatedSet) -> String {
    match &set.release.run_once[..] {
        [] => String::new(),
        tasks => format!("{}, in {}, before any replica gets a revision", tasks.join(", "), proof_name(name)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::set::check;
    use crate::testing::cli::{screen, shop_set};

    fn page_of(spec: Value) -> String {
        screen(|page| render(page, "shop", &check("shop", &shop_set(json!({"spec": spec})).spec).unwrap()))
    }

    #[test]
    fn a_plan_shows_the_policy_and_what_runs_once() {
        let claim = json!({"metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
        let spec = json!({"startOrder": "Ordered", "volumeClaimTemplates": [claim],
            "claimRetention": {"whenScaled": "Delete"}, "update": {"runOnce": ["migrate"], "canary": 1}});
        assert_eq!(
            page_of(spec),
            "\
allocset/shop
Replicas:  shop-0 to shop-2, each started once the one before is ready
Claims:    data-shop-INDEX; deleted when the set is scaled down, and kept when
           it is deleted
Runs once: migrate, in shop-once, before any replica gets a revision
Proof:     each new image must start, with its Secrets and ConfigMaps, before a
           replica is touched
Canaries:  1 first, and the rest after `rollout promote`
Rollout:   at most 1 down and 0 extra at once; a replica is available once it
           has been ready for 10s
Stalls:    after 10m with no progress, and then stays where it is
"
        );
    }

    #[test]
    fn percentages_are_worked_out_and_a_surge_needs_no_proof() {
        let page = page_of(json!({"update": {"maxSurge": "50%", "maxUnavailable": "25%", "autoRevert": true}}));
        assert!(page.contains("at most 0 down and 2 extra") && page.contains("goes back"), "{page}");
        assert!(!page.contains("Proof") && !page.contains("Runs once"), "{page}");
    }
}
