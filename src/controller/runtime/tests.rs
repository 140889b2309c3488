//! A second kind, to show how little one needs: a Mirror keeps a ConfigMap, and counts it in its status.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::base::Now;
use crate::base::rest::{Key, Request, Resource, Verb};
use crate::testing::api_server::ApiServer;

const CONFIG_MAP: Resource = Resource::new("v1", "ConfigMap", "configmaps");

#[derive(Clone)]
struct Mirror {
    uid: String,
    resource_version: String,
    status: Value,
}

impl View for Mirror {
    const RESOURCE: Resource = Resource::new("example.com/v1", "Mirror", "mirrors");

    fn read(_: &Key, object: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        let field = |name| serde_json::from_value(object["metadata"][name].clone());
        Ok(Self { uid: field("uid")?, resource_version: field("resourceVersion")?, status: object["status"].clone() })
    }
}

impl RootView for Mirror {
    type Status = Value;

    fn meta(&self) -> Meta<'_> {
        Meta { uid: &self.uid, resource_version: &self.resource_version, generation: 1, deleting: false }
    }

    fn status(&self) -> &Value {
        &self.status
    }

    fn set_status(&mut self, status: Value) {
        self.status = status;
    }
}

#[derive(Clone)]
struct ConfigMap;

impl View for ConfigMap {
    const RESOURCE: Resource = CONFIG_MAP;

    fn read(_: &Key, _: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        Ok(Self)
    }
}

struct Mirrors(Store<Mirror>, Store<ConfigMap>);

impl Kind for Mirrors {
    type View = Mirror;
    type Operation = Verb;
    type Memory = ();
    type Lane = OneLane;

    fn objects(&self) -> &Store<Mirror> {
        &self.0
    }

    fn stores(&mut self) -> impl Iterator<Item = &mut dyn AnyStore> {
        [&mut self.0 as &mut dyn AnyStore, &mut self.1].into_iter()
    }

    fn decide(&mut self, key: &Key, mirror: &Arc<Mirror>, (): &mut (), _: Now) -> Writes<Self> {
        assert_ne!(key.name, "poison");
        let copies = self.1.under(key).count();
        Writes {
            status: Some(json!({"copies": copies})).filter(|status| *status != mirror.status),
            operations: if copies == 0 { vec![Verb::Create(json!({}))] } else { Vec::new() },
            ..Writes::default()
        }
    }

    fn request(&self, key: &Key, verb: &Verb) -> Request {
        Request { resource: CONFIG_MAP, key: key.clone(), verb: verb.clone() }
    }
}

/// A reconciler that has seen one version of each of these Mirrors, and whose watches tell it nothing more.
fn watching(names: &[&str]) -> (ApiServer, Reconciler<Mirrors>) {
    let (mut server, budget) = (ApiServer::default(), MemoryBudget::default());
    let mut reconciler = Reconciler::new(Mirrors(Store::new(&budget), Store::new(&budget)), usize::MAX);
    for name in names {
        let create =
            Request { resource: Mirror::RESOURCE, key: Key::new("test", *name), verb: Verb::Create(json!({})) };
        let event = WatchEvent::Applied(&server.handle(&create).unwrap());
        reconciler.handle_event(Mirror::RESOURCE, None, event).iter().for_each(|key| reconciler.wake(key));
    }
    (server, reconciler)
}

/// Runs the reconciler until it has nothing more to do at this time, and tells what it did.
fn run(server: &mut ApiServer, reconciler: &mut Reconciler<Mirrors>, now: Now) -> Vec<String> {
    let mut story = Vec::new();
    while let Some(output) = reconciler.poll_output(now) {
        match output {
            Output::Request(key, request) => {
                story.push(format!("{:?}", request.verb).chars().take_while(char::is_ascii_alphabetic).collect());
                reconciler.handle_response(key, server.handle(&request).as_ref().map_err(Clone::clone), now);
            }
            Output::Reconciled(done) => {
                story.push(format!("{}: {:?}", done.key.name, done.result.map_err(|error| error.kind)))
            }
            Output::Event(..) => {}
        }
    }
    story
}

#[test]
fn a_decision_sees_the_writes_before_it_with_no_help_from_a_watch() {
    let (mut server, mut reconciler) = watching(&["a"]);
    assert_eq!(
        run(&mut server, &mut reconciler, Now::default()),
        ["UpdateStatus", "Create", "UpdateStatus", "a: Ok(())"]
    );
    assert_eq!(server.get(Mirror::RESOURCE, &Key::new("test", "a")).unwrap()["status"], json!({"copies": 1}));
}

#[test]
fn nothing_follows_from_a_status_that_lost_its_race_until_the_object_has_been_read_again() {
    let (mut server, mut reconciler) = watching(&["a"]);
    let edit = Verb::MergePatch(json!({"spec": 2}));
    server.handle(&Request { resource: Mirror::RESOURCE, key: Key::new("test", "a"), verb: edit }).unwrap();
    assert_eq!(run(&mut server, &mut reconciler, Now::default()), ["UpdateStatus", "Get", "a: Err(Conflict)"]);
    let later = Now::at(reconciler.poll_timeout().unwrap());
    assert_eq!(run(&mut server, &mut reconciler, later), ["UpdateStatus", "Create", "UpdateStatus", "a: Ok(())"]);
}

#[test]
fn a_panic_over_one_object_stops_no_other() {
    let (mut server, mut reconciler) = watching(&["poison", "a"]);
    let story = run(&mut server, &mut reconciler, Now::default());
    assert_eq!([&story[0], &story[4]], ["poison: Err(Other)", "a: Ok(())"]);
}
