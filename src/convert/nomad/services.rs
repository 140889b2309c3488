//! `service` blocks, which become Services, and their checks, which go to the tasks.

use serde_json::{Value, json};

use super::environment::Environment;
use super::group::{Group, Output, Settings};
use super::names::{dns_label, unique};
use super::notes::Notes;
use super::ports::Ports;
use crate::api::{entries, list};
use crate::base::Millis;
use crate::convert::document::set;
use crate::convert::stanza::Stanza;

/// How the tags begin by which a load balancer finds its routes.
const ROUTERS: [&str; 4] = ["traefik.", "urlprefix-", "caddy", "nginx"];

/// Adds the Services, and returns the checks of each task.
pub fn read(group: &Group, ports: &Ports, environments: &[Environment], output: &mut Output) -> Vec<Vec<Value>> {
    let of_group = group.stanza.blocks("service").into_iter().map(|service| (service, None));
    let of_tasks =
        group.tasks.iter().enumerate().flat_map(|(index, (task, _))| {
            task.blocks("service").into_iter().map(move |service| (service, Some(index)))
        });
    let (mut services, mut checks) = (Vec::<(&Stanza, Value)>::new(), vec![Vec::new(); group.tasks.len()]);
    for (stanza, owner) in of_group.chain(of_tasks) {
        output.notes.place = owner.map_or(String::new(), |task| group.task_path(task));
        let service = Service { group, ports, stanza, owner };
        let object = service.object(&environments[owner.unwrap_or(group.main_task())], &mut output.notes);
        match services.iter_mut().find(|(_, known)| known["metadata"] == object["metadata"]) {
            Some((_, known)) => add_ports(known, &object),
            None => services.push((stanza, object)),
        }
        for check in stanza.blocks("check") {
            let task = service.task_of(check);
            if let Some(mut entry) = service.check(check, &environments[task], &mut output.notes) {
                let name = entry["name"].as_str().unwrap_or_default().to_owned();
                entry["name"] = unique(name, |name| checks[task].iter().any(|it: &Value| it["name"] == name)).into();
                checks[task].push(entry);
            }
        }
        stanza.skip(&["provider", "task", "on_update", "check_restart"]);
    }
    services.into_iter().for_each(|(stanza, object)| output.add(stanza, object));
    checks
}

fn add_ports(service: &mut Value, other: &Value) {
    for port in entries(&other["spec"]["ports"]) {
        if !entries(&service["spec"]["ports"]).any(|known| known["port"] == port["port"]) {
            list(&mut service["spec"]["ports"]).push(port.clone());
        }
    }
}

struct Service<'a> {
    group: &'a Group<'a>,
    ports: &'a Ports,
    stanza: &'a Stanza,
    /// The task whose block it is in.
    owner: Option<usize>,
}

