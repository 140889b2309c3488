//! Reads a job in the JSON of Nomad's API, as `nomad job run -output` and `nomad job inspect` print it.

use crate::convert::stanza::{JOB_LIMIT, Job, Stanza};
use crate::manifest::{Content, Node, ParseError};

/// The keys whose names in HCL are not the same words in snake case.
const RENAMED: &str = "TaskGroups=group Tasks=task Constraints=constraint Affinities=affinity Spreads=spread \
    SpreadTarget=target Services=service Checks=check Templates=template Artifacts=artifact Networks=network \
    Volumes=volume VolumeMounts=volume_mount Devices=device DynamicPorts=port ReservedPorts=port Identities=identity \
    Actions=action Secrets=secret ScalingPolicies=scaling RestartPolicy=restart ReschedulePolicy=reschedule \
    ParameterizedJob=parameterized LogConfig=logs CSIPluginConfig=csi_plugin LTarget=attribute RTarget=value \
    Operand=operator EmbeddedTmpl=data SourcePath=source DestPath=destination Envvars=env LeftDelim=left_delimiter \
    RightDelim=right_delimiter ErrMissingKey=error_on_missing_key MemoryMB=memory MemoryMaxMB=memory_max DiskMB=disk \
    SecretsMB=secrets SizeMB=size MBits=mbits PortLabel=port TaskName=task Spec=cron Specs=crons";
/// The blocks whose keys are the author's own, or a driver's.
const VERBATIM: [&str; 6] = ["config", "env", "meta", "canary_meta", "header", "policy"];
/// What the servers record, or add to a job themselves.
const RECORDED: &str = "Status StatusDescription Stable Version SubmitTime CreateIndex ModifyIndex JobModifyIndex \
    VersionTag NomadTokenID SpecType";

/// None unless the document is a job.
pub fn read_json(document: &Node) -> Option<Result<Job, ParseError>> {
    let job = document.get("Job").map_or(document, |job| job);
    if document.get("kind").is_some() || job.get("TaskGroups").is_none() {
        let message = "is a job in HCL's JSON syntax; convert what `nomad job run -output` prints for it";
        return document
            .get("job")
            .filter(|_| document.get("kind").is_none())
            .map(|it| Err(ParseError(it.line, message.into())));
    }
    if job.weight > JOB_LIMIT {
        return Some(Err(ParseError(job.line, "has a job larger than 4 MiB; split it".into())));
    }
    Some(stanza("job", job).map(|stanza| Job { stanza, todo: Vec::new(), variables: Default::default() }))
}

fn stanza(kind: &str, node: &Node) -> Result<Stanza, ParseError> {
    let label_key = match kind {
        "job" if node.text("ID").is_some() => "ID",
        "job" | "group" | "task" | "volume" | "device" => "Name",
        "port" => "Label",
        "target" => "Value",
        _ => "",
    };
    let mut block = Stanza::new(kind, node.text(label_key).unwrap_or_default(), node.line);
    let is_wanted = |key: &str| key != label_key && !RECORDED.split_whitespace().any(|recorded| recorded == key);
    for entry in node.entries().iter().filter(|entry| is_wanted(&entry.key)) {
        let name = if (kind, &*entry.key) == ("port", "Value") { "static".into() } else { hcl_name(&entry.key) };
        let inner: Vec<&Node> = match &entry.value.content {
            _ if VERBATIM.contains(&&*name) => Vec::new(),
            Content::Mapping(volumes) if name == "volume" => volumes.iter().map(|volume| &*volume.value).collect(),
            Content::Mapping(_) => vec![&entry.value],
            Content::List(items) => items.iter().map(|item| &**item).filter(|it| !it.entries().is_empty()).collect(),
            Content::Scalar(_) => Vec::new(),
        };
        if inner.is_empty() {
            block.add(&name, entry.line, entry.value.to_value(&mut |_, _| {}))?;
        }
        inner.into_iter().try_for_each(|node| block.add_block(stanza(&name, node)?))?;
    }
    Ok(block)
}

/// `tls_server_name` for `TLSServerName`.
fn hcl_name(key: &str) -> String {
    if let Some(name) = RENAMED.split_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')) {
        return name.into();
    }
    let (letters, mut name) = (Vec::from_iter(key.chars()), String::new());
    for (index, letter) in letters.iter().enumerate() {
        let is_lower = |index: usize| letters.get(index).is_some_and(char::is_ascii_lowercase);
        if index > 0 && letter.is_ascii_uppercase() && (is_lower(index - 1) || is_lower(index + 1)) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
