//! One container's log, as a stream of lines.

use anyhow::{Context, Result};
use futures::stream::{self, LocalBoxStream};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, future};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::LogParams;

use super::line::{Cursor, Line, Origin};
use super::source::Source;
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, EPOCH_LABEL};
use crate::cli::cluster::Cluster;
use crate::podspec::is_task;

/// What the kubelet sends in place of the log of a container that it has removed.
const REMOVED: &[u8] = b"unable to retrieve container logs";

/// A container that has a log.
#[derive(Clone, Debug, PartialEq)]
pub struct ContainerLog {
    pub origin: Origin,
    /// How often the kubelet has restarted it. A task's own restarts all share one log.
    pub restarts: i32,
    pub is_running: bool,
    has_previous: bool,
    /// Its pod is being deleted, so the kubelet may remove the log at any moment.
    is_leaving: bool,
}

pub fn epoch_of(pod: &Pod) -> u32 {
    pod.labels().get(EPOCH_LABEL).and_then(|epoch| epoch.parse().ok()).unwrap_or(0)
}

pub fn belongs_to(pod: &Pod, source: &Source) -> bool {
    pod.labels().get(ALLOCATION_UID_LABEL) == Some(&source.uid)
}

/// Whether no further log of `tasks` is to be looked for in the latest pod of `source`.
///
/// A short Allocation can end before the kubelet has said that its containers started.
pub fn has_every_log(pod: &Pod, tasks: &[String], source: &Source) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_there = |task: &String| ContainerLog::of(pod, task).is_some_and(|log| log.is_running || source.has_ended);
    tasks.iter().all(is_there) || (source.has_ended && matches!(phase, Some("Succeeded" | "Failed")))
}

/// The containers that run under the shim, in start order.
pub fn tasks_of(pod: &Pod) -> Vec<String> {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    containers.filter(|container| is_task(container)).map(|container| container.name.clone()).collect()
}

impl ContainerLog {
    /// The log of a task's container. None until that has started.
    pub fn of(pod: &Pod, task: &str) -> Option<ContainerLog> {
        let status = pod.status.as_ref()?;
        let mut containers = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
        let container = containers.find(|container| container.name == task)?;
        let state = container.state.as_ref()?;
        let has_ended_before = container.last_state.as_ref().is_some_and(|state| state.terminated.is_some());
        // While it waits to be restarted, its last log counts as the current one.
        let has_current = state.waiting.is_none();
        let allocation = pod.labels().get(ALLOCATION_LABEL).cloned().unwrap_or_default();
        (has_current || has_ended_before).then(|| ContainerLog {
            origin: Origin { allocation, epoch: epoch_of(pod), pod: pod.name_any(), task: task.into() },
            restarts: container.restart_count,
            is_running: state.running.is_some(),
            has_previous: has_current && has_ended_before,
            is_leaving: pod.metadata.deletion_timestamp.is_some(),
        })
    }

    /// What it holds after `cursor`, or only the `tail` of that.
    pub fn backlog<'a>(&self, cluster: &'a Cluster, cursor: Cursor, tail: Option<u32>) -> Lines<'a> {
        let params = LogParams { tail_lines: tail.map(i64::from), ..LogParams::default() };
        let current = self.read(cluster, cursor, params);
        if !self.has_previous || tail.is_some() {
            return current;
        }
        // The kubelet may have collected the earlier container already.
        let previous = self.read(cluster, cursor, LogParams { previous: true, ..LogParams::default() });
        previous.take_while(|line| future::ready(line.is_ok())).chain(current).boxed_local()
    }

    pub fn follow<'a>(&self, cluster: &'a Cluster, cursor: Cursor) -> Lines<'a> {
        self.read(cluster, cursor, LogParams { follow: true, ..LogParams::default() })
    }

    fn read<'a>(&self, cluster: &'a Cluster, mut cursor: Cursor, params: LogParams) -> Lines<'a> {
        let Origin { pod, task, .. } = self.origin.clone();
        let params = LogParams { container: Some(task), timestamps: true, since_time: cursor.second(), ..params };
        let (is_endless, is_leaving) = (params.follow, self.is_leaving);
        let open = async move {
            let log = Box::pin(cluster.request(cluster.api::<Pod>().log_stream(&pod, &params)).await?);
            anyhow::Ok(stream::try_unfold(log, move |mut log| async move {
                let mut bytes = Vec::new();
                let read = log.read_until(b'\n', &mut bytes);
                let length = if is_endless { read.await? } else { cluster.with_timeout(read).await?? };
                if length == 0 || (is_leaving && bytes.starts_with(REMOVED)) {
                    return Ok(None);
                }
                // What has no timestamp is the kubelet's own complaint.
                let line = Line::parse(&bytes).with_context(|| String::from_utf8_lossy(&bytes).into_owned())?;
                anyhow::Ok(Some((line, log)))
            }))
        };
        stream::once(open).try_flatten().try_filter(move |line| future::ready(!cursor.passes_over(line))).boxed_local()
    }
}

pub type Lines<'a> = LocalBoxStream<'a, Result<Line>>;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_log_of_an_allocation_that_has_ended_is_looked_for_until_the_kubelet_has_caught_up() {
        let has_all = |has_ended, phase: &str, state: &str| {
            let container = json!({"name": "app", "image": "", "imageID": "", "ready": false, "restartCount": 0,
                "state": {state: {"exitCode": 0}}});
            let pod = serde_json::from_value(json!({"status": {"phase": phase, "containerStatuses": [container]}}));
            let source = Source { name: "job".into(), uid: "u1".into(), epoch: 1, has_ended };
            has_every_log(&pod.unwrap(), &["app".into()], &source)
        };
        assert!(!has_all(true, "Pending", "waiting") && !has_all(false, "Running", "terminated"));
        assert!(has_all(true, "Failed", "waiting") && has_all(true, "Running", "terminated"));
        assert!(has_all(false, "Running", "running"));
    }

    #[test]
    fn a_task_whose_command_a_webhook_wrapped_has_a_log_and_an_injected_container_has_none() {
        let env = json!([{"name": "CADENZA_TASK", "value": "app"}]);
        let containers = json!([{"name": "mesh"}, {"name": "app", "command": ["/inject-secrets"], "env": env}]);
        assert_eq!(tasks_of(&serde_json::from_value(json!({"spec": {"containers": containers}})).unwrap()), ["app"]);
    }
}