impl Service<'_> {
    fn object(&self, environment: &Environment, notes: &mut Notes) -> Value {
        let (job, group) = (&self.group.job.label, &self.group.stanza.label);
        let task = self.owner.map_or("", |task| &self.group.tasks[task].0.label);
        let given =
            self.stanza.text("name").unwrap_or("${BASE}".into()).replace("${BASE}", "${JOB}-${TASKGROUP}-${TASK}");
        let given = given.replace("${JOB}", job).replace("${TASKGROUP}", group).replace("${TASK}", task);
        let name = dns_label(&environment.fix(&given, (self.stanza, "name"), notes), 63);
        let tags = self.stanza.texts("tags");
        if tags.iter().any(|tag| ROUTERS.iter().any(|router| tag.starts_with(router))) {
            notes.todo(
                self.stanza,
                "tags",
                format!("are left out; route to the Service {name} with an Ingress or an HTTPRoute"),
            );
        } else if !tags.is_empty() {
            notes.note(
                self.stanza,
                "tags",
                format!("are left out; if anything selects by them, label the Service {name}"),
            );
        }
        let mut spec = json!({"selector": self.group.selector()});
        match self.port(self.stanza, notes) {
            Some((name, number)) => spec["ports"] = json!([{"name": name, "port": number}]),
            None => spec["clusterIP"] = "None".into(),
        }
        json!({"apiVersion": "v1", "kind": "Service", "metadata": self.group.metadata(&name), "spec": spec})
    }

    /// The name and the number of the port that a service or a check names.
    fn port(&self, stanza: &Stanza, notes: &mut Notes) -> Option<(String, i64)> {
        let label = stanza.text("port")?;
        let declared = self.ports.find(&label, self.owner).map(|port| (port.name.clone(), port.number));
        let port = declared.or(label.parse::<u16>().ok().map(|number| (format!("port-{number}"), number.into())));
        if port.is_none() {
            notes.todo(stanza, "port", "is left out, as the group has no port with that label; declare it");
        }
        port
    }

    /// The task that a check goes to: the one that it names, or the one with its port.
    fn task_of(&self, check: &Stanza) -> usize {
        let named = check.text("task").or(self.stanza.text("task"));
        let named = named.and_then(|name| self.group.tasks.iter().position(|(task, _)| task.label == name));
        let port = check.text("port").or(self.stanza.text("port")).and_then(|label| self.ports.find(&label, None));
        self.owner.or(named).or(port.map(|port| port.task)).unwrap_or(self.group.main_task())
    }

    fn check(&self, check: &Stanza, environment: &Environment, notes: &mut Notes) -> Option<Value> {
        let kind = check.text("type").unwrap_or_default();
        let port = self.port(check, notes).or(self.port(self.stanza, notes)).map(|(_, number)| number);
        let mut fixed = |name| environment.fixed(check, name, notes);
        let (name, path, command) = (fixed("name"), fixed("path"), fixed("command"));
        let (field, probe) = match (&*kind, port, command) {
            ("http", Some(port), _) => ("http", http(check, port, path)),
            ("tcp", Some(port), _) => ("tcp", json!({"port": port})),
            ("grpc", Some(port), _) => {
                let mut probe = json!({"port": port});
                set(&mut probe, "service", check.text("grpc_service"));
                if check.is_on("grpc_use_tls") {
                    probe["tls"] = tls(check);
                }
                ("grpc", probe)
            }
            ("script", _, Some(command)) => {
                let args = check.texts("args").into_iter().map(|word| environment.fix(&word, (check, "args"), notes));
                ("exec", json!({"command": Vec::from_iter([command].into_iter().chain(args))}))
            }
            _ => {
                check.skip_all();
                notes.todo(check, "", "is left out, as it needs a known type, and a port or a command");
                return None;
            }
        };
        let mut entry = json!({"name": dns_label(&name.unwrap_or(kind), 58), field: probe});
        for name in ["interval", "timeout"] {
            set(&mut entry, name, check.duration(name).filter(|time| *time > Millis(0)).map(|time| time.to_string()));
        }
        set(&mut entry, "successThreshold", check.positive("success_before_passing"));
        set(&mut entry, "failureThreshold", check.positive("failures_before_critical"));
        let is_ignored = check.text("on_update").or(self.stanza.text("on_update")).is_some_and(|it| it == "ignore");
        set(&mut entry, "mode", is_ignored.then_some("Readiness"));
        set(&mut entry, "checkRestart", self.check_restart(check, notes));
        Some(entry)
    }

    fn check_restart(&self, check: &Stanza, notes: &mut Notes) -> Option<Value> {
        let settings = Settings([check, self.stanza].iter().filter_map(|it| it.block("check_restart")).collect());
        let grace = settings.get("grace", Stanza::duration);
        let (block, limit) = settings.find("limit", Stanza::positive)?;
        if self.owner.is_none() && self.group.tasks.len() > 1 {
            let task = &self.group.tasks[self.task_of(check)].1;
            notes.note(block, "", format!("restarts only the task {task}, and not the whole group"));
        }
        let mut restart = json!({"limit": limit});
        set(&mut restart, "grace", grace.map(|grace| grace.to_string()));
        Some(restart)
    }
}

fn http(check: &Stanza, port: i64, path: Option<String>) -> Value {
    let mut probe = json!({"port": port});
    let path = path.map(|path| format!("/{}", path.split('#').next().unwrap_or_default().trim_start_matches('/')));
    set(&mut probe, "path", path.map(|path| path.replace(' ', "%20")));
    set(&mut probe, "method", check.text("method").map(|method| method.to_uppercase()));
    set(&mut probe, "body", check.text("body"));
    let mut headers = check.entries("header");
    headers.sort_by_key(|header| &header.name);
    let headers =
        headers.into_iter().flat_map(|it| it.texts().into_iter().map(|value| json!({"name": it.name, "value": value})));
    set(&mut probe, "headers", Vec::from_iter(headers));
    let tls = tls(check);
    if check.text("protocol").is_some_and(|protocol| protocol == "https") {
        probe["scheme"] = "HTTPS".into();
        set(&mut probe, "tls", tls);
    }
    probe
}

fn tls(check: &Stanza) -> Value {
    let mut tls = json!({});
    set(&mut tls, "skipVerify", check.is_on("tls_skip_verify").then_some(true));
    set(&mut tls, "serverName", check.text("tls_server_name"));
    tls
}
