//! Stories of the supervisor's container, which the kubelet treats as it does any other.

use serde_json::json;

use super::*;
use crate::podspec::PROTOCOL_ANNOTATION;

#[test]
fn a_supervisor_that_cannot_be_pulled_is_blamed_and_costs_no_attempt_whatever_the_policy() {
    for kind in ["Service", "Batch"] {
        let mut world = with_controller();
        world.is_supervisor_unpullable = true;
        let policy = json!({"attempts": 0, "onDisruption": "Fail", "delay": "4s", "maxDelay": "16s"});
        edit(&mut world, &with(spec(kind, "work"), "reschedule", policy));
        world.wait(40);
        assert_eq!(gaps(&world)[..3], [4, 8, 16], "{kind}");
        assert!(world.status.history.iter().all(|epoch| epoch.message.contains("supervisor")), "{:?}", world.status);
        assert!(starts(&world).iter().all(|starts| *starts == 0));

        world.is_supervisor_unpullable = false;
        world.wait(60);
        assert_eq!((starts(&world).iter().sum::<usize>(), world.status.run.attempts), (1, 0), "{kind}");
    }
}

#[test]
fn a_service_outlives_the_death_of_the_supervisors_container() {
    let mut world = started(&service());
    world.kill_keeper(0);
    world.wait(60);
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 1, "Ready"), vec![1]));
}

#[test]
fn a_signal_to_one_container_restarts_its_task_in_the_same_pod_at_no_cost() {
    let mut world = started(&service());
    world.stop_container(0, 0);
    world.wait(60);
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 1, "Ready"), vec![2]));
}

#[test]
fn a_probe_is_added_in_place_unless_the_supervisor_is_too_old_for_it() {
    for (mark, epoch) in [(json!("2"), 1), (Value::Null, 2)] {
        let mut world = started(&service());
        let key = world.sandboxes[0].key.clone();
        world.patch(Resource::POD, key, json!({"metadata": {"annotations": {PROTOCOL_ANNOTATION: mark}}}));
        let mut edited = service();
        edited["tasks"][0]["checks"] = json!([{"name": "up", "tcp": {"port": 80}}]);
        edit(&mut world, &edited);
        assert_eq!(state(&world), (Phase::Running, 1, "Ready"));
        edited["tasks"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 80}});
        edit(&mut world, &edited);
        world.wait(20);
        assert_eq!((state(&world), world.status.tasks[0].checks.len()), ((Phase::Running, epoch, "Ready"), 2));
    }
}
