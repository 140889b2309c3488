//! A pod's questions to its witnesses. Pure.
//!
//! It greets each member of a new set until that has answered once. While a renewal is overdue it asks all for a permit.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::base::{Backoff, Deadlines, Moment};
use crate::fence::{PermitRequest, Vouches};
use crate::protocol::{Question, QuestionKind, WitnessContact, WitnessSet};

const GREETINGS: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
/// A member that has missed this many greetings, over half a minute, is reported. A dead one leaves the set sooner.
const MISSED_GREETINGS: u32 = 5;
/// How many of its latest questions may still be answered.
const OPEN_QUESTIONS: usize = 16;

/// What makes a pod's nonces unpredictable, so that nobody can collect answers to them beforehand.
pub type NonceSecret = [u8; 32];

#[derive(Default)]
pub struct Asker {
    secret: NonceSecret,
    questions_made: u64,
    /// The set that the rest is about.
    number: u32,
    vouches: Vouches,
    has_answered: Vec<bool>,
    open: VecDeque<(Question, Moment)>,
    greetings: u32,
    greet_at: Moment,
    ask_at: Moment,
}

impl Asker {
    pub fn new(secret: NonceSecret) -> Self {
        Self { secret, ..Self::default() }
    }

    /// The datagrams to send now. `set` must have been saved. `request` is None once no permit would help.
    pub fn advance(
        &mut self,
        set: &WitnessSet,
        request: Option<PermitRequest>,
        deadlines: &mut Deadlines,
    ) -> Vec<(SocketAddr, Vec<u8>)> {
        if set.number != self.number {
            let (vouches, has_answered) = (Vouches::new(set.members.len()), vec![false; set.members.len()]);
            let questions_made = self.questions_made;
            *self = Self { number: set.number, vouches, has_answered, questions_made, ..Self::new(self.secret) };
        }
        let (now, mut datagrams) = (deadlines.now.moment, Vec::new());
        let Some(request) = request else { return datagrams };
        if self.has_answered.contains(&false) && deadlines.reached(self.greet_at) {
            self.greet_at = now + GREETINGS.pause(self.greetings);
            self.greetings = self.greetings.saturating_add(1);
            deadlines.reached(self.greet_at);
            let greeting = self.open_question(QuestionKind::Greeting, now);
            let unheard = set.members.iter().zip(&self.has_answered).filter(|(_, has_answered)| !**has_answered);
            datagrams.extend(unheard.filter_map(|(member, _)| addressed(member, greeting)));
        }
        if deadlines.reached(request.from.max(self.ask_at)) {
            self.ask_at = now + request.every;
            deadlines.reached(self.ask_at);
            let question = self.open_question(QuestionKind::Permit, now);
            datagrams.extend(set.members.iter().filter_map(|member| addressed(member, question)));
        }
        datagrams
    }

    /// Takes a datagram. If it is a yes, this returns the time from which every member vouches for the pod.
    pub fn handle_answer(&mut self, set: &WitnessSet, answer: &[u8]) -> Option<Moment> {
        let question = Question::from_head(answer).filter(|_| set.number == self.number)?;
        let &(_, asked_at) = self.open.iter().find(|(open, _)| *open == question)?;
        let member = set.members.iter().position(|member| member.has_signed(answer))?;
        self.has_answered[member] = true;
        if question.kind == QuestionKind::Permit { self.vouches.add(member, asked_at) } else { None }
    }

    /// How many members the pod has tried and failed to reach.
    pub fn unreachable(&self) -> u32 {
        let unheard = self.has_answered.iter().filter(|has_answered| !**has_answered).count();
        if self.greetings > MISSED_GREETINGS { unheard as u32 } else { 0 }
    }

    fn open_question(&mut self, kind: QuestionKind, now: Moment) -> Question {
        self.questions_made += 1;
        let digest = Sha256::new().chain_update(self.secret).chain_update(self.questions_made.to_be_bytes()).finalize();
        let question = Question { kind, nonce: *digest.first_chunk().expect("a digest is longer than a nonce") };
        self.open.push_front((question, now));
        self.open.truncate(OPEN_QUESTIONS);
        question
    }
}

fn addressed(member: &WitnessContact, question: Question) -> Option<(SocketAddr, Vec<u8>)> {
    Some((member.address.parse().ok()?, question.encode()))
}

#[cfg(test)]
mod tests {
    use ring::signature::Ed25519KeyPair;

    use super::*;
    use crate::base::{Millis, Now};

    fn at(seconds: u64) -> Moment {
        Moment(0) + Millis::seconds(seconds)
    }

    fn key(seed: u8) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
    }

    fn set(number: u32) -> WitnessSet {
        let members = [1, 2].map(|seed| WitnessContact::new(&key(seed), format!("127.0.0.{seed}:1")));
        WitnessSet { number, members: members.into() }
    }

    /// The last question that it sends at that time.
    fn ask(asker: &mut Asker, set: &WitnessSet, from: u64, now: u64) -> Option<Question> {
        let request = PermitRequest { from: at(from), every: Duration::from_secs(1) };
        let datagrams = asker.advance(set, Some(request), &mut Deadlines::new(Now::at(at(now))));
        Question::decode(&datagrams.last()?.1)
    }

    #[test]
    fn a_permit_needs_every_member_and_counts_from_the_earliest_of_their_questions() {
        let (mut asker, set) = (Asker::new([0; 32]), set(1));
        let [first, second] = [5, 6].map(|now| ask(&mut asker, &set, 0, now).unwrap());
        assert_eq!(asker.handle_answer(&set, &second.sign(&key(1))), None);
        assert_eq!(asker.handle_answer(&set, &second.sign(&key(3))), None);
        assert_eq!(asker.handle_answer(&set, &first.sign(&key(2))), Some(at(5)));
        assert_eq!(asker.handle_answer(&set, &second.sign(&key(2))), Some(at(6)));
        ask(&mut asker, &set, 0, 60);
        assert_eq!(asker.handle_answer(&set, &second.sign(&key(2))), Some(at(6)), "a replay gained time");
    }

    #[test]
    fn no_answer_to_a_greeting_to_another_pod_or_about_an_earlier_set_gives_a_permit() {
        let (mut asker, all) = (Asker::new([0; 32]), |question: Question| [1, 2].map(|seed| question.sign(&key(seed))));
        let greeting = ask(&mut asker, &set(1), 99, 0).unwrap();
        let anothers = ask(&mut Asker::new([1; 32]), &set(1), 0, 1).unwrap();
        let earlier = ask(&mut asker, &set(1), 0, 1).unwrap();
        for answer in [all(greeting), all(Question { kind: QuestionKind::Permit, ..greeting }), all(anothers)].concat()
        {
            assert_eq!(asker.handle_answer(&set(1), &answer), None);
        }
        ask(&mut asker, &set(2), 0, 2);
        assert_eq!(all(earlier).map(|answer| asker.handle_answer(&set(2), &answer)), [None, None]);
    }

    #[test]
    fn a_member_that_never_answers_a_greeting_is_reported_and_then_all_is_silent() {
        let (mut asker, set) = (Asker::new([0; 32]), set(1));
        let greeting = ask(&mut asker, &set, 999, 0).unwrap();
        asker.handle_answer(&set, &greeting.sign(&key(1)));
        let reported_at = (1..99).find(|now| (ask(&mut asker, &set, 999, *now), asker.unreachable()).1 == 1);
        assert_eq!(reported_at, Some(31));
        asker.handle_answer(&set, &greeting.sign(&key(2)));
        assert_eq!((ask(&mut asker, &set, 999, 500), asker.unreachable()), (None, 0));
    }
}
