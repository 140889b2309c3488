//! A container's probes and lifecycle hooks, read by Kubernetes' rules. The probes become checks.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{self as core, ExecAction, GRPCAction, HTTPGetAction, LifecycleHandler};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::checks::Validator;
use crate::api::allocation::limits::CHECK_BYTE_LIMIT;
use crate::api::allocation::spec::EndpointSpec;
use crate::api::allocation::{defaults, messages};
use crate::api::schema::duration::LONGEST;
use crate::api::schema::problems::Problems;
use crate::base::{Millis, references};
use crate::protocol::{
    Check, CheckMode, CheckRestart, Endpoint, GrpcProbe, Handler, HttpProbe, HttpRules, KubeletProbe, Probe, Tls,
};

/// A count of seconds from Kubernetes as a duration.
pub fn seconds(given: i64, field: String, problems: &mut Problems) -> Millis {
    let most = LONGEST.duration().as_secs();
    let valid = u64::try_from(given).ok().filter(|seconds| *seconds <= most);
    if valid.is_none() {
        problems.refuse(field, format!("must be a whole number of seconds from 0 to {most}"));
    }
    Millis::seconds(valid.unwrap_or(0))
}

impl Validator<'_> {
    /// The task's probes as checks. `path` is the task's.
    pub fn probes(&mut self, path: &str) -> Vec<Check> {
        let container = &self.task.container;
        let probes = [
            (KubeletProbe::Startup, &container.startup_probe),
            (KubeletProbe::Readiness, &container.readiness_probe),
            (KubeletProbe::Liveness, &container.liveness_probe),
        ];
        probes.into_iter().filter_map(|(kind, probe)| Some(self.probe(kind, probe.as_ref()?, path))).collect()
    }

    fn probe(&mut self, kind: KubeletProbe, probe: &core::Probe, task: &str) -> Check {
        let (name, restarts) = (kind.name(), kind != KubeletProbe::Readiness);
        let path = format!("{task}.{name}Probe");
        if let Some(index) = self.task.checks.iter().position(|check| check.name == name) {
            let message = format!("is the name under which the task's {name}Probe shows; rename the check");
            self.problems.refuse(format!("{task}.checks[{index}].name"), message);
        }
        let mut number = |field: &str, given: Option<i32>, default: u32| match given.map(u32::try_from) {
            None | Some(Ok(0)) => default,
            Some(Ok(number)) => number,
            Some(Err(_)) => {
                self.problems.refuse(format!("{path}.{field}"), "is negative; write 0 or more, or remove it");
                default
            }
        };
        let initial_delay = number("initialDelaySeconds", probe.initial_delay_seconds, 0);
        let period = number("periodSeconds", probe.period_seconds, defaults::PROBE_PERIOD_SECONDS);
        let timeout = number("timeoutSeconds", probe.timeout_seconds, defaults::PROBE_TIMEOUT_SECONDS);
        let failures = number("failureThreshold", probe.failure_threshold, defaults::PROBE_FAILURE_THRESHOLD);
        let passes = number("successThreshold", probe.success_threshold, 1);
        if restarts && passes > 1 {
            let message = "must be 1 for a startup or liveness probe; remove it";
            self.problems.refuse(format!("{path}.successThreshold"), message);
        }
        let kill_timeout = probe.termination_grace_period_seconds.map(|given| {
            let field = format!("{path}.terminationGracePeriodSeconds");
            if !restarts {
                self.problems.refuse(&field, "a readiness probe stops nothing; remove it");
            }
            seconds(given, field, self.problems)
        });
        Check {
            name: name.into(),
            probe: self.probe_handler(probe, &path),
            interval: Millis::seconds(period.into()),
            timeout: Millis::seconds(timeout.into()),
            mode: CheckMode::Healthiness,
            restart: restarts.then_some(CheckRestart { limit: failures, grace: Millis(0) }),
            failure_threshold: Some(failures),
            success_threshold: Some(passes),
            initial_delay: Millis::seconds(initial_delay.into()),
            kubelet: Some(kind),
            kill_timeout,
        }
    }

    fn probe_handler(&mut self, probe: &core::Probe, path: &str) -> Probe {
        match (&probe.http_get, &probe.tcp_socket, &probe.grpc, &probe.exec) {
            (Some(get), None, None, None) => Probe::Http(self.http_get(get, HttpRules::KubeletProbe, path)),
            (None, Some(tcp), None, None) => {
                Probe::Tcp(self.address(&tcp.host, &tcp.port, &format!("{path}.tcpSocket")))
            }
            (None, None, Some(grpc), None) => Probe::Grpc(self.grpc_action(grpc, &format!("{path}.grpc"))),
            (None, None, None, Some(exec)) => {
                let command = self.command(exec, path);
                Probe::Exec(self.expand(&command, path))
            }
            _ => {
                self.problems.refuse(path, messages::ONE_PROBE_HANDLER);
                Probe::Exec(Vec::new())
            }
        }
    }

    pub fn hook(&mut self, hook: &LifecycleHandler, path: &str) -> Handler {
        let run = |probe| Handler::Run(Box::new(probe));
        match (&hook.exec, &hook.http_get, &hook.sleep, &hook.tcp_socket) {
            (Some(exec), None, None, None) => run(Probe::Exec(self.command(exec, path))),
            (None, Some(get), None, None) => run(Probe::Http(self.http_get(get, HttpRules::KubeletHook, path))),
            (None, None, Some(sleep), None) => {
                Handler::Sleep(seconds(sleep.seconds, format!("{path}.sleep.seconds"), self.problems))
            }
            _ => {
                self.problems.refuse(path, messages::ONE_HOOK_HANDLER);
                Handler::Sleep(Millis(0))
            }
        }
    }

    fn command(&mut self, exec: &ExecAction, path: &str) -> Vec<String> {
        let command = exec.command.clone().unwrap_or_default();
        if command.is_empty() {
            self.problems.refuse(format!("{path}.exec.command"), "is empty; name a program and its arguments");
        }
        command
    }

    /// Replaces the `$(VAR)` in a probe's command as the kubelet does: with each variable's `value` as it is written.
    fn expand(&mut self, command: &[String], path: &str) -> Vec<String> {
        let env = self.task.container.env.iter().flatten();
        let values: BTreeMap<_, _> = env.map(|entry| (&*entry.name, entry.value.as_deref().unwrap_or(""))).collect();
        let pieces = |word| references::expanded(word, |name| values.get(name).copied());
        // So that all the probes of all tasks cannot outgrow what checks may take.
        let most = command.iter().map(String::len).sum::<usize>() + CHECK_BYTE_LIMIT / (3 * self.all.len());
        if command.iter().flat_map(|word| pieces(word)).map(str::len).sum::<usize>() > most {
            let message = "is too long once its $(VAR) references are expanded; have a shell read the variables";
            self.problems.refuse(format!("{path}.exec.command"), message);
            return Vec::new();
        }
        command.iter().map(|word| pieces(word).collect()).collect()
    }

    fn http_get(&mut self, get: &HTTPGetAction, rules: HttpRules, parent: &str) -> HttpProbe {
        let path = format!("{parent}.httpGet");
        let headers = get.http_headers.iter().flatten().map(|header| (header.name.clone(), header.value.clone()));
        let headers: Vec<_> = headers.collect();
        self.headers(&headers, &format!("{path}.httpHeaders"));
        let is_secure = self.is_second_choice(&get.scheme, ["HTTP", "HTTPS"], format!("{path}.scheme"));
        let http2 = self.is_second_choice(&get.protocol, ["HTTP1", "HTTP2"], format!("{path}.protocol"));
        if http2 && is_secure {
            self.problems.refuse(format!("{path}.protocol"), "HTTP2 is only spoken in plain text; use scheme: HTTP");
        }
        HttpProbe {
            endpoint: self.address(&get.host, &get.port, &path),
            method: defaults::HTTP_METHOD.into(),
            path: get.path.clone().unwrap_or_default(),
            headers,
            body: String::new(),
            tls: is_secure.then(unverified),
            rules,
            http2,
        }
    }

    fn grpc_action(&mut self, grpc: &GRPCAction, path: &str) -> GrpcProbe {
        GrpcProbe {
            endpoint: self.address(&None, &IntOrString::Int(grpc.port), path),
            service: grpc.service.clone().unwrap_or_default(),
            tls: self.is_second_choice(&grpc.mode, ["Plaintext", "TLS"], format!("{path}.mode")).then(unverified),
        }
    }

    fn address(&mut self, host: &Option<String>, port: &IntOrString, path: &str) -> Endpoint {
        self.endpoint(&EndpointSpec { host: host.clone(), port: port.clone() }, path)
    }

    /// Reads a field that has two values, of which the first is the default.
    fn is_second_choice(&mut self, given: &Option<String>, [first, second]: [&str; 2], field: String) -> bool {
        let given = given.as_deref().filter(|given| !given.is_empty()).unwrap_or(first);
        if given != first && given != second {
            self.problems.refuse(field, format!("must be one of {first}, {second}"));
        }
        given == second
    }
}

/// The kubelet accepts any certificate.
fn unverified() -> Tls {
    Tls { skip_verify: true, ..Tls::default() }
}
