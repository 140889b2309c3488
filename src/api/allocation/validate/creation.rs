//! What the kubelet settles when it creates a container, and which an earlier task should have had its say in first.
//!
//! It resolves each `subPath`, reads each `fileKeyRef`, and makes the working directory and the mount points. After an
//! init container that comes late enough. A task's container is *held* until the task is due, to the same end.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Container, PodSpec, Volume, VolumeMount};

use crate::api::allocation::ValidatedTask;
use crate::api::allocation::sequence::{members, predecessors};
use crate::api::schema::problems::{Problems, shown};
use crate::protocol::TaskRole;

/// A path in a volume that the creation of a container reads or makes.
struct Settled<'a> {
    volume: &'a str,
    path: PathBuf,
    /// The field of the container that leads to it.
    field: String,
}

/// Marks the tasks that must be held, and warns of a poststop that would have to be.
pub fn hold_containers(tasks: &mut [ValidatedTask], pod: &PodSpec, root: &str, problems: &mut Problems) {
    for (index, earlier) in predecessors(tasks).into_iter().enumerate() {
        let is_written_by = |settled: &Settled, other: &usize| {
            tasks[*other].container.volume_mounts.iter().flatten().any(|mount| may_write(mount, settled))
        };
        let first = settled_paths(&tasks[index].container, pod).into_iter().find_map(|settled| {
            let writer = members(earlier.started).find(|other| is_written_by(&settled, other))?;
            Some((settled.field, writer))
        });
        let Some((field, writer)) = first else { continue };
        if tasks[index].plan.role == TaskRole::Poststop {
            // The kubelet creates no container in a pod that it is ending.
            let message = format!(
                "is resolved when the pod starts, before task {} can write there, and a missing path becomes a folder; \
                 for a file of that task's, mount the whole volume",
                shown(&tasks[writer].plan.name)
            );
            problems.warn(format!("{root}.tasks[{index}].{field}"), message);
        } else {
            tasks[index].plan.is_held = true;
        }
    }
}

fn settled_paths<'a>(container: &'a Container, pod: &PodSpec) -> Vec<Settled<'a>> {
    let mounts = container.volume_mounts.as_deref().unwrap_or_default();
    let volumes = pod.volumes.as_deref().unwrap_or_default();
    let is_writable = |name: &str| volumes.iter().any(|volume| volume.name == name && !is_the_kubelets(volume));
    let mut settled = Vec::new();
    let mut in_a_mount = |path: &str, field: String| {
        let holders = mounts.iter().filter_map(|mount| Some((mount, inside(path, &mount.mount_path)?)));
        if let Some((mount, rest)) = holders.min_by_key(|(_, rest)| rest.as_os_str().len()) {
            settled.push(Settled { volume: &mount.name, path: sub_path(mount).join(rest), field });
        }
    };
    in_a_mount(container.working_dir.as_deref().unwrap_or_default(), "workingDir".into());
    for (index, mount) in mounts.iter().enumerate().take(MOST_MOUNTS) {
        in_a_mount(&mount.mount_path, format!("volumeMounts[{index}].mountPath"));
    }
    for (index, mount) in mounts.iter().enumerate().take(MOST_MOUNTS) {
        let field = format!("volumeMounts[{index}].subPath");
        settled.push(Settled { volume: &mount.name, path: sub_path(mount).into(), field });
    }
    for (index, variable) in container.env.iter().flatten().enumerate() {
        if let Some(file) = variable.value_from.as_ref().and_then(|source| source.file_key_ref.as_ref()) {
            let field = format!("env[{index}].valueFrom.fileKeyRef");
            settled.push(Settled { volume: &file.volume_name, path: (&file.path).into(), field });
        }
    }
    settled.retain(|settled| !settled.path.as_os_str().is_empty() && is_writable(settled.volume));
    settled
}

/// The mounts of a container that are looked at. Each is compared with every other.
const MOST_MOUNTS: usize = 128;

/// Whether only the kubelet writes to a volume.
pub fn is_the_kubelets(volume: &Volume) -> bool {
    let Volume { config_map, secret, downward_api, projected, image, .. } = volume;
    config_map.is_some() || secret.is_some() || downward_api.is_some() || projected.is_some() || image.is_some()
}

/// Whether a task could make, replace or remove that path through this mount.
fn may_write(mount: &VolumeMount, settled: &Settled) -> bool {
    mount.name == settled.volume && mount.read_only != Some(true) && inside(&settled.path, sub_path(mount)).is_some()
}

pub fn sub_path(mount: &VolumeMount) -> &Path {
    let given = [&mount.sub_path, &mount.sub_path_expr].into_iter().flatten().find(|path| !path.is_empty());
    Path::new(given.map_or("", |path| path.trim_start_matches("./")))
}

/// The rest of `path`, if it is below `folder`.
fn inside(path: &(impl AsRef<Path> + ?Sized), folder: impl AsRef<Path>) -> Option<&Path> {
    path.as_ref().strip_prefix(folder).ok().filter(|rest| !rest.as_os_str().is_empty())
}
