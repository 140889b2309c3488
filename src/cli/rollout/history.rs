//! The revisions that a set keeps, and which of them an undo goes back to. Pure.

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::Reason;
use crate::api::set::{CHANGE_CAUSE_ANNOTATION, RAN_ONCE_ANNOTATION, REVISION_LABEL, Release, check};
use crate::base::WallTime;
use crate::cli::page::{Page, Tone, age};
use crate::cli::set::Set;
use crate::cli::target::Target;

pub struct History {
    set: Target,
    /// Oldest first.
    pub revisions: Vec<Revision>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: i64,
    pub revision: String,
    created_at: WallTime,
    images: Vec<String>,
    stable: bool,
    /// It is what the spec has now.
    pub current: bool,
    ran_once: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_cause: Option<String>,
    #[serde(skip)]
    release: Option<Release>,
}

/// The revision that a flag asks for. As in kubectl, 0 asks for none.
pub fn chosen(flag: Option<&str>) -> Option<&str> {
    flag.filter(|wanted| *wanted != "0")
}

impl History {
    pub fn of(set: &Set, stored: Vec<ControllerRevision>) -> Self {
        let current = template_revision(set);
        let ours = stored.iter().filter(|stored| set.controls(*stored));
        let mut revisions: Vec<_> = ours.map(|stored| Revision::of(set, stored, current.as_deref())).collect();
        revisions.sort_by_key(|revision| revision.number);
        Self { set: set.target(), revisions }
    }

    /// The revision that has `wanted` for its number or its digest. `flag` is where the user wrote that.
    pub fn find(&self, flag: &str, wanted: &str) -> Result<&Revision> {
        let found = self.revisions.iter().find(|it| it.number.to_string() == wanted || it.revision == wanted);
        found.ok_or_else(|| {
            let numbers: Vec<_> = self.revisions.iter().map(|revision| revision.number.to_string()).collect();
            let others = if numbers.is_empty() { "none yet".into() } else { numbers.join(", ") };
            anyhow!("{flag}: {} has no revision {wanted}; it has {others}", self.set)
        })
    }

    /// The stable revision or, if the spec has that already, the one before it.
    pub fn to_go_back_to(&self) -> Result<&Revision> {
        let stable = self.revisions.iter().find(|revision| revision.stable && !revision.current);
        // The current one is the newest, though the controller may have yet to number it so.
        let previous = || self.revisions.iter().rfind(|revision| !revision.current);
        stable.or_else(previous).with_context(|| format!("{} has no earlier revision to go back to", self.set))
    }
}

/// The revision of the spec as it is now. The status may be behind it, and a spec that is invalid has none.
fn template_revision(set: &Set) -> Option<String> {
    if set.is_observed() && set.status.reason != Reason::InvalidSpec {
        return Some(set.status.update_revision.clone());
    }
    Some(check(&set.name_any(), &set.spec).ok()?.release.revision(&set.uid()?))
}

impl Revision {
    fn of(set: &Set, stored: &ControllerRevision, current: Option<&str>) -> Self {
        let revision = stored.labels().get(REVISION_LABEL).cloned().unwrap_or_else(|| stored.name_any());
        let release = Release::deserialize(&stored.data.0).ok();
        let release = release.filter(|release| release.template.is_object());
        let mut images = Vec::new();
        for task in release.iter().filter_map(|release| release.template["tasks"].as_array()).flatten() {
            let image = task["image"].as_str().map(String::from);
            images.extend(image.filter(|image| !images.contains(image)));
        }
        Self {
            number: stored.revision.unwrap_or_default(),
            created_at: stored.creation_timestamp().map(|time| WallTime(time.0)).unwrap_or_default(),
            images,
            stable: revision == set.status.stable_revision,
            current: Some(revision.as_str()) == current,
            ran_once: stored.annotations().contains_key(RAN_ONCE_ANNOTATION),
            change_cause: stored.annotations().get(CHANGE_CAUSE_ANNOTATION).cloned(),
            revision,
            release,
        }
    }

