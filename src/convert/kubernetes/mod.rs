//! Converts Kubernetes' workloads. One that cannot be carried over is left as it is, with a note.

mod batch;
mod draft;
mod fields;
mod pod;
mod references;
mod replicas;

use serde_json::Value;

use self::draft::Draft;
use self::fields::{Fields, Obstacle, obstacle};
pub use self::references::follow_references;
use super::document::{Document, Layout, Level, Origin, ours};
use crate::api::cron::CRON_KIND;
use crate::api::set::SET_KIND;
use crate::api::{Problem, drop_nulls, entries};
use crate::manifest::{self, Node};

/// What the API server or a controller writes in an object's metadata.
const RECORDED: [&str; 6] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];
const RECORDED_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];

/// Makes a spec of ours from a workload's. It may move some of the metadata into the spec.
type Converter = fn(Fields, &mut Value, &mut Draft) -> Result<Value, Obstacle>;

/// Our kind for a workload, and the way to it.
fn converter(version: &str, kind: &str) -> Option<(&'static str, Converter)> {
    Some(match (version, kind) {
        ("apps/v1" | "apps/v1beta2", "Deployment") => (SET_KIND, replicas::deployment),
        ("apps/v1" | "apps/v1beta2", "StatefulSet") => (SET_KIND, replicas::stateful_set),
        ("apps/v1beta1" | "extensions/v1beta1", "Deployment" | "StatefulSet") => {
            (SET_KIND, |_, _, _| obstacle("apiVersion", "had other defaults than apps/v1; move it to that first"))
        }
        ("batch/v1", "Job") => ("Allocation", batch::job),
        ("batch/v1" | "batch/v1beta1", "CronJob") => (CRON_KIND, batch::cron_job),
        ("v1", "Pod") => ("Allocation", batch::bare_pod),
        _ => return None,
    })
}

/// Converts an object if it is a workload, and otherwise keeps it.
pub fn convert(version: &str, kind: &str, node: &Node, file: &str) -> Document {
    let mut kept = Draft::default();
    let mut object = node.to_value(&mut |line, message| kept.slip(line, message));
    (object["apiVersion"], object["kind"]) = (version.into(), kind.into());
    if let Some((our_kind, converter)) = converter(version, kind) {
        let mut draft = kept.clone();
        match workload(object.clone(), our_kind, converter, &mut draft) {
            Ok(object) => return draft.finish(object, Origin::Workload { kind: kind.into() }, Layout::of(node), file),
            Err(Obstacle { level, field, message }) => {
                kept.add(level, field, format!("{message}. The {kind} is left as it is"));
            }
        }
    }
    kept.finish(object, Origin::Kept { file: file.into() }, Layout::of(node), file)
}

fn workload(mut object: Value, kind: &str, converter: Converter, draft: &mut Draft) -> Result<Value, Obstacle> {
    drop_nulls(&mut object);
    let mut object = Fields::new("", object)?;
    object.discard(&["apiVersion", "kind", "status"]);
    let mut metadata = metadata(object.fields("metadata")?)?;
    let spec = converter(object.fields("spec")?, &mut metadata, draft)?;
    object.finish()?;
    let converted = ours(kind, metadata, spec);
    match manifest::check_object(&converted) {
        // A plain pod has no more of a shutdown delay.
        Ok(warnings) => (warnings.into_iter().filter(|warning| !warning.field.ends_with(".shutdownDelay")))
            .for_each(|Problem { field, message }| draft.todo(draft.source_of(&field), message)),
        Err(mut errors) => {
            let Problem { field, message } = errors.swap_remove(0);
            return obstacle(draft.source_of(&field), message);
        }
    }
    Ok(converted)
}

fn metadata(mut metadata: Fields) -> Result<Value, Obstacle> {
    metadata.discard(&RECORDED);
    let mut annotations = metadata.fields("annotations")?;
    annotations.discard(&RECORDED_ANNOTATIONS);
    if annotations.get("helm.sh/hook").is_some() {
        let message = "makes this a hook, and Helm would not wait for one of our kinds; \
                       a migration can be a task in a set's update.runOnce";
        return Err(Obstacle {
            level: Level::Note,
            field: annotations.path_of("helm.sh/hook"),
            message: message.into(),
        });
    }
    let mut metadata = metadata.rest();
    if entries(&metadata["ownerReferences"]).any(|owner| owner["controller"] == true) {
        return obstacle("metadata.ownerReferences", "says that a controller makes this object; convert its owner");
    }
    super::document::set(&mut metadata, "annotations", annotations.rest());
    Ok(metadata)
}
