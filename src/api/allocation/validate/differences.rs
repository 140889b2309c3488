//! Warnings about what would work otherwise in a plain pod, or not at all. `docs/limits.md` lists every difference.

use std::path::Path;

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::creation::{is_the_kubelets, sub_path};
use crate::api::allocation::ValidatedTask;
use crate::api::names::LOW_PORTS_SYSCTL;
use crate::api::schema::problems::{Problems, shown};
use crate::protocol::AllocationType;

/// Programs that refuse to run, or do not do their work, unless they are PID 1.
const INIT_SYSTEMS: [&str; 5] =
    ["/init", "/sbin/init", "/usr/sbin/init", "/lib/systemd/systemd", "/usr/lib/systemd/systemd"];

/// `path` is the task's.
pub fn warn(task: &ValidatedTask, pod: &PodSpec, kind: AllocationType, path: &str, problems: &mut Problems) {
    let container = &task.container;
    let mut warn = |field: &str, message: &str| problems.warn(format!("{path}.{field}"), message);
    if loses_file_capabilities(container, pod) {
        warn(
            "securityContext.capabilities.add",
            "does not reach a program with file capabilities that runs as a user other than root, since it starts under \
             the shim with allowPrivilegeEscalation: false; allow that, run it as root, or for a low port set the \
             sysctl net.ipv4.ip_unprivileged_port_start in pod.securityContext",
        );
    }
    if container.command.iter().flatten().next().is_some_and(|program| INIT_SYSTEMS.contains(&program.as_str())) {
        warn("command", "looks like an init system, and a task is not PID 1; start the program that it would start");
    }
    let mut policies = container.resize_policy.iter().flatten();
    if kind == AllocationType::Batch && policies.any(|policy| policy.restart_policy == "RestartContainer") {
        warn(
            "resizePolicy",
            "RestartContainer makes a Batch's pod invalid, as it restarts no container; use NotRequired",
        );
    }
    for (index, entry) in task.plan.on_change.iter().enumerate() {
        if is_frozen(Path::new(&entry.path), container, pod) {
            let message = "is mounted by subPath, which the kubelet never updates; mount the whole volume";
            warn(&format!("onChange[{index}].path"), message);
        }
    }
    for (index, gate) in task.gates.iter().enumerate() {
        if gate.target.namespace.is_none() && takes_variables_from(container, &gate.target.kind, &gate.target.name) {
            let message = format!(
                "does not hold back the task's variables from {}, which are read as soon as the pod can start; \
                 move the gate to the Allocation's own waitFor, or mount the object as a volume",
                shown(&gate.target.name)
            );
            warn(&format!("waitFor[{index}]"), &message);
        }
    }
}

/// The runtime lends the capabilities to the first program that it starts. The shim has no file capability to keep them.
fn loses_file_capabilities(container: &Container, pod: &PodSpec) -> bool {
    let Some(context) = &container.security_context else { return false };
    let user = context.run_as_user.or(pod.security_context.as_ref().and_then(|pod| pod.run_as_user));
    let mut sysctls = pod.security_context.iter().flat_map(|pod| pod.sysctls.iter().flatten());
    let has_low_ports = sysctls.any(|sysctl| sysctl.name == LOW_PORTS_SYSCTL);
    let mut added = context.capabilities.iter().flat_map(|capabilities| capabilities.add.iter().flatten());
    let needs_any = added.any(|capability| !(has_low_ports && capability == "NET_BIND_SERVICE"));
    needs_any && context.allow_privilege_escalation == Some(false) && user != Some(0)
}

/// Whether a path is in a `subPath` of a volume that the kubelet fills.
fn is_frozen(path: &Path, container: &Container, pod: &PodSpec) -> bool {
    let holders = container.volume_mounts.iter().flatten().filter(|mount| path.starts_with(&mount.mount_path));
    holders.max_by_key(|mount| mount.mount_path.len()).is_some_and(|mount| {
        !sub_path(mount).as_os_str().is_empty()
            && pod.volumes.iter().flatten().any(|volume| volume.name == mount.name && is_the_kubelets(volume))
    })
}

fn takes_variables_from(container: &Container, kind: &str, name: &str) -> bool {
    let mut wholes = container.env_from.iter().flatten();
    let mut keys = container.env.iter().flatten().flat_map(|variable| &variable.value_from);
    match kind {
        "ConfigMap" => {
            wholes.any(|source| source.config_map_ref.as_ref().is_some_and(|map| map.name == name))
                || keys.any(|source| source.config_map_key_ref.as_ref().is_some_and(|key| key.name == name))
        }
        "Secret" => {
            wholes.any(|source| source.secret_ref.as_ref().is_some_and(|secret| secret.name == name))
                || keys.any(|source| source.secret_key_ref.as_ref().is_some_and(|key| key.name == name))
        }
        _ => false,
    }
}
