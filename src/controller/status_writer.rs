//! Writes a status, and copes with an API server that will not store all of it.
//!
//! An older CRD prunes the fields that it does not know, and an object that is nearly too large has no room for a long
//! status. What was not stored is remembered until the object changes, so that the next decision does not ask again.

use std::sync::Arc;
use std::time::Duration;

use super::apply::Writer;
use super::decide::{Notice, Snapshot};
use super::view::AllocationView;
use super::{Context, Key, request};
use crate::api::Status;
use crate::base::Moment;
use crate::base::clock;

const PAUSE_WHEN_FULL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct StatusWriter {
    /// The status that this resourceVersion should have had.
    unstored: Option<(String, Status)>,
    /// The generation that had no room for a whole status.
    cramped: Option<i64>,
    /// The resourceVersion that had no room for any, and when to try it again.
    full: Option<(String, Moment)>,
}

pub enum Written {
    Stored,
    /// The object is as it was, but what follows from the status may be done.
    Remembered,
    /// Nothing may follow from it. Try again then.
    NoRoom(Moment),
}

impl StatusWriter {
    /// Shows the decision what it last wrote, if that is more than was stored.
    pub fn recall(&mut self, seen: &mut Snapshot) {
        self.unstored.take_if(|(version, _)| *version != seen.allocation.version);
        if let Some((_, status)) = &self.unstored {
            Arc::make_mut(&mut seen.allocation).status.clone_from(status);
        }
    }

    pub async fn write(
        &mut self,
        (context, key, writer): (&Context, &Key, &Writer<'_>),
        seen: &AllocationView,
        status: &Status,
    ) -> request::Result<Written> {
        let is_full = self.full.as_ref().is_some_and(|(version, at)| *version == seen.version && *at > clock::moment());
        let cached = || context.cache.lock().allocation(key).cloned();
        if self.cramped != Some(seen.generation) {
            match writer.write_status(seen, status).await {
                Err(error) if is_too_large(&error) => self.cramped = Some(seen.generation),
                Err(error) => return Err(error),
                Ok(()) if cached().is_some_and(|it| it.version == seen.version) => {
                    return Ok(self.remember(seen, status));
                }
                Ok(()) => return Ok(Written::Stored),
            }
        }
        if !is_full {
            let short = shortened(status);
            match writer.write_status(seen, &short).await {
                Err(error) if is_too_large(&error) => self.note_full(context, key, seen),
                Err(error) => return Err(error),
                Ok(()) => {
                    return Ok(match cached() {
                        Some(now) if now.version == seen.version => self.remember(seen, status),
                        Some(now) if now.status == short => {
                            self.remember(&now, status);
                            Written::Stored
                        }
                        _ => Written::Stored,
                    });
                }
            }
        }
        // No pod is made for an Allocation that is being deleted, so nothing rests on its status being on record.
        Ok(match &self.full {
            Some((_, at)) if !seen.deleting => Written::NoRoom(*at),
            _ => self.remember(seen, status),
        })
    }

    fn remember(&mut self, object: &AllocationView, status: &Status) -> Written {
        self.unstored = Some((object.version.clone(), status.clone()));
        Written::Remembered
    }

    fn note_full(&mut self, context: &Context, key: &Key, seen: &AllocationView) {
        let earlier = self.full.replace((seen.version.clone(), clock::moment() + PAUSE_WHEN_FULL));
        if earlier.is_none_or(|(version, _)| version != seen.version) {
            let message = "the Allocation is too large for the API server to store its status; \
                           make its spec, annotations or finalizers smaller, or delete it";
            context.record(
                key,
                &seen.uid,
                Notice { warning: true, reason: "TooLarge".into(), message: message.into() },
            );
        }
    }
}

/// The API server's own limit gives a 413, and etcd's two give a 500. Only the words are alike from version to version.
fn is_too_large(error: &request::Error) -> bool {
    let words = error.to_string().to_lowercase();
    ["request is too large", "entity too large", "larger than max"].iter().any(|sign| words.contains(sign))
}

/// Without what only people read, and without the settings of a pod that is stopping.
fn shortened(status: &Status) -> Status {
    let mut status = status.clone();
    for task in &mut status.tasks {
        (task.events, task.checks) = Default::default();
    }
    status.directive.iter_mut().filter(|directive| directive.stop).for_each(|directive| directive.settings.clear());
    status
}
