//! What the leader knows of all the witnesses: who is alive, and who is known to have been quiet. Pure.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::machine::SharedWitness;
use super::statement::{CHALLENGE_ANNOTATION, Statement, WITNESS_LABEL};
use crate::base::rest::{Key, Preconditions, Request, Resource, Verb};
use crate::base::{Deadlines, Moment, Now};
use crate::controller::runtime::{Watch, WatchEvent, text};
use crate::fence::{Quiet, Testimony};
use crate::protocol::WitnessContact;

/// A witness that has not renewed for this long is left out of new sets.
const SILENT_AFTER: Duration = Duration::from_secs(10);
/// How long after the first list every living witness has been seen to renew.
const SETTLING: Duration = Duration::from_secs(5);
const CHALLENGE_GAP: Duration = Duration::from_secs(3);
/// How long a silent witness's Lease is kept, and kept again while a status names the witness.
const KEEP_FOR: Duration = Duration::from_secs(600);
const MOST_MEMBERS: usize = 8;

/// What a decision may know of the witnesses.
#[derive(Clone, Debug, Default)]
pub struct Witnesses {
    /// Those that pods should have, in the order of their ids. It is empty while that is not known.
    pub members: Vec<WitnessContact>,
    pub quiet: BTreeMap<String, Quiet>,
}

pub struct Roster {
    own: SharedWitness,
    own_id: String,
    namespace: String,
    /// The Leases that the watch has shown since the last [`Roster::advance`], which gives them their time.
    news: BTreeMap<String, Value>,
    is_listed: bool,
    settled_at: Option<Moment>,
    leases: BTreeMap<String, SeenLease>,
    members: Vec<WitnessContact>,
    wants_testimony: bool,
    challenge_at: Moment,
    wake_at: Option<Moment>,
}

struct SeenLease {
    uid: String,
    statement: Statement,
    renew_time: Value,
    /// When it was last seen to be renewed. A Lease that was only listed may be a dead witness's.
    renewed_at: Option<Moment>,
    delete_at: Moment,
    testimony: Testimony,
    /// When each of its `ended` was first seen there.
    ended_at: BTreeMap<String, Moment>,
}

impl Roster {
    pub fn new(own: SharedWitness) -> Self {
        let (own_id, namespace) = {
            let own = own.lock();
            (own.id().to_owned(), own.namespace().to_owned())
        };
        Self {
            own,
            own_id,
            namespace,
            news: BTreeMap::new(),
            is_listed: false,
            settled_at: None,
            leases: BTreeMap::new(),
            members: Vec::new(),
            wants_testimony: false,
            challenge_at: Moment(0),
            wake_at: None,
        }
    }

    pub fn watch(&self) -> Watch {
        Watch { namespace: Some(self.namespace.clone()), ..Watch::of(Resource::LEASE).labelled(WITNESS_LABEL) }
    }

    /// A deleted Lease takes back nothing that it said. It falls silent, and is forgotten in time like any other.
    pub fn handle_event(&mut self, event: WatchEvent) {
        match event {
            WatchEvent::Applied(lease) => drop(self.news.insert(Key::of(lease).name, lease.clone())),
            WatchEvent::ListEnded => self.is_listed = true,
            _ => {}
        }
    }

    /// Has the other witnesses challenged soon, since a pod cannot be fenced without their word.
    pub fn want_testimony(&mut self) {
        self.wants_testimony = true;
    }

    /// Takes in the news and the time. Returns the requests to send, whose responses do not matter, and whether the
    /// members have changed. `is_named` says whether any status names a witness.
    pub fn advance(&mut self, now: Now, is_named: impl Fn(&str) -> bool) -> (Vec<Request>, bool) {
        if self.news.is_empty() && !self.wants_testimony && self.wake_at.is_none_or(|at| now.moment < at) {
            return (Vec::new(), false);
        }
        let deadlines = &mut Deadlines::new(now);
        for (name, lease) in std::mem::take(&mut self.news) {
            self.take_in(name, &lease, now.moment);
        }
        let members = self.living_members(deadlines);
        let has_changed = std::mem::replace(&mut self.members, members) != self.members;
        let mut requests = self.delete_dead(deadlines, is_named);
        if std::mem::take(&mut self.wants_testimony) && now.moment >= self.challenge_at {
            self.challenge_at = now.moment + CHALLENGE_GAP;
            requests.extend(self.challenges(now.moment));
        }
        self.wake_at = deadlines.next();
        (requests, has_changed)
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        if self.wants_testimony { Some(Moment(0)) } else { self.wake_at }
    }

