//! Takes a fenced pod's volume out of its Node's `status.volumesInUse`, so that Kubernetes detaches it. Pure.
//!
//! ```text
//! claim ──► volume ──► node ──► the namespace's pods on that node ──► patch of the node's status
//! ```
//!
//! Every step reads the API server and no cache. The patch carries the resourceVersion that was read before the pods
//! were, so it fails if the kubelet has written since.

use serde_json::{Value, json};

use super::decide::ReleaseOutcome;
use crate::api::HeldDisk;
use crate::base::excerpt;
use crate::base::rest::{Error, Key, Request, Resource, Verb};
use crate::controller::runtime::text;
use crate::controller::runtime::watch::LONGEST_TRIMMED_LIST;

const PROVISIONER_ANNOTATION: &str = "volume.kubernetes.io/storage-provisioner";
const LONGEST_ERROR: usize = 300;

/// One try at releasing one disk.
pub struct VolumeRelease {
    pub disk: HeldDisk,
    step: Step,
}

enum Step {
    ReadClaim,
    ReadVolume(String),
    /// Read the node, for the volume that it knows by this name.
    ReadNode(String),
    /// Read the next pod, which bounds the response however large the pods are.
    ListPods {
        after: Option<String>,
        patch: Value,
    },
    PatchNode(Value),
}

pub enum ReleaseProgress {
    Continues(VolumeRelease),
    Ended(HeldDisk, ReleaseOutcome),
}

impl VolumeRelease {
    pub fn new(disk: HeldDisk) -> Self {
        Self { disk, step: Step::ReadClaim }
    }

    pub fn request(&self, allocation: &Key) -> Request {
        let node = Key::new("", &self.disk.node_name);
        let (resource, key, verb) = match &self.step {
            Step::ReadClaim => (Resource::CLAIM, allocation.sibling(&self.disk.claim), Verb::Get),
            Step::ReadVolume(name) => (Resource::VOLUME, Key::new("", name), Verb::Get),
            Step::ReadNode(_) => (Resource::NODE, node, Verb::Get),
            Step::ListPods { after, .. } => {
                (Resource::POD, allocation.sibling(""), Verb::NextOnNode { node: node.name, after: after.clone() })
            }
            Step::PatchNode(patch) => (Resource::NODE, node, Verb::PatchStatus(patch.clone())),
        };
        Request { resource, key, verb }
    }

    /// Takes in a response. `drivers` are the CSI drivers whose volumes may be released.
    pub fn handle_response(self, response: Result<Option<&Value>, Error>, drivers: &[String]) -> ReleaseProgress {
        let next = match (self.step, response) {
            (_, Err(error)) => {
                Err(ReleaseOutcome::NotYet(format!("its release fails: {}", excerpt(&error.message, LONGEST_ERROR))))
            }
            // Kubernetes detaches the volumes of a deleted Node by itself.
            (_, Ok(None)) => Err(ReleaseOutcome::NotExclusive),
            (Step::ReadClaim, Ok(Some(claim))) => after_claim(claim, drivers),
            (Step::ReadVolume(_), Ok(Some(volume))) => after_volume(volume, drivers),
            (Step::ReadNode(volume), Ok(Some(node))) => after_node(node, &volume),
            (Step::ListPods { patch, .. }, Ok(Some(page))) => after_pods(page, &self.disk.claim, patch),
            (Step::PatchNode(_), Ok(Some(_))) => Err(ReleaseOutcome::Released),
        };
        match next {
            Ok(step) => ReleaseProgress::Continues(Self { disk: self.disk, step }),
            Err(outcome) => ReleaseProgress::Ended(self.disk, outcome),
        }
    }
}

