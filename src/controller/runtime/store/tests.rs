use serde_json::json;

use super::*;

/// The view of an object that states its own size, and for a child its parent.
#[derive(Clone)]
struct Thing<const IS_CHILD: bool>(u64);

impl<const IS_CHILD: bool> View for Thing<IS_CHILD> {
    const RESOURCE: Resource = Resource::POD;
    const IS_CHILD: bool = IS_CHILD;

    fn read(_: &Key, object: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        serde_json::from_str(object["metadata"]["resourceVersion"].as_str().unwrap()).map(Self)
    }

    fn filed_under(object: &Value) -> Option<&str> {
        object["parent"].as_str()
    }

    fn size(object: &Value) -> usize {
        object["size"].as_u64().unwrap() as usize
    }
}

type Pods = Store<Thing<true>>;

fn key() -> Key {
    Key::new("test", "a")
}

fn thing(parent: &str, name: &str, version: u64, size: usize) -> Value {
    let metadata = json!({"namespace": "test", "name": name, "resourceVersion": version.to_string()});
    json!({"metadata": metadata, "parent": parent, "size": size})
}

/// A version of the one pod.
fn pod(version: u64) -> Value {
    thing("a", "pod", version, 0)
}

fn watch(store: &mut Pods, version: u64) {
    store.handle_event(None, WatchEvent::Applied(&pod(version)));
}

fn respond(store: &mut Pods, version: u64, sent_at: CacheSeq) {
    store.put_response(&key(), &pod(version), sent_at).unwrap();
}

fn list(store: &mut Pods, meanwhile: impl FnOnce(&mut Pods)) {
    store.handle_event(None, WatchEvent::ListBegan);
    meanwhile(store);
    store.handle_event(None, WatchEvent::ListEnded);
}

fn new<V: View>() -> Store<V> {
    Store::new(&MemoryBudget::default())
}

fn cached_version(store: &Pods) -> Option<u64> {
    store.get(&key()).map(|thing| thing.0)
}

#[test]
fn a_slow_not_found_does_not_hide_an_object_that_was_made_again_meanwhile() {
    let mut store = new();
    watch(&mut store, 1);
    let sent_at = store.seq();
    watch(&mut store, 3);
    store.forget(&key(), "pod", sent_at);
    assert_eq!(cached_version(&store), Some(3));
    store.forget(&key(), "pod", store.seq());
    assert_eq!(cached_version(&store), None);
}

#[test]
fn a_slow_answer_does_not_bring_back_what_has_gone_meanwhile_and_a_fresh_one_is_believed() {
    fn delete(store: &mut Pods) {
        let mut deleted = pod(2);
        deleted["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
        store.handle_event(None, WatchEvent::Deleted(&deleted));
    }
    let ways_to_go: [fn(&mut Pods); 3] =
        [|store| list(store, |_| {}), |store| store.lose_sight_of(&key(), "pod"), |store| list(store, delete)];
    for go in ways_to_go {
        let mut store = new();
        watch(&mut store, 1);
        let slow = store.seq();
        go(&mut store);
        respond(&mut store, 3, slow);
        assert_eq!(cached_version(&store), None);
        let fresh = store.seq();
        respond(&mut store, 5, fresh);
        assert_eq!(cached_version(&store), Some(5));
    }
}

#[test]
fn an_answer_during_a_list_stands_only_if_the_list_names_the_object() {
    let mut store = new();
    let sent_at = store.seq();
    list(&mut store, |store| {
        respond(store, 2, sent_at);
        watch(store, 1);
    });
    assert_eq!(cached_version(&store), Some(2));
    let sent_at = store.seq();
    list(&mut store, |store| respond(store, 3, sent_at));
    assert_eq!(cached_version(&store), None);
}

#[test]
fn a_list_is_believed_even_if_versions_have_gone_back() {
    let mut store = new();
    watch(&mut store, 9);
    list(&mut store, |store| watch(store, 4));
    assert_eq!(cached_version(&store), Some(4));
}

#[test]
fn a_child_whose_label_changes_leaves_its_former_parent_and_wakes_both() {
    let mut store = new();
    watch(&mut store, 1);
    let woken = store.handle_event(None, WatchEvent::Applied(&thing("b", "pod", 2, 0)));
    assert_eq!((cached_version(&store), woken), (None, vec![key(), key().sibling("b")]));
}

#[test]
fn heavy_views_share_a_fixed_room_and_the_rest_are_whole_only_for_their_turn() {
    let heavy = |name: &str, version| thing(name, name, version, 1024 * 1024);
    let is_whole_once_watched = |store: &mut Store<Thing<false>>, name: &str, version| {
        store.handle_event(None, WatchEvent::Applied(&heavy(name, version)));
        store.needs_read(&key().sibling(name)).is_none()
    };
    let mut store = new();
    assert_eq!((0..1000).filter(|number| is_whole_once_watched(&mut store, &number.to_string(), 1)).count(), 24);
    assert!(is_whole_once_watched(&mut store, "0", 2) && !is_whole_once_watched(&mut store, "a", 1));

    store.begin_reconcile(&key());
    store.put_response(&key(), &heavy("a", 1), store.seq()).unwrap();
    assert!(store.needs_read(&key()).is_none() && is_whole_once_watched(&mut store, "a", 2));
    store.end_reconcile(&key());
    assert_eq!(store.needs_read(&key()), Some("a"));

    store.lose_sight_of(&key().sibling("0"), "0");
    assert!(is_whole_once_watched(&mut store, "a", 3));
}

#[test]
fn a_child_that_no_status_names_has_no_room_for_a_large_view() {
    for (size, needs_read) in [(0, None), (2000, Some("forged"))] {
        let mut store: Pods = new();
        store.handle_event(None, WatchEvent::Applied(&thing("a", "forged", 1, size)));
        store.expect(&key(), Some(Expected { name: "forged".into(), is_live: true }));
        assert_eq!(store.needs_read(&key()), needs_read);
    }
}
