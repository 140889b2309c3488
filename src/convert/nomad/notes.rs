//! Gathers the notes on a job, and has the advice for each stanza that is not carried over.

use crate::convert::document::{Level, Note};
use crate::convert::stanza::{Stanza, Unread};
use crate::manifest::Diagnostic;

const NO_EFFECT: &str = "is left out, and has no effect here";
const MESH: &str = "is left out; use a mesh such as Istio, Linkerd or Consul's, and reach each upstream at its Service";
const LOGS: &str = "is left out; the kubelet keeps and rotates logs, and an agent on each node can ship them";
const PLACE: &str = "is left out, as the cluster that you apply this to is the place; for a zone, use pod.nodeSelector";
const NETWORK: &str = "is left out, as each pod has an address of its own on the cluster's network";
const DISK: &str = "is not kept, as a new pod starts with empty folders; keep the data in a set's volumeClaimTemplates";

/// The names, each perhaps after its parent's, of what is left out; whether that leaves work to do; and the advice.
const ADVICE: &[(&str, Level, &str)] = &[
    (
        "vault secret",
        Level::Todo,
        "is left out; get the values into a Secret with the Vault or External Secrets operator",
    ),
    (
        "artifact",
        Level::Todo,
        "is not fetched; build it into the image, or fetch it into an emptyDir in a Prestart task",
    ),
    ("connect gateway", Level::Todo, MESH),
    ("csi_plugin", Level::Todo, "is left out; install the driver's own Kubernetes chart instead of this job"),
    ("identity", Level::Todo, "is left out; use pod.serviceAccountName, and a projected token for another audience"),
    ("dispatch_payload", Level::Todo, "is left out, as a trigger carries no payload; put it in a ConfigMap"),
    ("scaling", Level::Todo, "is left out; attach a HorizontalPodAutoscaler to the set"),
    ("multiregion", Level::Todo, "is left out; apply the result to each region's cluster"),
    ("config.auth", Level::Todo, "is left out; put the credentials in a Secret, and name it in pod.imagePullSecrets"),
    (
        "config.devices config.ulimit config.security_opt",
        Level::Todo,
        "is left out; see securityContext, or a device plugin",
    ),
    ("config.network_mode", Level::Todo, NETWORK),
    ("template.change_script", Level::Todo, "is left out; use a signal or a restart in onChange"),
    ("template.uid template.gid", Level::Todo, "is left out, as root owns the file; see pod.securityContext.fsGroup"),
    ("ephemeral_disk.sticky ephemeral_disk.migrate", Level::Todo, DISK),
    ("action", Level::Note, "is left out; run it with kubectl alloc exec"),
    ("job.datacenters job.region job.node_pool", Level::Note, PLACE),
    ("job.priority", Level::Note, "is left out; make a PriorityClass, and name it in pod.priorityClassName"),
    ("logs config.logging", Level::Note, LOGS),
    (
        "consul job.consul_namespace service.cluster",
        Level::Note,
        "is left out; Kubernetes Services take Consul's place",
    ),
    ("port.host_network network.mbits address_mode service.address service.tagged_addresses", Level::Note, NETWORK),
    (
        "config.ipv4_address config.mac_address config.network_aliases config.advertise_ipv6_address",
        Level::Note,
        NETWORK,
    ),
    (
        "service.meta service.canary_meta service.canary_tags service.weights",
        Level::Note,
        "is left out; a Service has labels",
    ),
    ("config.init", Level::Note, "is not needed, as the shim reaps orphans and passes on signals"),
    ("lost_after max_client_disconnect disconnect.reconcile", Level::Note, "is left out, as a pod never runs twice"),
    ("spread.target", Level::Note, "is left out, so the pods are spread evenly"),
    (
        "ui all_at_once stagger template.wait template.once template.error_on_missing_key render_templates \
         ignore_warnings initial_status failures_before_warning check.notes enable_tag_override migrate.health_check \
         migrate.min_healthy_time migrate.healthy_deadline image_pull_timeout auth_soft_fail resources.disk \
         resources.secrets resources.iops port.ignore_collision",
        Level::Note,
        NO_EFFECT,
    ),
];

pub struct Notes<'a> {
    pub file: &'a str,
    pub list: Vec<Note>,
    /// The path in the workload for the notes that are added next.
    pub place: String,
}

impl<'a> Notes<'a> {
    pub fn new(file: &'a str) -> Self {
        Self { file, list: Vec::new(), place: String::new() }
    }

    pub fn add(&mut self, level: Level, line: usize, field: String, message: impl Into<String>) {
        let about = Diagnostic { field, ..Diagnostic::new(self.file, Some(line), message) };
        self.list.push(Note { level, about, place: self.place.clone() });
    }

    /// A note on an attribute or a block in `stanza`, or with no `name` on all of it.
    pub fn note(&mut self, stanza: &Stanza, name: &str, message: impl Into<String>) {
        self.add(Level::Note, stanza.line_of(name), field(&stanza.kind, name), message);
    }

    pub fn todo(&mut self, stanza: &Stanza, name: &str, message: impl Into<String>) {
        self.add(Level::Todo, stanza.line_of(name), field(&stanza.kind, name), message);
    }

    /// Adds a note for everything in a stanza that nothing has read.
    pub fn account_for(&mut self, stanza: &Stanza) {
        for Unread { parent, name, line } in stanza.take_unread() {
            let field = field(parent, name);
            let known = ADVICE.iter().find(|(names, ..)| names.split_whitespace().any(|it| it == name || it == field));
            let (_, level, advice) =
                known.unwrap_or(&("", Level::Todo, "has no equal, or is misspelt, and is left out"));
            self.add(*level, line, field, *advice);
        }
    }
}

fn field(parent: &str, name: &str) -> String {
    if name.is_empty() { parent.into() } else { format!("{parent}.{name}") }
}