    fn take_in(&mut self, name: String, lease: &Value, now: Moment) {
        let Some(statement) = Statement::on(lease) else { return };
        let (earlier, renew_time) = (self.leases.remove(&name), lease["spec"]["renewTime"].clone());
        let renewed_at = earlier
            .as_ref()
            .and_then(|earlier| if earlier.renew_time == renew_time { earlier.renewed_at } else { Some(now) });
        let same_witness = earlier.as_ref().filter(|earlier| earlier.statement.contact == statement.contact);
        let mut testimony = same_witness.map(|earlier| earlier.testimony).unwrap_or_default();
        testimony.hear(statement.yeses, self.time_of_challenge(&statement.echo), now);
        let first_seen = |id| earlier.as_ref().and_then(|earlier| earlier.ended_at.get(id).copied()).unwrap_or(now);
        let ended_at = statement.ended.iter().map(|id| (id.clone(), first_seen(id))).collect();
        let (uid, delete_at) = (text(&lease["metadata"]["uid"]), now + KEEP_FOR);
        self.leases.insert(name, SeenLease { uid, statement, renew_time, renewed_at, delete_at, testimony, ended_at });
    }

    /// A leader that does not see its own renewals may be missing the others' too, and names nobody.
    fn living_members(&mut self, deadlines: &mut Deadlines) -> Vec<WitnessContact> {
        if !self.is_listed || !deadlines.reached(*self.settled_at.get_or_insert(deadlines.now.moment + SETTLING)) {
            return Vec::new();
        }
        let mut members = Vec::new();
        for SeenLease { statement: Statement { contact, ended, .. }, renewed_at, .. } in self.leases.values() {
            if !ended.contains(&contact.id) && renewed_at.is_some_and(|at| !deadlines.reached(at + SILENT_AFTER)) {
                members.push(contact.clone());
            }
        }
        let Some(own) = members.iter().position(|member| member.id == self.own_id) else { return Vec::new() };
        members.swap(0, own);
        members.truncate(MOST_MEMBERS);
        members.sort_by(|one, other| one.id.cmp(&other.id));
        members
    }

    fn delete_dead(&mut self, deadlines: &mut Deadlines, is_named: impl Fn(&str) -> bool) -> Vec<Request> {
        let mut requests = Vec::new();
        self.leases.retain(|name, lease| {
            if !deadlines.reached(lease.delete_at) {
                return true;
            }
            if lease.statement.ended.iter().chain([&lease.statement.contact.id]).any(|id| is_named(id)) {
                lease.delete_at = deadlines.now.moment + KEEP_FOR;
                return !deadlines.reached(lease.delete_at);
            }
            let verb = Verb::Delete { preconditions: Preconditions::same_object(&lease.uid), grace_seconds: None };
            requests.push(Request { resource: Resource::LEASE, key: Key::new(&self.namespace, name), verb });
            false
        });
        requests
    }

    /// A challenge holds this process's id and the time on its clock, which nobody can have seen any earlier.
    fn challenges(&self, now: Moment) -> impl Iterator<Item = Request> {
        let patch = json!({"metadata": {"annotations": {CHALLENGE_ANNOTATION: format!("{}/{}", self.own_id, now.0)}}});
        let may_echo = move |lease: &SeenLease| {
            lease.statement.contact.id != self.own_id && lease.renewed_at.is_some_and(|at| now < at + SILENT_AFTER)
        };
        self.leases.iter().filter(move |(_, lease)| may_echo(lease)).map(move |(name, _)| Request {
            resource: Resource::LEASE,
            key: Key::new(&self.namespace, name),
            verb: Verb::MergePatch(patch.clone()),
        })
    }

    fn time_of_challenge(&self, echo: &str) -> Option<Moment> {
        echo.strip_prefix(&self.own_id)?.strip_prefix('/')?.parse().ok().map(Moment)
    }

    /// Call it after reading the time that the decision goes by, so that no yes before that time is missed.
    pub fn witnesses(&self) -> Witnesses {
        let mut quiet = BTreeMap::new();
        for lease in self.leases.values() {
            quiet.extend(lease.testimony.quiet().map(|span| (lease.statement.contact.id.clone(), span)));
            quiet.extend(lease.ended_at.iter().map(|(id, at)| (id.clone(), Quiet::since(*at))));
        }
        quiet.insert(self.own_id.clone(), Quiet::since(self.own.lock().last_yes().unwrap_or_default()));
        Witnesses { members: self.members.clone(), quiet }
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn outage_ended_at(&self) -> Option<Moment> {
        self.own.lock().outage_ended_at()
    }
}
