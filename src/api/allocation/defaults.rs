//! What each field of the spec is when it is left out. A test holds the descriptions in the spec to these.
//!
//! `type` and a check's `mode` take the `Default` of their enums. Any other field that is not here is empty or off.

use super::spec::{OnDisruption, Reserve, Scheme};
use crate::base::Millis;
use crate::kstatus::Until;
use crate::protocol::{RestartMode, RestartPolicy};

pub const PROGRESS_DEADLINE: Millis = Millis::seconds(10 * 60);
pub const RESERVE: Reserve = Reserve::Sum;
pub const DISCONNECT_GRACE: Millis = Millis::seconds(10);

pub const SERVICE_RESTART: RestartPolicy = RestartPolicy {
    attempts: 2,
    interval: Millis::seconds(30 * 60),
    delay: Millis::seconds(15),
    mode: RestartMode::Fail,
};
pub const BATCH_RESTART: RestartPolicy =
    RestartPolicy { attempts: 3, interval: Millis::seconds(24 * 3600), ..SERVICE_RESTART };

/// A Batch's `reschedule.attempts`. A Service's are unlimited.
pub const BATCH_RESCHEDULE_ATTEMPTS: u32 = 0;
pub const RESCHEDULE_DELAY: Millis = Millis::seconds(5);
pub const RESCHEDULE_MAX_DELAY: Millis = Millis::seconds(5 * 60);
pub const ON_DISRUPTION: OnDisruption = OnDisruption::Replace;

/// A Poststop task's `timeout`. Other tasks have none.
pub const POSTSTOP_TIMEOUT: Millis = Millis::seconds(5 * 60);
pub const KILL_TIMEOUT: Millis = Millis::seconds(30);
pub const SHUTDOWN_DELAY: Millis = Millis(0);

pub const CHECK_INTERVAL: Millis = Millis::seconds(10);
pub const CHECK_TIMEOUT: Millis = Millis::seconds(2);
pub const CHECK_RESTART_GRACE: Millis = Millis::seconds(1);
pub const HTTP_METHOD: &str = "GET";
pub const HTTP_PATH: &str = "/";
pub const HTTP_SCHEME: Scheme = Scheme::Http;

// The kubelet's, for a probe's field that is left out or is 0.
pub const PROBE_PERIOD_SECONDS: u32 = 10;
pub const PROBE_TIMEOUT_SECONDS: u32 = 1;
pub const PROBE_FAILURE_THRESHOLD: u32 = 3;

pub const GATE_UNTIL: Until = Until::Ready;
pub const GATE_CONDITION_STATUS: &str = "True";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::allocation::spec_schema::SPEC;
    use crate::api::schema::openapi::at;
    use crate::protocol::{AllocationType, CheckMode};

    #[test]
    fn each_fields_description_states_its_default() {
        let (service, batch) = (SERVICE_RESTART, BATCH_RESTART);
        let mut spec = SPEC.openapi.clone();
        for (field, default) in [
            ("type", format!("{:?}", AllocationType::default())),
            ("progressDeadline", PROGRESS_DEADLINE.to_string()),
            ("reserve", format!("{RESERVE:?}")),
            ("disconnect.grace", DISCONNECT_GRACE.to_string()),
            ("restart.attempts", format!("{} for a Service, {} for a Batch", service.attempts, batch.attempts)),
            ("restart.interval", format!("{} for a Service, {} for a Batch", service.interval, batch.interval)),
            ("restart.delay", service.delay.to_string()),
            ("restart.mode", format!("{:?}", service.mode)),
            ("reschedule.attempts", format!("unlimited for a Service, {BATCH_RESCHEDULE_ATTEMPTS} for a Batch")),
            ("reschedule.delay", RESCHEDULE_DELAY.to_string()),
            ("reschedule.maxDelay", RESCHEDULE_MAX_DELAY.to_string()),
            ("reschedule.onDisruption", format!("{ON_DISRUPTION:?}")),
            ("tasks[].timeout", format!("{POSTSTOP_TIMEOUT} for a Poststop task, otherwise no limit")),
            ("tasks[].killTimeout", KILL_TIMEOUT.to_string()),
            ("tasks[].shutdownDelay", SHUTDOWN_DELAY.to_string()),
            ("tasks[].checks[].mode", format!("{:?}", CheckMode::default())),
            ("tasks[].checks[].interval", CHECK_INTERVAL.to_string()),
            ("tasks[].checks[].timeout", CHECK_TIMEOUT.to_string()),
            ("tasks[].checks[].checkRestart.grace", CHECK_RESTART_GRACE.to_string()),
            ("tasks[].checks[].http.method", HTTP_METHOD.into()),
            ("tasks[].checks[].http.path", HTTP_PATH.into()),
            ("tasks[].checks[].http.scheme", format!("{HTTP_SCHEME:?}").to_uppercase()),
            ("waitFor[].until", format!("{GATE_UNTIL:?}")),
            ("waitFor[].condition.status", format!("{GATE_CONDITION_STATUS:?}")),
        ] {
            let description = at(&mut spec, field)["description"].as_str().unwrap();
            assert!(description.ends_with(&format!("Default: {default}.")), "{field} is {default}: {description}");
        }
    }
}
