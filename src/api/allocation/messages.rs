//! The words of the refusals that both the API server and [`check`](super::check) can give.
//!
//! One that quotes a path takes `root`, the path of the spec.

use std::fmt::Display;

/// The fields of a Container that a task may not have, and why.
pub fn refused_task_fields() -> [(&'static str, String); 2] {
    [
        ("restartPolicy", "is set by Cadenza; use restart, or sidecar: true with a hook".into()),
        ("restartPolicyRules", "is not supported, since Cadenza restarts tasks itself; use restart".into()),
    ]
}

/// The fields of a PodSpec that `pod` may not have, and why.
pub fn refused_pod_fields(root: &str) -> [(&'static str, String); 5] {
    let init_containers = format!(
        "is set by Cadenza; list them under {root}.tasks with hook: Prestart, and keep their order by giving each but \
         the first after: [{{task: PREVIOUS, state: Succeeded}}]. One with restartPolicy: Always takes sidecar: true, \
         and is awaited as Started, or as Healthy if it has a startupProbe"
    );
    [
        ("containers", format!("is set by Cadenza; list the containers under {root}.tasks")),
        ("initContainers", init_containers),
        ("ephemeralContainers", "cannot be set on a new pod; use kubectl debug".into()),
        ("restartPolicy", format!("is set by Cadenza; use {root}.type and {root}.restart")),
        ("nodeName", "bypasses the scheduler; use nodeSelector with kubernetes.io/hostname".into()),
    ]
}

pub const SHORTEN: &str = "move long text into a ConfigMap, or split the Allocation";
pub const SHORTEN_CHECKS: &str = "shorten their bodies, headers, commands and certificates, or have fewer";
pub const FEWER_VOLUMES: &str = "join some in a projected volume";
pub const NAME_TOO_LONG: &str = "is used as a label's value; shorten it to at most 63 characters";
pub const NO_MAIN: &str = "has no main task; add a task with no hook";
pub const TWO_LEADERS: &str = "may have only one leader; remove leader: true from the other tasks";
pub const DUPLICATE_NAME: &str = "has the same name twice; give each its own";
pub const TOO_MANY_GATES: &str = "has more than 64 gates, counting those of its tasks; remove some";
pub const MAX_DELAY: &str = "is less than delay; raise it, or lower delay";
pub const RESERVED_KEY: &str = "keys under cadenza.dev/ are set by Cadenza; use another prefix";
pub const RESERVED_VOLUME: &str = "names that start with cadenza- are kept for Cadenza's volumes; rename it";
pub const RESERVED_TASK: &str = "cadenza is the name of the supervisor's container; rename the task";
pub const RESERVED_MOUNT: &str = "Cadenza mounts its own files at /.cadenza; choose another path";
pub const RESERVED_VARIABLE: &str = "Cadenza sets this variable; remove or rename it";
pub const DNS_LABEL: &str = "use lower-case letters, digits and '-', with a letter or digit at each end";
pub const NO_IMAGE: &str = "is required; name the image that the task runs in";
pub const SIDECAR_WITHOUT_HOOK: &str = "a main task cannot be a sidecar; add hook: Prestart or hook: Poststart";
pub const SIGNAL: &str = "is not a Linux signal; write a name such as SIGTERM, SIGINT or SIGQUIT";
pub const ONE_PROBE: &str = "needs exactly one of http, tcp, grpc and exec; add one, or split the check";
pub const ONE_PROBE_HANDLER: &str = "needs exactly one of httpGet, tcpSocket, grpc and exec; keep one";
pub const ONE_HOOK_HANDLER: &str = "needs exactly one of exec, httpGet and sleep; keep one";
pub const ONE_CHANGE_ACTION: &str = "needs either signal or restart: true; keep one";
pub const PEAK_WITH_POOL: &str = "Peak sets the pod's own resources; remove it, or remove pod.resources";
pub const READINESS_RESTART: &str = "a Readiness check cannot restart its task; remove this, or use mode: Healthiness";
pub const HTTP_PATH: &str = "must start with / and have no spaces; percent-encode what is not plain ASCII";
pub const HEADER_NAME: &str = "is not a header's name; use letters, digits and '-'";
pub const HEADER_VALUE: &str = "has a line break or a control character; write it on one line";
pub const TLS_WITHOUT_HTTPS: &str = "has no effect on plain HTTP; add scheme: HTTPS, or remove it";
pub const ONE_GOAL: &str = "may have only one of until, condition and jsonPath; use a gate for each";
pub const API_VERSION: &str = "is not an apiVersion; write one such as v1 or apps/v1";
pub const OBJECT_KIND: &str = "is not a kind; write it as in the object's manifest, such as Deployment";
pub const OBJECT_NAME: &str = "is not an object's name; write the name alone, with no kind or namespace";

/// The fields that a poststop may not have, and why.
pub const POSTSTOP_FIELDS: [(&str, &str); 8] = [
    ("sidecar", "a Poststop task runs to its end; remove sidecar, or change the hook"),
    ("leader", "a Poststop task runs after all others, so it cannot lead them; remove leader"),
    ("after", "a Poststop task runs once all others have ended, whatever they reached; remove after"),
    ("waitFor", "a Poststop task must be able to run with no API server; remove waitFor"),
    ("checks", "nothing acts on the health of a Poststop task; remove checks"),
    ("startupProbe", "nothing acts on the health of a Poststop task; remove startupProbe"),
    ("readinessProbe", "nothing acts on the health of a Poststop task; remove readinessProbe"),
    ("livenessProbe", "nothing acts on the health of a Poststop task; remove livenessProbe, and set timeout"),
];

pub fn endless_timeout(task: impl Display) -> String {
    format!("task {task} is not meant to end, being a sidecar or a Service's main task; remove its timeout")
}

pub fn delay_without_attempts(task: impl Display) -> String {
    format!("task {task} has restart.attempts 0 with mode Delay, so could never restart; allow 1, or use mode Fail")
}

/// Why an entry of `after` can never hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unsatisfiable {
    Unknown,
    Itself,
    Poststop,
    Endless,
    Leader,
    Unchecked,
    Ended,
}

impl Unsatisfiable {
    pub fn explain(self, root: &str, waiter: impl Display, awaited: impl Display) -> String {
        let why = match self {
            Self::Unknown => &format!("which is not a task; name one of {root}.tasks"),
            Self::Itself => "which is itself; name another task",
            Self::Poststop => "a Poststop task, which starts only once all others have ended; remove that entry",
            Self::Endless => "a sidecar or a Service's main task, which never succeeds; use state Started or Healthy",
            Self::Leader => "the leader, whose success stops all other tasks; use state Started or Healthy",
            Self::Unchecked => {
                "which has no Healthiness check, startupProbe or readinessProbe, and is never Healthy; add one, or use state Started"
            }
            Self::Ended => "a Prestart task that has ended by then; use state Succeeded, or make it a sidecar",
        };
        format!("task {waiter} waits in after for {awaited}, {why}")
    }
}

/// The refusal of a cycle, whose `path` reads `a -> b -> a`.
pub fn cycle(path: impl Display) -> String {
    format!("tasks wait for each other in a cycle: {path}; remove an entry of after, or change a hook")
}
pub const TOO_QUICK_FOR_WITNESSES: &str =
    "must be at least 10s with outageTolerance, so that the witnesses notice an outage in time; raise it";
pub const TOLERANCE_TOO_SHORT: &str = "must be longer than stopAfter to have any effect; raise it, or remove it";
