//! The chaos run finds each kind of violation. If it did not, that run would pass for nothing.

#[path = "../chaos/invariants.rs"]
mod invariants;

const LIFE: &str = "proxy start, first start, first end, second start, proxy open, second end, main start, main open, \
    warm start, warm end, main beat, last start, last end";

fn pod(name: &str, events: &str) -> Vec<String> {
    events.split(", ").map(|event| format!("{name}/{event} 0")).collect()
}

fn rules_broken(pods: &[Vec<String>]) -> Vec<String> {
    invariants::violations(&pods.concat(), &[])
        .iter()
        .map(|violation| violation.split(':').next().unwrap().into())
        .collect()
}

#[test]
fn pods_that_follow_each_other_pass() {
    let neighbour = |events| pod("b/3", events);
    let pods = [neighbour("proxy start"), pod("a/1", LIFE), pod("a/2", LIFE), neighbour("proxy beat")];
    assert_eq!(rules_broken(&pods), [""; 0]);
}

#[test]
fn a_start_before_what_it_needs_breaks_the_order() {
    for needed in ["first end, ", "second end, ", "proxy open, ", "main open, "] {
        assert_eq!(rules_broken(&[pod("a/1", &LIFE.replace(needed, ""))]), ["order"], "without {needed}");
    }
}

#[test]
fn a_main_that_outlives_the_start_of_poststop_breaks_the_order() {
    assert_eq!(rules_broken(&[pod("a/1", LIFE), pod("a/1", "main beat")]), ["order"]);
}

#[test]
fn a_hook_that_runs_again_in_its_pod_is_found() {
    assert_eq!(rules_broken(&[pod("a/1", "first start, first end, first start")]), ["once"]);
}

#[test]
fn a_dying_kubelet_excuses_only_an_unfinished_task_that_was_just_starting() {
    let offences = |events, death| invariants::violations(&pod("a/1", events), &[death]).len();
    assert_eq!(offences("first start, first start", 100.0), 0);
    assert_eq!(offences("first start, first start", 60_000.0), 1);
    assert_eq!(offences("first start, first end, first start", 100.0), 1);
}

#[test]
fn a_line_from_a_pod_that_has_a_successor_is_an_overlap() {
    let pods = [pod("a/1", "proxy start"), pod("a/2", "first start"), pod("a/1", "proxy beat")];
    assert_eq!(rules_broken(&pods), ["overlap"]);
}
