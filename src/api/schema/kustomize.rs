//! What Kustomize must be told of our kinds: which fields it should change, and how a patch merges their lists.

use serde_json::{Map, Value, json};

const GROUP: &str = "cadenza.dev";

/// The key by which a patch finds an entry in a list of this name. Those of Kubernetes' lists are its own.
const MERGE_KEYS: [(&str, &str); 8] = [
    ("tasks checks env volumes imagePullSecrets resourceClaims schedulingGates claims", "name"),
    ("ports", "containerPort"),
    ("volumeMounts", "mountPath"),
    ("volumeDevices", "devicePath"),
    ("hostAliases", "ip"),
    ("topologySpreadConstraints", "topologyKey"),
    ("after", "task"),
    ("onChange", "path"),
];

/// Each kind that Kustomize may rename, and the ends of the paths that name one.
///
/// Kustomize does not read a gate's `kind`. So gates follow no ConfigMap, whose hash would reach any other of its name.
const REFERENCES: [(&str, &str); 12] = [
    ("ConfigMap", "configMap/name configMapRef/name configMapKeyRef/name"),
    ("Secret", "secret/secretName secret/name secretRef/name secretKeyRef/name imagePullSecrets/name"),
    ("ServiceAccount", "pod/serviceAccountName"),
    ("PersistentVolumeClaim", "persistentVolumeClaim/claimName waitFor/name"),
    ("StorageClass", "spec/storageClassName"),
    ("PriorityClass", "pod/priorityClassName"),
    ("Service", "spec/serviceName waitFor/name"),
    ("Deployment", "waitFor/name"),
    ("StatefulSet", "waitFor/name"),
    ("Job", "waitFor/name"),
    ("Allocation", "waitFor/name"),
    ("AllocationSet", "waitFor/name"),
];

/// The `configurations` for these kinds, each with the schema of a whole object.
pub fn fields(kinds: &[(&str, Value)]) -> Value {
    let mut paths = Vec::new();
    for (kind, schema) in kinds {
        each_path(&schema["properties"]["spec"], "spec".into(), &mut |path| paths.push((*kind, path)));
    }
    let ending_in = |ends: &str, create: bool| {
        let ends_well = |path: &str| {
            ends.split(' ').any(|end| format!("/{}", path.replace("[]", "")).ends_with(&format!("/{end}")))
        };
        let field = |(kind, path): &(&str, String)| {
            let mut field = json!({"group": GROUP, "kind": kind, "path": path});
            if create {
                field["create"] = true.into();
            }
            field
        };
        Vec::from_iter(paths.iter().filter(|(_, path)| ends_well(path)).map(field))
    };
    let labels = ending_in("pod/labels volumeClaimTemplates/metadata/labels", true);
    let references = REFERENCES.map(|(kind, ends)| {
        let mut fields = ending_in(ends, false);
        if kind == "AllocationSet" {
            let scalers = [
                ("HorizontalPodAutoscaler", "scaleTargetRef"),
                ("ScaledObject", "scaleTargetRef"),
                ("VerticalPodAutoscaler", "targetRef"),
            ];
            fields.extend(scalers.map(|(kind, target)| json!({"kind": kind, "path": format!("spec/{target}/name")})));
        }
        json!({"kind": kind, "fieldSpecs": fields})
    });
    json!({
        "images": ending_in("tasks/image", false),
        "replicas": ending_in("spec/replicas", true),
        "commonLabels": ([labels.clone(), ending_in("labelSelector/matchLabels", false)].concat()),
        "templateLabels": labels,
        "commonAnnotations": ending_in("pod/annotations", true),
        "nameReference": references,
    })
}

/// Calls `visit` with the path of every field, such as `spec/tasks[]/image`.
fn each_path(schema: &Value, path: String, visit: &mut impl FnMut(String)) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        match field.get("items") {
            Some(items) => each_path(items, format!("{path}/{name}[]"), visit),
            None => each_path(field, format!("{path}/{name}"), visit),
        }
    }
    visit(path);
}

/// The `openapi` for these kinds. It has only the way to each list that merges.
pub fn openapi(version: &str, kinds: &[(&str, Value)]) -> Value {
    let definition = |(kind, schema): &(&str, Value)| {
        let metadata = json!({"$ref": "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"});
        let definition = json!({
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": GROUP, "version": version, "kind": kind}],
            "properties": {"metadata": metadata, "spec": merging("spec", &schema["properties"]["spec"])},
        });
        (format!("dev.cadenza.{version}.{kind}"), definition)
    };
    json!({"definitions": Map::from_iter(kinds.iter().map(definition))})
}

/// The part of a field's schema that leads to lists that merge.
fn merging(name: &str, schema: &Value) -> Option<Value> {
    let Some(items) = schema.get("items") else {
        let fields = schema["properties"].as_object()?.iter();
        let fields = Map::from_iter(fields.filter_map(|(name, field)| Some((name.clone(), merging(name, field)?))));
        return (!fields.is_empty()).then(|| json!({"type": "object", "properties": fields}));
    };
    let (_, key) = MERGE_KEYS.iter().find(|(names, _)| names.split(' ').any(|known| known == name))?;
    let mut list = json!({
        "type": "array",
        "items": merging("", items).unwrap_or(json!({"type": "object"})),
        "x-kubernetes-patch-strategy": "merge",
        "x-kubernetes-patch-merge-key": key,
    });
    if name == "ports" {
        list["x-kubernetes-list-map-keys"] = json!([key, "protocol"]);
    }
    Some(list)
}
