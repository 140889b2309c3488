//! What the gates ask of one watch, and its answers. Pure.
//!
//! A question is first answered by a read made after it was asked, so no gate opens on an older copy. Events then keep
//! the answer current. An object that nobody asks about leaves nothing behind.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::jobs::{GateId, Needed, Source};
use crate::api::Until;
use crate::controller::runtime::watch::{Head, MOST_GATE_VALUES, read_for_gate};
use crate::kstatus::{self, Finding, GateResult};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub subject: String,
    pub until: Until,
}

#[derive(Default)]
pub struct Answer {
    /// For each of the subject's objects, by name.
    pub findings: BTreeMap<String, Finding>,
    /// The resourceVersion of the read that it began with. The watch may yet deliver older events.
    pub read_at: Option<u64>,
}

/// An object as it came. It is parsed only if a gate asks about it.
pub struct Object<'a> {
    head: &'a Head,
    json: &'a [u8],
    /// Or why it is not.
    parsed: OnceCell<Result<Value, String>>,
}

impl<'a> Object<'a> {
    pub fn new(head: &'a Head, json: &'a [u8]) -> Self {
        Self { head, json, parsed: OnceCell::new() }
    }

    fn judge(&self, source: &Source, until: &Until) -> Finding {
        let parse = || match read_for_gate(self.json) {
            Ok(Some(object)) => Ok(object),
            Ok(None) => Err(format!("it has over {MOST_GATE_VALUES} fields and list entries, too many to judge")),
            Err(_) => Err("it is nested too deeply to judge".into()),
        };
        match self.parsed.get_or_init(parse) {
            Ok(object) if source.by_service => Finding::Judged(kstatus::judge_slice(object)),
            Ok(object) => kstatus::judge(&source.resource.kind, until, object),
            Err(_) if matches!(until, Until::Exists | Until::Deleted) && !source.by_service => {
                kstatus::judge(&source.resource.kind, until, &json!({}))
            }
            Err(why) => {
                Finding::Judged(GateResult::closed(format!("{why}; wait until it Exists, or for another object")))
            }
        }
    }
}

/// Questions by subject, with room for their answers.
#[derive(Default)]
pub struct Sheet(pub BTreeMap<String, BTreeMap<Until, Answer>>);

impl Sheet {
    pub fn fill_in(&mut self, source: &Source, object: &Object) {
        for (until, answer) in self.0.get_mut(source.subject_of(object.head)).into_iter().flatten() {
            answer.findings.insert(object.head.name.clone(), object.judge(source, until));
        }
    }
}

#[derive(Default)]
pub struct Questions {
    /// Why the watch is failing.
    pub error: Option<String>,
    by_subject: BTreeMap<String, BTreeMap<Until, Needed<Answer>>>,
    unanswered: BTreeSet<Question>,
    /// The subject of each object in an answer, since an EndpointSlice can be relabelled.
    subjects: BTreeMap<String, String>,
}

impl Questions {
    /// Returns whether the question is new.
    pub fn ask(&mut self, question: &Question, gate: &GateId) -> bool {
        let asked = self.by_subject.entry(question.subject.clone()).or_default();
        let needed = asked.entry(question.until.clone()).or_default();
        needed.gates.insert(gate.clone());
        needed.value.is_none() && self.unanswered.insert(question.clone())
    }

    pub fn withdraw(&mut self, question: &Question, gate: &GateId) {
        let Some(asked) = self.by_subject.get_mut(&question.subject) else { return };
        let Some(needed) = asked.get_mut(&question.until) else { return };
        needed.gates.remove(gate);
        if !needed.gates.is_empty() {
            return;
        }
        let answer = asked.remove(&question.until).and_then(|needed| needed.value);
        self.unanswered.remove(question);
        if asked.is_empty() {
            self.by_subject.remove(&question.subject);
            for name in answer.iter().flat_map(|answer| answer.findings.keys()) {
                self.subjects.remove(name);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_subject.is_empty()
    }

    pub fn answer(&self, question: &Question) -> Option<&Answer> {
        self.by_subject.get(&question.subject)?.get(&question.until)?.value.as_ref()
    }

    pub fn unanswered(&self) -> Sheet {
        sheet(self.unanswered.iter().map(|question| (&question.subject, &question.until)))
    }

    pub fn all(&self) -> Sheet {
        sheet(self.by_subject.iter().flat_map(|(subject, asked)| asked.keys().map(move |until| (subject, until))))
    }

    /// Like every change below, returns the gates to judge again.
    pub fn record(&mut self, sheet: Sheet) -> Vec<GateId> {
        let mut affected = if self.error.take().is_some() { self.gates() } else { Vec::new() };
        for (subject, answers) in sheet.0 {
            let Some(asked) = self.by_subject.get_mut(&subject) else { continue };
            for (until, answer) in answers {
                let Some(needed) = asked.get_mut(&until) else { continue };
                self.subjects.extend(answer.findings.keys().map(|name| (name.clone(), subject.clone())));
                needed.value = Some(answer);
                affected.extend(needed.gates.iter().cloned());
                self.unanswered.remove(&Question { subject: subject.clone(), until });
            }
        }
        affected
    }

    pub fn fail(&mut self, error: String) -> Vec<GateId> {
        if self.error.replace(error.clone()) == Some(error) { Vec::new() } else { self.gates() }
    }

    pub fn observe(&mut self, source: &Source, object: &Object, exists: bool) -> Vec<GateId> {
        let (name, subject) = (object.head.name.as_str(), source.subject_of(object.head));
        let version = object.head.resource_version.parse::<u64>().ok();
        let former = self.subjects.remove(name).filter(|former| former != subject);
        if exists && self.by_subject.contains_key(subject) {
            self.subjects.insert(name.to_owned(), subject.to_owned());
        }
        let mut affected = Vec::new();
        for (subject, belongs) in former.as_deref().map(|former| (former, false)).into_iter().chain([(subject, exists)])
        {
            for (until, needed) in self.by_subject.get_mut(subject).into_iter().flatten() {
                let Some(answer) = &mut needed.value else { continue };
                if version.zip(answer.read_at).is_some_and(|(version, read_at)| version <= read_at) {
                    continue;
                }
                let finding = belongs.then(|| object.judge(source, until));
                if answer.findings.get(name) != finding.as_ref() {
                    answer.findings.remove(name);
                    answer.findings.extend(finding.map(|finding| (name.to_owned(), finding)));
                    affected.extend(needed.gates.iter().cloned());
                }
            }
        }
        affected
    }

    fn gates(&self) -> Vec<GateId> {
        self.by_subject.values().flat_map(BTreeMap::values).flat_map(|needed| needed.gates.iter().cloned()).collect()
    }
}

fn sheet<'a>(questions: impl Iterator<Item = (&'a String, &'a Until)>) -> Sheet {
    let mut sheet = Sheet::default();
    for (subject, until) in questions {
        sheet.0.entry(subject.clone()).or_default().insert(until.clone(), Answer::default());
    }
    sheet
}
