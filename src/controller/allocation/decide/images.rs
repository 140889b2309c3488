//! The images of tasks that have no `command`. Each is looked up once for a run, and the answer is kept in the
//! status, so that a replacement runs the same digest and waits for no registry.

use std::collections::BTreeMap;

use super::Pass;
use crate::api::{Reason, RunImage};
use crate::controller::allocation::view::PodView;
use crate::podspec::{self, Resolved};

/// The most bytes of ENTRYPOINT and CMD for all tasks together. They travel in the status and in the pod's spec.
const PROGRAMS_LIMIT: usize = 128 * 1024;

impl<'a> Pass<'a> {
    /// Pairs of a task's name and its image.
    fn images_to_look_up(&self) -> impl Iterator<Item = (&'a String, &'a String)> + use<'a> {
        let tasks = self.spec.into_iter().flat_map(|spec| &spec.tasks);
        tasks.filter_map(|task| Some((&task.plan.name, podspec::image_to_look_up(task)?)))
    }

    fn has_images(&self) -> bool {
        self.images_to_look_up().all(|(_, image)| self.status.run.images.iter().any(|kept| kept.image == *image))
    }

    /// By the image's name in the spec.
    pub(super) fn run_images(&self) -> BTreeMap<String, Resolved> {
        let resolved = |it: &RunImage| Resolved { pinned: it.pinned.clone(), programs: it.programs.clone() };
        self.status.run.images.iter().map(|kept| (kept.image.clone(), resolved(kept))).collect()
    }

    /// Whether the run has all its images. If not, the status says what it waits for.
    pub(super) fn look_up_images(&mut self) -> bool {
        let result = self.keep_answers(|_, image| Some(image.to_owned()));
        result.map_err(|(reason, message)| self.hold_up(reason, message)).is_ok()
    }

    /// A live pod's run has no images on record if an earlier release began it, or if an edit was undone.
    pub(super) fn recover_images(&mut self, pod: &PodView) {
        let pinned = |task: &str, image: &str| Some(format!("{}@{}", image.split('@').next()?, pod.digests.get(task)?));
        // The pod runs well without them, so a failure is no news.
        let _ = self.keep_answers(pinned);
    }

    /// `reference` says what to ask the registry for, given a task's name and its image.
    fn keep_answers(&mut self, reference: impl Fn(&str, &str) -> Option<String>) -> Result<(), (Reason, String)> {
        if self.has_images() {
            return Ok(());
        }
        let (mut images, mut size, mut pending) = (BTreeMap::new(), 0, None);
        self.wants.images.clear();
        for (task, image) in self.images_to_look_up() {
            let reference = reference(task, image);
            match reference.as_ref().and_then(|reference| self.seen.images.get(reference)) {
                Some(Ok(Resolved { pinned, programs })) => {
                    size += serde_json::json!(programs).to_string().len();
                    images.insert(
                        image,
                        RunImage { image: image.clone(), pinned: pinned.clone(), programs: programs.clone() },
                    );
                }
                Some(Err(why)) => pending = Some((Reason::ImageLookupFailed, format!("task {task}: {why}"))),
                None => {
                    _ = pending
                        .get_or_insert((Reason::LookingUpImage, format!("looks up image {image} for task {task}")))
                }
            }
            self.wants.images.extend(reference);
        }
        if let Some(pending) = pending {
            return Err(pending);
        }
        if size > PROGRAMS_LIMIT {
            let message =
                "the ENTRYPOINT and CMD of the tasks' images are over 128 KiB in all; set `command` on some tasks";
            return Err((Reason::ImageLookupFailed, message.into()));
        }
        self.status.run.images = images.into_values().collect();
        Ok(())
    }
}
