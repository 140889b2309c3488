//! A task's `driver` and `config`: its image, its command, and what it asks of the container runtime.

use serde_json::{Value, json};

use super::binds::{self, Bind};
use super::environment::Environment;
use super::group::{Group, Output};
use super::ports::resolver;
use crate::api::list;
use crate::convert::document::set;
use crate::convert::stanza::Stanza;

/// The image of a task whose driver has none. No registry can have it.
const NO_IMAGE: &str = "choose-an-image.invalid/image";
const WITH_IMAGES: [&str; 3] = ["docker", "podman", "containerd-driver"];

pub fn has_image(task: &Stanza) -> bool {
    task.text("driver").is_some_and(|driver| WITH_IMAGES.contains(&&*driver))
}

/// Carries over the node's namespaces that a task joins, which all the pod's tasks then do.
pub fn join_the_node(task: &Stanza, output: &mut Output) {
    let Some(config) = task.block("config") else { return };
    for (name, field) in [("network_mode", "hostNetwork"), ("pid_mode", "hostPID"), ("ipc_mode", "hostIPC")] {
        let mode = config.peek(name).and_then(Value::as_str);
        if mode == Some("host") {
            output.pod[field] = true.into();
        }
        if matches!(mode, Some("host" | "bridge" | "private")) {
            config.skip(&[name]);
        }
    }
    if output.pod["hostNetwork"] == true && output.pod["dnsPolicy"].is_null() {
        output.pod["dnsPolicy"] = "ClusterFirstWithHostNet".into();
    }
}

/// Fills in a container, and returns its binds.
pub fn read(
    group: &Group,
    task: &Stanza,
    environment: &Environment,
    container: &mut Value,
    output: &mut Output,
) -> Vec<Bind> {
    let none = Stanza::new("config", "", task.line);
    let config = task.block("config").unwrap_or(&none);
    let mut words = |name| {
        let given = config
            .attribute(name)
            .map(|it| if it.value.is_array() { it.texts() } else { it.text().into_iter().collect() });
        let given = given.into_iter().flatten().filter(|word| name == "args" || !word.is_empty());
        Vec::from_iter(given.map(|word| environment.fill(&word, (config, name), &mut output.notes).for_kubelet()))
    };
    if has_image(task) {
        set(container, "command", words("entrypoint"));
        set(container, "args", [words("command"), words("args")].concat());
        let image = environment.fixed(config, "image", &mut output.notes).unwrap_or(NO_IMAGE.into());
        container["image"] = image.trim_start_matches("https://").trim_start_matches("docker://").into();
    } else {
        let (command, args) = match task.text("driver").as_deref() {
            Some("java") => {
                let after =
                    |flag: &str, words: Vec<String>| words.into_iter().flat_map(|it| [flag.into(), it]).collect();
                let (class_path, jar) = (after("-cp", words("class_path")), after("-jar", words("jar_path")));
                (vec!["java".into()], [words("jvm_options"), class_path, jar, words("class"), words("args")].concat())
            }
            _ => (words("command"), words("args")),
        };
        set(container, "command", command);
        set(container, "args", args);
        container["image"] = group.image.unwrap_or(NO_IMAGE).into();
        container["workingDir"] = "/".into();
        match group.image {
            Some(_) => output.notes.note(task, "driver", "ran a program of the node's; check that the image has it"),
            None => output.notes.todo(
                task,
                "driver",
                "has no image; build one with the program, and set it or pass --image",
            ),
        }
    }
    for name in ["work_dir", "working_dir"] {
        set(container, "workingDir", environment.fixed(config, name, &mut output.notes));
    }
    set(container, "imagePullPolicy", config.is_on("force_pull").then_some("Always"));
    set(container, "stdin", config.is_on("interactive").then_some(true));
    set(container, "tty", config.is_on("tty").then_some(true));
    set(container, "securityContext", security_context(task, config, output));
    pod_settings(group, config, environment, output);
    binds::of_driver(group, config, environment, output)
}

fn security_context(task: &Stanza, config: &Stanza, output: &mut Output) -> Value {
    let (mut context, mut capabilities) = (json!({}), json!({}));
    for (name, field) in [("cap_add", "add"), ("cap_drop", "drop")] {
        let plain = |capability: String| capability.to_uppercase().trim_start_matches("CAP_").to_owned();
        set(&mut capabilities, field, Vec::from_iter(config.texts(name).into_iter().map(plain)));
    }
    set(&mut context, "capabilities", capabilities);
    set(&mut context, "privileged", config.is_on("privileged").then_some(true));
    set(&mut context, "readOnlyRootFilesystem", config.is_on("readonly_rootfs").then_some(true));
    for (name, field) in task.text("user").iter().flat_map(|user| user.splitn(2, ':')).zip(["runAsUser", "runAsGroup"])
    {
        match name {
            "root" => context[field] = 0.into(),
            "nobody" | "nogroup" => context[field] = 65534.into(),
            _ if let Ok(number) = name.parse::<u32>() => context[field] = number.into(),
            _ => output.notes.todo(task, "user", format!("is a name; set its number as securityContext.{field}")),
        }
    }
    context
}

/// What Docker sets for a container, and Kubernetes for a pod.
fn pod_settings(group: &Group, config: &Stanza, environment: &Environment, output: &mut Output) {
    resolver(config, ["dns_servers", "dns_search_domains", "dns_options"], output);
    for host in config.texts("extra_hosts") {
        match host.split_once(':').filter(|(_, address)| address.parse::<std::net::IpAddr>().is_ok()) {
            Some((name, address)) => {
                list(&mut output.pod["hostAliases"]).push(json!({"ip": address, "hostnames": [name]}))
            }
            None => output.notes.todo(config, "extra_hosts", "has an entry with no fixed address; see pod.hostAliases"),
        }
    }
    for label in config.entries("labels") {
        let value = environment.fix(&label.text().unwrap_or_default(), (config, "labels"), &mut output.notes);
        output.pod["annotations"][&label.name] = value.into();
    }
    for sysctl in config.entries("sysctl") {
        list(&mut output.pod["securityContext"]["sysctls"]).push(json!({"name": sysctl.name, "value": sysctl.text()}));
    }
    if let Some(runtime) = config.text("runtime") {
        output.notes.note(config, "runtime", "is pod.runtimeClassName; the cluster needs a RuntimeClass of that name");
        output.pod["runtimeClassName"] = runtime.into();
    }
    match environment.fixed(config, "hostname", &mut output.notes) {
        Some(_) if group.is_service() => output.notes.todo(config, "hostname", "is left out, as a replica's is NAME-i"),
        hostname => set(&mut output.pod, "hostname", hostname),
    }
}