    pub fn release(&self) -> Result<&Release> {
        let number = self.number;
        self.release.as_ref().with_context(|| {
            format!(
                "revision {number} cannot be read; choose another, or upgrade the plugin to the controller's version"
            )
        })
    }
}

pub fn table<'a>(page: &mut Page, revisions: impl IntoIterator<Item = &'a Revision>, now: WallTime) {
    let rows = revisions.into_iter().map(|revision| {
        let state = match (revision.stable, revision.current) {
            (true, true) => Tone::Good.of("stable, current"),
            (true, false) => Tone::Good.of("stable"),
            (false, true) => Tone::Busy.of("current"),
            (false, false) => "".into(),
        };
        [
            revision.number.to_string().into(),
            (&revision.revision).into(),
            age(now.since(revision.created_at)).into(),
            state,
            revision.images.join(",").into(),
            revision.change_cause.as_deref().unwrap_or_default().into(),
        ]
    });
    page.table(["NUMBER", "REVISION", "AGE", "STATE", "IMAGES", "CHANGE CAUSE"], rows);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::cli::{at, screen, shop_set, stored_revision};

    /// Revisions 1 to 3 are `old`, `aaa` and `bbb`.
    fn history(changes: Value) -> History {
        let stored = [(3, "bbb"), (1, "old"), (2, "aaa")].map(|(number, revision)| {
            let task = json!({"image": format!("shop:{number}")});
            stored_revision(number, revision, json!({"template": {"tasks": [task, {"image": "proxy"}, task]}}))
        });
        History::of(&shop_set(changes), stored.into())
    }

    fn undone_to(changes: Value) -> i64 {
        history(changes).to_go_back_to().unwrap().number
    }

    #[test]
    fn revisions_are_listed_oldest_first_with_the_stable_and_the_current_one() {
        assert_eq!(
            screen(|page| table(page, &history(json!({})).revisions, at(90))),
            "\
NUMBER  REVISION  AGE    STATE    IMAGES        CHANGE CAUSE
1       old       1m30s           shop:1,proxy  release 1
2       aaa       1m30s  stable   shop:2,proxy  release 2
3       bbb       1m30s  current  shop:3,proxy  release 3
"
        );
    }

    #[test]
    fn an_undo_goes_to_the_stable_revision_or_else_to_the_one_before() {
        assert_eq!(undone_to(json!({"status": {"stableRevision": "old"}})), 1);
        assert_eq!(undone_to(json!({"status": {"stableRevision": "bbb"}})), 2);
        assert_eq!(undone_to(json!({"status": {"stableRevision": ""}})), 2);
    }

    #[test]
    fn an_undo_of_an_edit_that_is_unseen_or_invalid_goes_to_what_runs() {
        assert_eq!(undone_to(json!({"metadata": {"generation": 2}, "status": {"stableRevision": "bbb"}})), 3);
        let invalid = json!({"spec": {"template": null}, "status": {"stableRevision": "bbb", "reason": "InvalidSpec"}});
        assert_eq!(undone_to(invalid), 3);
    }

    #[test]
    fn a_predecessors_revisions_are_not_this_sets() {
        let history = history(json!({"metadata": {"uid": "s2"}}));
        assert_eq!(
            history.to_go_back_to().unwrap_err().to_string(),
            "allocset/shop has no earlier revision to go back to"
        );
    }

    #[test]
    fn a_revision_is_found_by_its_number_or_its_digest() {
        let history = history(json!({}));
        assert_eq!(["2", "aaa"].map(|wanted| history.find("--revision", wanted).unwrap().number), [2, 2]);
        let missing = history.find("--revision", "7").unwrap_err();
        assert_eq!(missing.to_string(), "--revision: allocset/shop has no revision 7; it has 1, 2, 3");
    }

    #[test]
    fn a_revision_with_no_template_is_listed_but_cannot_be_used() {
        let history = History::of(&shop_set(json!({})), vec![stored_revision(1, "old", json!({}))]);
        assert!(history.revisions[0].release().unwrap_err().to_string().starts_with("revision 1 cannot be read"));
    }
}