fn entries(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn after_claim(claim: &Value, drivers: &[String]) -> Result<Step, ReleaseOutcome> {
    let is_shared = entries(&claim["spec"]["accessModes"]).iter().any(|mode| mode == "ReadWriteMany");
    match claim["spec"]["volumeName"].as_str().filter(|name| !name.is_empty() && !is_shared) {
        None => Err(ReleaseOutcome::NotExclusive),
        // With no driver listed, the controller has no right to read a PersistentVolume.
        Some(_) if drivers.is_empty() => {
            Err(unlisted(claim["metadata"]["annotations"][PROVISIONER_ANNOTATION].as_str()))
        }
        Some(volume) => Ok(Step::ReadVolume(volume.to_owned())),
    }
}

fn after_volume(volume: &Value, drivers: &[String]) -> Result<Step, ReleaseOutcome> {
    let source = &volume["spec"]["csi"];
    let (Some(driver), Some(handle)) = (source["driver"].as_str(), source["volumeHandle"].as_str()) else {
        return Err(ReleaseOutcome::Kept("volumeRelease.drivers applies only to CSI volumes, and this is none".into()));
    };
    if !drivers.iter().any(|listed| listed == driver) {
        return Err(unlisted(Some(driver)));
    }
    Ok(Step::ReadNode(format!("kubernetes.io/csi/{driver}^{handle}")))
}

fn unlisted(driver: Option<&str>) -> ReleaseOutcome {
    let driver = driver.map_or("its CSI driver".into(), |driver| excerpt(driver, 63));
    ReleaseOutcome::Kept(format!(
        "to free it at once, add {driver} to the chart's volumeRelease.drivers, if detaching cuts a node off from the disk"
    ))
}

fn after_node(node: &Value, volume: &str) -> Result<Step, ReleaseOutcome> {
    let in_use = entries(&node["status"]["volumesInUse"]);
    // The patch replaces the whole list, so one that may have been cut short will not do.
    if in_use.len() >= LONGEST_TRIMMED_LIST {
        return Err(ReleaseOutcome::Kept(format!("that node has {LONGEST_TRIMMED_LIST} or more volumes in use")));
    }
    let others = Vec::from_iter(in_use.iter().filter(|name| *name != volume));
    if others.len() == in_use.len() {
        return Err(ReleaseOutcome::NotExclusive);
    }
    let version = &node["metadata"]["resourceVersion"];
    let patch = json!({"metadata": {"resourceVersion": version}, "status": {"volumesInUse": others}});
    Ok(Step::ListPods { after: None, patch })
}

fn after_pods(page: &Value, claim: &str, patch: Value) -> Result<Step, ReleaseOutcome> {
    if let Some(user) = entries(&page["items"]).iter().find(|pod| may_use(pod, claim)) {
        let name = user["metadata"]["name"].as_str().unwrap_or_default();
        return Err(ReleaseOutcome::NotYet(format!("it is not released while pod {name} on that node uses it too")));
    }
    Ok(match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
        Some(token) => Step::ListPods { after: Some(token.to_owned()), patch },
        None => Step::PatchNode(patch),
    })
}

