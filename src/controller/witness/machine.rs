//! One process of the controller as a witness: it renews a Lease of its own, and says yes while that fails. Pure.
//!
//! It keeps nothing about who asks, so no number of questions costs it memory.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use ring::signature::Ed25519KeyPair;
use serde_json::{Value, json};

use super::statement::{CHALLENGE_ANNOTATION, STATEMENT_ANNOTATION, Statement, WITNESS_LABEL};
use crate::base::rest::{ErrorKind, Key, Request, Resource, Response, Verb};
use crate::base::{Moment, Now};
use crate::protocol::{Question, QuestionKind, WitnessContact};

const RENEW_PERIOD: Duration = Duration::from_secs(2);
const RETRY_PERIOD: Duration = Duration::from_millis(500);
/// Its renewals count as failing once the last good one is this old. A pod whose `stopAfter` is 10 s, the least, has at
/// least 7.5 s from the start of an outage.
const FAILING_AFTER: Duration = Duration::from_secs(4);
/// How long it still says yes once it has renewed again, so that the pods have time to.
const AFTERGLOW: Duration = Duration::from_secs(10);
/// After an outage of this length, kubelets are slow to come back.
const LONG_OUTAGE: Duration = Duration::from_secs(10);
/// How many of its pod's earlier processes it names.
const MOST_ENDED: usize = 8;

pub type SharedWitness = Arc<Mutex<Witness>>;

pub struct Identity {
    pub namespace: String,
    /// A pod runs one such process at a time, so whoever else has used its Lease has exited.
    pub pod_uid: String,
    pub address: SocketAddr,
    /// The seed of its key. It is random, and never stored.
    pub seed: [u8; 32],
}

pub struct Witness {
    key: Ed25519KeyPair,
    lease: Key,
    statement: Statement,
    last_yes: Option<Moment>,
    has_resigned: bool,
    step: Step,
    send_at: Moment,
    /// When the request in flight was sent.
    sent_at: Moment,
    started_at: Moment,
    /// When the last good renewal was sent.
    renewed_at: Option<Moment>,
    afterglow_until: Moment,
    outage_ended_at: Option<Moment>,
}

/// The next request about its Lease.
enum Step {
    Read,
    /// Create it, or replace the one with this resourceVersion.
    Write(Option<Value>),
}

impl Witness {
    pub fn new(identity: Identity, now: Moment) -> Self {
        let key = Ed25519KeyPair::from_seed_unchecked(&identity.seed).expect("any 32 bytes are a seed");
        let contact = WitnessContact::new(&key, identity.address.to_string());
        Self {
            key,
            lease: Key::new(identity.namespace, format!("cadenza-witness-{}", identity.pod_uid)),
            statement: Statement { contact, yeses: 0, echo: String::new(), ended: Vec::new() },
            last_yes: None,
            has_resigned: false,
            step: Step::Read,
            send_at: now,
            sent_at: now,
            started_at: now,
            renewed_at: None,
            afterglow_until: now,
            outage_ended_at: None,
        }
    }

    /// The answer to a datagram, if it gets one. `now` must have been read after the datagram came.
    pub fn answer(&mut self, datagram: &[u8], now: Moment) -> Option<Vec<u8>> {
        let question = Question::decode(datagram).filter(|_| !self.has_resigned)?;
        if question.kind == QuestionKind::Permit {
            if !self.is_vouching(now) {
                return None;
            }
            self.last_yes = Some(now);
            self.statement.yeses += 1;
        }
        Some(question.sign(&self.key))
    }

    pub fn is_vouching(&self, now: Moment) -> bool {
        self.renewed_at.is_some_and(|renewed_at| now >= renewed_at + FAILING_AFTER || now < self.afterglow_until)
    }

    /// Stops answering for good, and gives the request that says so, whatever else is in flight.
    pub fn resign(&mut self) -> Request {
        self.has_resigned = true;
        self.statement.ended.push(self.id().to_owned());
        let patch = json!({"metadata": {"annotations": {STATEMENT_ANNOTATION: json!(self.statement).to_string()}}});
        Request { resource: Resource::LEASE, key: self.lease.clone(), verb: Verb::MergePatch(patch) }
    }

    /// When the next request is due, once the last has had its response.
    pub fn poll_timeout(&self) -> Moment {
        self.send_at
    }

    pub fn next_request(&mut self, now: Now) -> Request {
        self.sent_at = now.moment;
        let mut lease = json!({
            "metadata": {
                "name": self.lease.name,
                "labels": {WITNESS_LABEL: ""},
                "annotations": {STATEMENT_ANNOTATION: json!(self.statement).to_string()},
            },
            "spec": {"renewTime": format!("{:.6}", now.wall.0)},
        });
        let verb = match &self.step {
            Step::Read => Verb::Get,
            Step::Write(None) => Verb::Create(lease),
            Step::Write(Some(version)) => {
                lease["metadata"]["resourceVersion"] = version.clone();
                Verb::Update(lease)
            }
        };
        Request { resource: Resource::LEASE, key: self.lease.clone(), verb }
    }

