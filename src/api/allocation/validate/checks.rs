//! The rules of a task's health checks.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::duplicates::refuse_duplicates;
use crate::api::allocation::spec::{self, Scheme, TaskSpec};
use crate::api::allocation::{defaults, messages};
use crate::api::schema::problems::{Problems, shown};
use crate::api::schema::syntax;
use crate::base::is_control_or_override;
use crate::protocol::{Check, CheckMode, CheckRestart, Endpoint, GrpcProbe, HttpProbe, HttpRules, Probe, Tls};

const PORT: &str = "is not a port; write a number from 1 to 65535, or a port's name";
const HOST: &str = "is not a host name or an IP address; write it with no scheme, port or brackets";

pub fn check(task: &TaskSpec, all: &[TaskSpec], path: &str, problems: &mut Problems) -> Vec<Check> {
    let list = format!("{path}.checks");
    refuse_duplicates(task.checks.iter().map(|check| &*check.name), &list, problems);
    let mut validator = Validator { task, all, problems };
    task.checks.iter().enumerate().map(|(index, check)| validator.check(check, &format!("{list}[{index}]"))).collect()
}

pub struct Validator<'a> {
    pub task: &'a TaskSpec,
    pub all: &'a [TaskSpec],
    pub problems: &'a mut Problems,
}

impl Validator<'_> {
    fn check(&mut self, check: &spec::CheckSpec, path: &str) -> Check {
        if check.name.trim() != check.name || check.name.contains(is_control_or_override) {
            self.problems.refuse(format!("{path}.name"), "has control characters or spaces at an end; remove them");
        }
        let mode = check.mode.unwrap_or_default();
        let restart = check.check_restart.as_ref().filter(|restart| restart.limit > 0).map(|restart| CheckRestart {
            limit: restart.limit,
            grace: restart.grace.map_or(defaults::CHECK_RESTART_GRACE, |duration| duration.0),
        });
        if restart.is_some() && mode == CheckMode::Readiness {
            self.problems.refuse(format!("{path}.checkRestart"), messages::READINESS_RESTART);
        }
        let probes = [
            check.http.as_ref().map(|http| Probe::Http(self.http(http, &format!("{path}.http")))),
            check.tcp.as_ref().map(|tcp| Probe::Tcp(self.endpoint(tcp, &format!("{path}.tcp")))),
            check.grpc.as_ref().map(|grpc| Probe::Grpc(self.grpc(grpc, &format!("{path}.grpc")))),
            check.exec.as_ref().map(|exec| Probe::Exec(exec.command.clone())),
        ];
        if probes.iter().flatten().count() != 1 {
            self.problems.refuse(path, messages::ONE_PROBE);
        }
        Check {
            name: check.name.clone(),
            probe: probes.into_iter().flatten().next().unwrap_or(Probe::Exec(Vec::new())),
            interval: check.interval.map_or(defaults::CHECK_INTERVAL, |duration| duration.0),
            timeout: check.timeout.map_or(defaults::CHECK_TIMEOUT, |duration| duration.0),
            mode,
            restart,
            failure_threshold: check.failure_threshold.filter(|threshold| *threshold > 1),
            success_threshold: check.success_threshold.filter(|threshold| *threshold > 1),
            initial_delay: check.initial_delay.map(|duration| duration.0).unwrap_or_default(),
            kubelet: None,
            kill_timeout: None,
        }
    }

    fn http(&mut self, http: &spec::HttpCheck, path: &str) -> HttpProbe {
        let target = http.path.as_deref().unwrap_or(defaults::HTTP_PATH);
        let is_plain = target.bytes().all(|byte| byte.is_ascii_graphic());
        if !target.starts_with('/') || !is_plain || target.parse::<http::uri::PathAndQuery>().is_err() {
            self.problems.refuse(format!("{path}.path"), messages::HTTP_PATH);
        }
        let headers: Vec<_> = http.headers.iter().map(|header| (header.name.clone(), header.value.clone())).collect();
        self.headers(&headers, &format!("{path}.headers"));
        let is_secure = http.scheme.unwrap_or(defaults::HTTP_SCHEME) == Scheme::Https;
        if http.tls.is_some() && !is_secure {
            self.problems.refuse(format!("{path}.tls"), messages::TLS_WITHOUT_HTTPS);
        }
        HttpProbe {
            endpoint: self.endpoint(&http.endpoint, path),
            method: http.method.clone().unwrap_or_else(|| defaults::HTTP_METHOD.into()),
            path: target.into(),
            headers,
            body: http.body.clone(),
            tls: is_secure.then(|| http.tls.as_ref().map(|tls| self.tls(tls, path)).unwrap_or_default()),
            rules: HttpRules::Check,
            http2: false,
        }
    }

    pub fn headers(&mut self, headers: &[(String, String)], list: &str) {
        for (index, (name, value)) in headers.iter().enumerate() {
            if name.parse::<http::HeaderName>().is_err() {
                self.problems.refuse(format!("{list}[{index}].name"), messages::HEADER_NAME);
            }
            if value.parse::<http::HeaderValue>().is_err() {
                self.problems.refuse(format!("{list}[{index}].value"), messages::HEADER_VALUE);
            }
        }
    }

    fn grpc(&mut self, grpc: &spec::GrpcCheck, path: &str) -> GrpcProbe {
        GrpcProbe {
            endpoint: self.endpoint(&grpc.endpoint, path),
            service: grpc.service.clone(),
            tls: grpc.tls.as_ref().map(|tls| self.tls(tls, path)),
        }
    }

    fn tls(&mut self, tls: &spec::TlsSpec, path: &str) -> Tls {
        if tls.server_name.as_deref().is_some_and(|name| !syntax::is_host(name)) {
            self.problems.refuse(format!("{path}.tls.serverName"), HOST);
        }
        if tls.ca.as_deref().is_some_and(|pem| !pem.contains("-----BEGIN CERTIFICATE-----")) {
            let message = "holds no certificate; paste the PEM text itself, not a path or its base64";
            self.problems.refuse(format!("{path}.tls.ca"), message);
        }
        Tls { skip_verify: tls.skip_verify, server_name: tls.server_name.clone(), ca: tls.ca.clone() }
    }

    pub fn endpoint(&mut self, endpoint: &spec::EndpointSpec, path: &str) -> Endpoint {
        let host = endpoint.host.clone().filter(|host| !host.is_empty());
        if host.as_deref().is_some_and(|host| !syntax::is_host(host)) {
            self.problems.refuse(format!("{path}.host"), HOST);
        }
        let port = self.port(&endpoint.port).unwrap_or_else(|message| {
            self.problems.refuse(format!("{path}.port"), message);
            0
        });
        Endpoint { host, port }
    }

    fn port(&self, port: &IntOrString) -> Result<u16, String> {
        let number = match port {
            IntOrString::Int(number) => *number,
            IntOrString::String(name) => {
                let tasks = std::iter::once(self.task).chain(self.all);
                let mut ports = tasks.flat_map(|task| task.container.ports.iter().flatten());
                let named = ports.find(|port| port.name.as_ref() == Some(name)).map(|port| port.container_port);
                named.or(name.parse().ok()).ok_or_else(|| {
                    format!("no task has a port called {}; add it to ports, or write a number", shown(name))
                })?
            }
        };
        u16::try_from(number).ok().filter(|number| *number > 0).ok_or_else(|| PORT.into())
    }
}