/// Whether a pod may have the claim mounted. One that was too large to read whole may.
fn may_use(pod: &Value, claim: &str) -> bool {
    let (status, volumes) = (&pod["status"], entries(&pod["spec"]["volumes"]));
    if status.is_null() || volumes.len() >= LONGEST_TRIMMED_LIST {
        return true;
    }
    let mut containers = entries(&status["containerStatuses"]).iter().chain(entries(&status["initContainerStatuses"]));
    // The garbage collector sets a final phase on the pods of a node that it cannot see.
    let has_ended = matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"))
        && containers.all(|container| container["state"]["running"].is_null());
    let is_the_claim = |volume: &Value| {
        let own_claim = || format!("{}-{}", text(&pod["metadata"]["name"]), text(&volume["name"]));
        volume["persistentVolumeClaim"]["claimName"] == claim
            || (!volume["ephemeral"].is_null() && own_claim() == claim)
    };
    !has_ended && volumes.iter().any(is_the_claim)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::DiskState;
    use crate::base::WallTime;
    use crate::base::rest::ErrorKind;
    use crate::testing::api_server::ApiServer;

    const OURS: &str = "kubernetes.io/csi/disk.test^vol-1";
    const ANOTHER: &str = "kubernetes.io/csi/disk.test^vol-2";

    fn cluster() -> ApiServer {
        let mut api = ApiServer::default();
        let claim = json!({"spec": {"volumeName": "pv", "accessModes": ["ReadWriteOnce"]}});
        api.put(Resource::CLAIM, Key::new("shop", "data"), claim);
        let volume = json!({"spec": {"csi": {"driver": "disk.test", "volumeHandle": "vol-1"}}});
        api.put(Resource::VOLUME, Key::new("", "pv"), volume);
        set_in_use(&mut api, json!([ANOTHER, OURS]));
        api
    }

    fn set_in_use(api: &mut ApiServer, volumes: Value) {
        api.put(Resource::NODE, Key::new("", "old"), json!({"status": {"volumesInUse": volumes}}));
    }

    fn in_use(api: &ApiServer) -> Value {
        api.get(Resource::NODE, &Key::new("", "old")).unwrap()["status"]["volumesInUse"].clone()
    }

    fn add_pod(api: &mut ApiServer, (namespace, name): (&str, &str), node: &str, claim: &str, status: Value) {
        let volumes = json!([{"name": "disk", "persistentVolumeClaim": {"claimName": claim}}]);
        let pod = json!({"spec": {"nodeName": node, "volumes": volumes}, "status": status});
        api.put(Resource::POD, Key::new(namespace, name), pod);
    }

    /// Runs one try to its end, calling `meanwhile` before each request.
    fn try_release(
        api: &mut ApiServer,
        driver: &[&str],
        meanwhile: impl Fn(&mut ApiServer, &Request),
    ) -> ReleaseOutcome {
        let (claim, node_name, message) = ("data".into(), "old".into(), String::new());
        let disk = HeldDisk { claim, node_name, since: WallTime::default(), state: DiskState::Pending, message };
        let (mut release, drivers) = (VolumeRelease::new(disk), Vec::from_iter(driver.iter().map(ToString::to_string)));
        loop {
            let request = release.request(&Key::new("shop", "app"));
            meanwhile(api, &request);
            let response = api.handle(&request);
            let response = match &response {
                Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
                other => other.as_ref().map(Some).map_err(Clone::clone),
            };
            match release.handle_response(response, &drivers) {
                ReleaseProgress::Continues(next) => release = next,
                ReleaseProgress::Ended(_, outcome) => return outcome,
            }
        }
    }

    fn release(api: &mut ApiServer) -> ReleaseOutcome {
        try_release(api, &["disk.test"], |_, _| ())
    }

    #[test]
    fn only_that_volume_is_released_whatever_pods_are_elsewhere_or_over() {
        let (mut api, running) = (cluster(), json!({"phase": "Running"}));
        add_pod(&mut api, ("shop", "successor"), "new", "data", running.clone());
        add_pod(&mut api, ("shop", "neighbour"), "old", "logs", running.clone());
        add_pod(&mut api, ("bank", "namesake"), "old", "data", running);
        add_pod(&mut api, ("shop", "backup"), "old", "data", json!({"phase": "Succeeded"}));
        assert_eq!((release(&mut api), in_use(&api)), (ReleaseOutcome::Released, json!([ANOTHER])));
        assert_eq!((release(&mut api), in_use(&api)), (ReleaseOutcome::NotExclusive, json!([ANOTHER])));
    }

    #[test]
    fn a_volume_that_another_pod_on_the_node_may_use_stays() {
        let presumed_dead = json!({"phase": "Failed", "containerStatuses": [{"state": {"running": {}}}]});
        for status in [json!({"phase": "Running"}), json!({"phase": "Pending"}), presumed_dead, Value::Null] {
            let mut api = cluster();
            add_pod(&mut api, ("shop", "a-first-page"), "old", "logs", json!({"phase": "Running"}));
            add_pod(&mut api, ("shop", "reader"), "old", "data", status);
            assert!(matches!(release(&mut api), ReleaseOutcome::NotYet(why) if why.contains("pod reader")));
            assert_eq!(in_use(&api), json!([ANOTHER, OURS]));
        }
    }

    #[test]
    fn a_driver_that_is_not_listed_is_named_and_with_none_listed_only_the_claim_is_read() {
        let mut api = cluster();
        let outcome = try_release(&mut api, &["disk.test.other"], |_, _| ());
        assert!(matches!(outcome, ReleaseOutcome::Kept(why) if why.contains("add disk.test to")));
        let outcome = try_release(&mut api, &[], |_, request| assert_eq!(request.resource, Resource::CLAIM));
        assert!(matches!(outcome, ReleaseOutcome::Kept(why) if why.contains("volumeRelease.drivers")));
        assert_eq!(in_use(&api), json!([ANOTHER, OURS]));
    }

    #[test]
    fn a_kubelet_that_writes_meanwhile_is_not_overwritten() {
        let (mut api, newer) = (cluster(), json!([ANOTHER, OURS, "kubernetes.io/csi/disk.test^vol-3"]));
        let kubelet = |api: &mut ApiServer, request: &Request| {
            if request.resource == Resource::POD {
                set_in_use(api, newer.clone());
            }
        };
        assert!(matches!(try_release(&mut api, &["disk.test"], kubelet), ReleaseOutcome::NotYet(_)));
        assert_eq!(in_use(&api), newer);
    }

    #[test]
    fn a_list_that_may_have_been_trimmed_is_not_written_back() {
        let (mut api, many) = (cluster(), json!(vec![OURS; LONGEST_TRIMMED_LIST]));
        set_in_use(&mut api, many.clone());
        assert!(matches!(release(&mut api), ReleaseOutcome::Kept(_)));
        assert_eq!(in_use(&api), many);
    }
}
