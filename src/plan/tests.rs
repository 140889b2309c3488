use k8s_openapi::api::core::v1::PodSpec;
use serde_json::{Value, json};

use super::*;

fn checked(mut spec: Value) -> Checked {
    for task in spec["tasks"].as_array_mut().unwrap() {
        (task["image"], task["command"]) = (json!("image"), json!(["program"]));
    }
    crate::api::check("test", &spec).unwrap()
}

fn pod_spec(spec: &Checked, supervisor: &Supervisor) -> PodSpec {
    let identity = Identity { namespace: "test", allocation: "test", uid: "uid", epoch: 1 };
    pod(identity, spec, supervisor, &BTreeMap::new(), &[]).spec.unwrap()
}

#[test]
fn the_grace_period_covers_the_slowest_task_of_every_wave_and_of_the_poststops() {
    let spec = checked(json!({"tasks": [
        {"name": "boss", "leader": true, "killTimeout": "1s", "shutdownDelay": "2s"},
        {"name": "quick", "killTimeout": "1s"}, {"name": "slow", "killTimeout": "20s"},
        {"name": "side", "hook": "Prestart", "sidecar": true, "killTimeout": "100500ms"},
        {"name": "last", "hook": "Poststop", "timeout": "1000s", "killTimeout": "4s"},
    ]}));
    assert_eq!(grace_period(&spec), Millis::seconds(3 + 20 + 101 + 1004) + GRACE_SLACK);
}

#[test]
fn containers_are_listed_in_start_order() {
    let spec = checked(json!({"tasks": [
        {"name": "last", "hook": "Poststop"}, {"name": "second", "after": [{"task": "first", "state": "Started"}]},
        {"name": "first"}, {"name": "init", "hook": "Prestart"},
    ]}));
    let names: Vec<_> = pod_spec(&spec, &Supervisor::default()).containers.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["init", "first", "second", "last"]);
}

#[test]
fn a_big_plan_with_dollar_signs_reaches_the_supervisor_whole() {
    let check = |n| json!({"name": format!("c{n}"), "exec": {"command": ["$(HOME) $$ é".repeat(30)]}});
    let task = |n| json!({"name": format!("t{n}"), "checks": (0..16).map(check).collect::<Vec<_>>()});
    let spec = checked(json!({"tasks": (0..16).map(task).collect::<Vec<_>>()}));
    let env = pod_spec(&spec, &Supervisor::default()).init_containers.unwrap().remove(0).env.unwrap();
    let part = |part| env.iter().find(|it| it.name == crate::wire::plan_variable(part))?.value.clone();
    let parts: Vec<_> = (0..).map_while(part).collect();
    assert!(parts.len() > 2 && parts.iter().all(|part| part.len() < 128 * 1024 && !part.contains('$')));
    assert_eq!(serde_json::from_str::<Plan>(&parts.concat()).unwrap(), plan(&spec));
}

#[test]
fn a_pods_name_is_a_hostname_however_long_the_allocations_is() {
    let allocation = format!("{}.{}", "a".repeat(40), "b".repeat(22));
    let name = |uid| Identity { namespace: "test", allocation: &allocation, uid, epoch: u32::MAX }.pod_name();
    assert!(name("one").len() <= 63 && !name("one").contains(".-"), "{}", name("one"));
    assert_ne!(name("one"), name("two"));
}

#[test]
fn the_supervisor_does_not_cost_a_pod_its_guaranteed_class() {
    let resources = json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}});
    let supervisor = Supervisor { resources: serde_json::from_value(resources.clone()).unwrap(), ..Default::default() };
    let ours = |theirs| {
        let spec = checked(json!({"tasks": [{"name": "app", "resources": theirs}]}));
        json!(pod_spec(&spec, &supervisor).init_containers.unwrap()[0].resources)
    };
    let both = json!({"cpu": "200m", "memory": "64Mi"});
    assert_eq!(ours(json!({"limits": {"cpu": 1, "memory": "1Gi"}})), json!({"requests": both, "limits": both}));
    assert_eq!(ours(json!({"requests": {"cpu": 1}})), resources);
}
