//! The images of tasks that have no `command`. Each is looked up once for a run, and the answer is kept in the
//! status, so that a replacement runs the same digest and waits for no registry.

use std::collections::BTreeMap;

use super::context::Context;
use super::effects::{Effects, Explanation};
use crate::api::{Reason, RunImage};
use crate::controller::allocation::view::PodView;
use crate::podspec::{self, ResolvedImage};

/// The most bytes of ENTRYPOINT and CMD for all tasks together. They travel in the status and in the pod's spec.
const PROGRAMS_LIMIT: usize = 128 * 1024;

/// Looks up the images that a run's pods need. Until `kept` has them all, the effects have a blocker.
pub fn look_up(ctx: &Context, kept: &mut Vec<RunImage>) -> Effects {
    keep_answers(ctx, |_, image| Some(image.to_owned()), kept)
}

/// Looks up the digests that a live pod runs, if its run has no images on record. That is so if an earlier release
/// began the run, or if an edit was undone.
pub fn recover(ctx: &Context, pod: &PodView, kept: &mut Vec<RunImage>) -> Effects {
    let pinned = |task: &str, image: &str| Some(format!("{}@{}", image.split('@').next()?, pod.digests.get(task)?));
    // The pod runs well without them, so a failure is no news.
    Effects { blocker: None, ..keep_answers(ctx, pinned, kept) }
}

/// The kept images, by their names in the spec.
pub fn by_name(kept: &[RunImage]) -> BTreeMap<String, ResolvedImage> {
    let resolved = |image: &RunImage| ResolvedImage { pinned: image.pinned.clone(), programs: image.programs.clone() };
    kept.iter().map(|image| (image.image.clone(), resolved(image))).collect()
}

/// Fills `kept` once every answer is in. `reference` says what to ask the registry for, given a task and its image.
fn keep_answers(ctx: &Context, reference: impl Fn(&str, &str) -> Option<String>, kept: &mut Vec<RunImage>) -> Effects {
    let tasks = ctx.spec.iter().flat_map(|spec| &spec.tasks);
    let needed = tasks.filter_map(|task| Some((&task.plan.name, podspec::image_to_look_up(task)?)));
    let mut effects = Effects::default();
    if needed.clone().all(|(_, image)| kept.iter().any(|kept| kept.image == *image)) {
        return effects;
    }
    let (mut found, mut size) = (BTreeMap::new(), 0);
    for (task, image) in needed {
        let reference = reference(task, image);
        match reference.as_ref().and_then(|reference| ctx.seen.images.get(reference)) {
            Some(Ok(ResolvedImage { pinned, programs })) => {
                size += serde_json::json!(programs).to_string().len();
                let (pinned, programs) = (pinned.clone(), programs.clone());
                found.insert(image, RunImage { image: image.clone(), pinned, programs });
            }
            Some(Err(why)) => {
                effects.blocker = Some(Explanation::new(Reason::ImageLookupFailed, format!("task {task}: {why}")));
            }
            None if effects.blocker.is_none() => {
                let message = format!("looks up image {image} for task {task}");
                effects.blocker = Some(Explanation::new(Reason::LookingUpImage, message));
            }
            None => {}
        }
        effects.wanted_images.extend(reference);
    }
    if effects.blocker.is_none() && size > PROGRAMS_LIMIT {
        let message =
            "the ENTRYPOINT and CMD of the tasks' images are over 128 KiB in all; set `command` on some tasks";
        effects.blocker = Some(Explanation::new(Reason::ImageLookupFailed, message));
    }
    if effects.blocker.is_none() {
        *kept = found.into_values().collect();
    }
    effects
}
