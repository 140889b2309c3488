//! The actions that the API server has refused, and when each may be tried again. Pure.
//!
//! A refusal is the user's to see and holds up only its subject, so it is no error of the reconcile.

use std::collections::BTreeMap;
use std::time::Duration;

use super::action::Subject;
use crate::base::{Backoff, Moment, excerpt};
use crate::protocol::MESSAGE_LIMIT;

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10));
/// Nothing waits for a claim's growth, and a class that cannot grow seldom learns to.
const GROWTH_BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(600));

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// Validation, authorization, admission or a quota said no, in these words.
    Denied(String),
    /// Someone else's object has the name. The text says whose, and the remedy.
    NameTaken(String),
    /// It will pass by itself.
    NotYet(String),
}

#[derive(Debug)]
pub struct Refused {
    pub refusal: Refusal,
    pub first_at: Moment,
    pub retry_at: Moment,
    count: u32,
}

#[derive(Debug, Default)]
pub struct Refusals(BTreeMap<Subject, Refused>);

impl Refusal {
    pub fn denied(message: &str) -> Self {
        Self::Denied(excerpt(message, 2 * MESSAGE_LIMIT))
    }

    pub fn message(&self) -> &str {
        let (Self::Denied(message) | Self::NameTaken(message) | Self::NotYet(message)) = self;
        message
    }
}

impl Refusals {
    pub fn add(&mut self, subject: Subject, refusal: Refusal, now: Moment) {
        let (count, first_at) = self.0.get(&subject).map_or((0, now), |earlier| (earlier.count, earlier.first_at));
        let backoff = if matches!(subject, Subject::ClaimSize(_)) { GROWTH_BACKOFF } else { BACKOFF };
        let retry_at = now + backoff.pause(count);
        self.0.insert(subject, Refused { refusal, first_at, retry_at, count: count.saturating_add(1) });
    }

    pub fn remove(&mut self, subject: &Subject) {
        self.0.remove(subject);
    }

    pub fn get(&self, subject: &Subject) -> Option<&Refused> {
        self.0.get(subject)
    }
}
