//! The queries that gates have for one watch, and their results. Pure.
//!
//! A query is first answered by a read made after it was asked, so no gate opens on an older copy. Events then keep
//! the result current. An object that nobody asks about leaves nothing behind.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::jobs::{GateId, RefCounted, WatchScope};
use crate::api::Until;
use crate::controller::runtime::watch::{ChangeType, Head, MOST_GATE_VALUES, read_for_gate};
use crate::kstatus::{self, Evaluation, GateResult};

/// Whether a subject's objects meet a condition. [`WatchScope`] says what a subject is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub subject: String,
    pub until: Until,
}

#[derive(Default)]
pub struct QueryResult {
    /// The finding for each of the subject's objects, by name.
    pub findings: BTreeMap<String, Evaluation>,
    /// The resourceVersion of the read that it began with. The watch may yet deliver older events.
    pub read_at: Option<u64>,
}

/// An object as it came. It is parsed only if a gate asks about it.
pub struct RawObject<'a> {
    head: &'a Head,
    json: &'a [u8],
    /// The parsed object, or why it cannot be parsed.
    parsed: OnceCell<Result<Value, String>>,
}

impl<'a> RawObject<'a> {
    pub fn new(head: &'a Head, json: &'a [u8]) -> Self {
        Self { head, json, parsed: OnceCell::new() }
    }

    fn evaluate(&self, scope: &WatchScope, until: &Until) -> Evaluation {
        let parse = || match read_for_gate(self.json) {
            Ok(Some(object)) => Ok(object),
            Ok(None) => Err(format!("it has over {MOST_GATE_VALUES} fields and list entries, too many to judge")),
            Err(_) => Err("it is nested too deeply to judge".into()),
        };
        match self.parsed.get_or_init(parse) {
            Ok(object) if scope.by_service => Evaluation::Decided(kstatus::evaluate_slice(object)),
            Ok(object) => kstatus::evaluate(&scope.resource.kind, until, object),
            Err(_) if matches!(until, Until::Exists | Until::Deleted) && !scope.by_service => {
                kstatus::evaluate(&scope.resource.kind, until, &json!({}))
            }
            Err(why) => {
                Evaluation::Decided(GateResult::closed(format!("{why}; wait until it Exists, or for another object")))
            }
        }
    }
}

/// The results of some queries, by subject and condition. They start empty, and a list fills them in.
#[derive(Default)]
pub struct QueryResults(pub BTreeMap<String, BTreeMap<Until, QueryResult>>);

impl QueryResults {
    pub fn fill_in(&mut self, scope: &WatchScope, object: &RawObject) {
        for (until, result) in self.0.get_mut(scope.subject_of(object.head)).into_iter().flatten() {
            result.findings.insert(object.head.name.clone(), object.evaluate(scope, until));
        }
    }
}

/// All the queries of one watch.
#[derive(Default)]
pub struct WatchQueries {
    /// Why the watch is failing.
    pub error: Option<String>,
    by_subject: BTreeMap<String, BTreeMap<Until, RefCounted<QueryResult>>>,
    unanswered: BTreeSet<Query>,
    /// The subject of each object in a result, since an EndpointSlice can be relabelled.
    subjects: BTreeMap<String, String>,
}

impl WatchQueries {
    /// Adds a gate's query, and returns whether the watch has yet to hear of it.
    pub fn add(&mut self, query: &Query, gate: &GateId) -> bool {
        let by_until = self.by_subject.entry(query.subject.clone()).or_default();
        let counted = by_until.entry(query.until.clone()).or_default();
        counted.gates.insert(gate.clone());
        counted.value.is_none() && self.unanswered.insert(query.clone())
    }