    /// A challenge makes the next write fail, and the read that follows finds it.
    pub fn handle_response(&mut self, response: Response, now: Moment) {
        let over = |lease: &Value| Step::Write(Some(lease["metadata"]["resourceVersion"].clone()));
        let (step, pause) = match (&self.step, response) {
            (Step::Read, Ok(lease)) => {
                self.note_predecessors(&lease);
                if let Some(challenge) = lease["metadata"]["annotations"][CHALLENGE_ANNOTATION].as_str() {
                    challenge.clone_into(&mut self.statement.echo);
                }
                (over(&lease), Duration::ZERO)
            }
            (Step::Read, Err(error)) if error.kind == ErrorKind::NotFound => (Step::Write(None), Duration::ZERO),
            (Step::Write(_), Ok(lease)) => {
                self.note_renewal(now);
                (over(&lease), RENEW_PERIOD)
            }
            (_, Err(_)) => (Step::Read, RETRY_PERIOD),
        };
        (self.step, self.send_at) = (step, self.sent_at + pause);
    }

    fn note_predecessors(&mut self, lease: &Value) {
        let Some(earlier) = Statement::on(lease).filter(|earlier| earlier.contact.id != self.id()) else { return };
        let others = [earlier.contact.id].into_iter().chain(earlier.ended);
        self.statement.ended.extend(others.take(MOST_ENDED.saturating_sub(self.statement.ended.len())));
    }

    fn note_renewal(&mut self, now: Moment) {
        let gap = now.since(self.renewed_at.unwrap_or(self.started_at));
        if gap >= FAILING_AFTER {
            self.afterglow_until = now + AFTERGLOW;
        }
        if gap >= LONG_OUTAGE {
            self.outage_ended_at = Some(now);
        }
        self.renewed_at = Some(self.sent_at);
    }

    pub fn id(&self) -> &str {
        &self.statement.contact.id
    }

    pub fn namespace(&self) -> &str {
        &self.lease.namespace
    }

    pub fn last_yes(&self) -> Option<Moment> {
        self.last_yes
    }

    pub fn yeses(&self) -> u64 {
        self.statement.yeses
    }

    /// When the last long outage that it has seen ended.
    pub fn outage_ended_at(&self) -> Option<Moment> {
        self.outage_ended_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Millis;
    use crate::base::rest::Error;
    use crate::testing::api_server::ApiServer;

    fn at(seconds: u64) -> Moment {
        Moment(0) + Millis::seconds(seconds)
    }

    fn witness(seed: u8) -> Witness {
        let (namespace, pod_uid, address) = ("system".into(), "pod".into(), ([127, 0, 0, 1], 1).into());
        Witness::new(Identity { namespace, pod_uid, address, seed: [seed; 32] }, at(0))
    }

    /// Sends all that is due in that second.
    fn renew(witness: &mut Witness, mut api: Option<&mut ApiServer>, second: u64) {
        while witness.poll_timeout() <= at(second) {
            let request = witness.next_request(Now::at(at(second)));
            let response = api.as_mut().map_or(Err(Error::other("down")), |api| api.handle(&request));
            witness.handle_response(response, at(second));
        }
    }

    fn says_yes(witness: &mut Witness, kind: QuestionKind, second: u64) -> bool {
        witness.answer(&Question { kind, nonce: [0; 16] }.encode(), at(second)).is_some()
    }

    #[test]
    fn it_says_yes_from_soon_after_an_outage_begins_until_soon_after_it_ends() {
        let (mut witness, mut api) = (witness(1), ApiServer::default());
        let yeses = Vec::from_iter((0..99).filter(|second| {
            renew(&mut witness, Some(&mut api).filter(|_| !(21..50).contains(second)), *second);
            assert!(says_yes(&mut witness, QuestionKind::Greeting, *second));
            says_yes(&mut witness, QuestionKind::Permit, *second)
        }));
        assert_eq!(yeses, Vec::from_iter(24..60));
        assert_eq!((witness.yeses(), witness.last_yes(), witness.outage_ended_at()), (36, Some(at(59)), Some(at(50))));
    }

    #[test]
    fn it_names_the_earlier_processes_of_its_pod_and_itself_once_it_has_resigned() {
        let (mut witnesses, mut api) = ([1, 2, 3].map(witness), ApiServer::default());
        witnesses.iter_mut().for_each(|witness| renew(witness, Some(&mut api), 0));
        let [first, second, last] = &mut witnesses;
        api.handle(&last.resign()).unwrap();
        assert!(!says_yes(last, QuestionKind::Permit, 30));
        let ended = Statement::on(api.get(Resource::LEASE, &last.lease).unwrap()).unwrap().ended;
        assert_eq!(ended, [second.id(), first.id(), last.id()]);
    }
}
