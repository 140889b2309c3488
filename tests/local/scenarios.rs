//! The shared scenarios, but for those with a restart request.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Run, eventually, free_port};
use crate::scenario::{Scenario, each_scenario};

fn play(name: &str) {
    let scenario = Scenario::load(name, free_port());
    let mut run = Run::start(&scenario.spec("busybox", "."));
    for action in &scenario.actions {
        assert_eq!(action.patch, json!({"spec": {"stop": true}}));
        run.wait_for(&action.after);
        run.signal(Signal::SIGINT);
    }
    let differences = |run: &Run| scenario.differences(&run.status(), &run.read("trace"));
    if scenario.expect.phase == "Running" {
        eventually("the steady state", || differences(&run).is_empty().then_some(()));
        std::thread::sleep(Duration::from_secs(2));
    } else {
        assert_eq!(run.exit_code(), Some((scenario.expect.phase == "Failed").into()));
    }
    assert_eq!(differences(&run), [""; 0]);
}

macro_rules! test {
    ($name:ident) => {
        #[test]
        fn $name() {
            play(stringify!($name));
        }
    };
}

each_scenario!(test);