    pub fn remove(&mut self, query: &Query, gate: &GateId) {
        let Some(by_until) = self.by_subject.get_mut(&query.subject) else { return };
        let Some(counted) = by_until.get_mut(&query.until) else { return };
        counted.gates.remove(gate);
        if !counted.gates.is_empty() {
            return;
        }
        let result = by_until.remove(&query.until).and_then(|counted| counted.value);
        self.unanswered.remove(query);
        if by_until.is_empty() {
            self.by_subject.remove(&query.subject);
            for name in result.iter().flat_map(|result| result.findings.keys()) {
                self.subjects.remove(name);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_subject.is_empty()
    }

    pub fn result(&self, query: &Query) -> Option<&QueryResult> {
        self.by_subject.get(&query.subject)?.get(&query.until)?.value.as_ref()
    }

    pub fn unanswered(&self) -> QueryResults {
        empty_results(self.unanswered.iter().map(|query| (&query.subject, &query.until)))
    }

    pub fn all(&self) -> QueryResults {
        empty_results(
            self.by_subject.iter().flat_map(|(subject, by_until)| by_until.keys().map(move |until| (subject, until))),
        )
    }

    /// Takes in the results of a read, and returns the gates to judge again.
    pub fn record(&mut self, results: QueryResults) -> Vec<GateId> {
        let mut affected = if self.error.take().is_some() { self.gates() } else { Vec::new() };
        for (subject, results_by_until) in results.0 {
            let Some(by_until) = self.by_subject.get_mut(&subject) else { continue };
            for (until, result) in results_by_until {
                let Some(counted) = by_until.get_mut(&until) else { continue };
                self.subjects.extend(result.findings.keys().map(|name| (name.clone(), subject.clone())));
                counted.value = Some(result);
                affected.extend(counted.gates.iter().cloned());
                self.unanswered.remove(&Query { subject: subject.clone(), until });
            }
        }
        affected
    }

    /// Notes why the watch is failing, and returns the gates to judge again.
    pub fn fail(&mut self, error: String) -> Vec<GateId> {
        if self.error.replace(error.clone()) == Some(error) { Vec::new() } else { self.gates() }
    }

    /// Takes in a watch event, and returns the gates to judge again.
    pub fn observe(&mut self, scope: &WatchScope, object: &RawObject, event: ChangeType) -> Vec<GateId> {
        let exists = event != ChangeType::Deleted;
        let (name, subject) = (object.head.name.as_str(), scope.subject_of(object.head));
        let version = object.head.resource_version.parse::<u64>().ok();
        let former = self.subjects.remove(name).filter(|former| former != subject);
        if exists && self.by_subject.contains_key(subject) {
            self.subjects.insert(name.to_owned(), subject.to_owned());
        }
        let mut affected = Vec::new();
        // A relabelled object leaves its former subject.
        let left = former.as_deref().map(|former| (former, false));
        for (subject, belongs) in left.into_iter().chain([(subject, exists)]) {
            for (until, counted) in self.by_subject.get_mut(subject).into_iter().flatten() {
                let Some(result) = &mut counted.value else { continue };
                if version.zip(result.read_at).is_some_and(|(version, read_at)| version <= read_at) {
                    continue;
                }
                let evaluation = belongs.then(|| object.evaluate(scope, until));
                if result.findings.get(name) != evaluation.as_ref() {
                    match evaluation {
                        Some(evaluation) => result.findings.insert(name.to_owned(), evaluation),
                        None => result.findings.remove(name),
                    };
                    affected.extend(counted.gates.iter().cloned());
                }
            }
        }
        affected
    }

    fn gates(&self) -> Vec<GateId> {
        self.by_subject.values().flat_map(BTreeMap::values).flat_map(|counted| counted.gates.iter().cloned()).collect()
    }
}

fn empty_results<'a>(queries: impl Iterator<Item = (&'a String, &'a Until)>) -> QueryResults {
    let mut results = QueryResults::default();
    for (subject, until) in queries {
        results.0.entry(subject.clone()).or_default().insert(until.clone(), QueryResult::default());
    }
    results
}
