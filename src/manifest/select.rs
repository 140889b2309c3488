//! Finds our kinds, ConfigMaps and Secrets in a document, which may be a list, or an object of some other kind.

use std::rc::Rc;

use kube::Resource;

use super::diagnostic::ParseError;
use super::node::{Content, Node};
use crate::api::Allocation;
use crate::api::cron::CRON_KIND;
use crate::api::set::SET_KIND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Allocation,
    AllocationSet,
    CronAllocation,
    ConfigMap,
    Secret,
}

pub fn objects(document: &Rc<Node>, take: &mut impl FnMut(Kind, Rc<Node>)) -> Result<(), ParseError> {
    search(document, None, take)
}

/// Searches an object or a list. The items of a typed list may leave out the apiVersion and kind that are `implied`.
fn search(
    node: &Rc<Node>,
    implied: Option<(&str, &str)>,
    take: &mut impl FnMut(Kind, Rc<Node>),
) -> Result<(), ParseError> {
    match &node.content {
        Content::Mapping(_) => {}
        Content::Scalar(value) if value.is_null() => return Ok(()),
        Content::Scalar(value) if value.as_str().is_some_and(|text| text.contains(":\u{a0}")) => {
            return Err(ParseError(node.line, "has a no-break space after a colon; use ordinary spaces".into()));
        }
        _ => {
            return Err(ParseError(
                node.line,
                "is not a Kubernetes object; it needs the fields apiVersion and kind".into(),
            ));
        }
    }
    let (version, kind) = match (node.text("apiVersion"), node.text("kind"), implied) {
        (Some(version), Some(kind), _) | (None, None, Some((version, kind))) => (version, kind),
        (None, ..) => return Err(ParseError(node.line, "apiVersion: is missing from this document; add it".into())),
        (_, None, _) => return Err(ParseError(node.line, "kind: is missing from this document; add it".into())),
    };
    if let Some((item_kind, items)) = kind.strip_suffix("List").zip(node.get("items")) {
        let items = if let Content::List(items) = &items.content { &items[..] } else { &[] };
        let implied = Some((version, item_kind)).filter(|_| !item_kind.is_empty());
        return items.iter().try_for_each(|item| search(item, implied, take));
    }
    let misspelt = |field, right| Err(ParseError(node.line_of(field), format!("{field}: is not known; write {right}")));
    let is_our_group = version.split('/').next() == Some(&Allocation::group(&()));
    let ours = match kind {
        "Allocation" => Some(Kind::Allocation),
        SET_KIND => Some(Kind::AllocationSet),
        CRON_KIND => Some(Kind::CronAllocation),
        _ => None,
    };
    match (is_our_group, ours) {
        (true, None) => return misspelt("kind", format!("Allocation, {SET_KIND} or {CRON_KIND}").into()),
        (true, _) if version != Allocation::api_version(&()) => {
            return misspelt("apiVersion", Allocation::api_version(&()));
        }
        (true, Some(kind)) => take(kind, node.clone()),
        _ if (version, kind) == ("v1", "ConfigMap") => take(Kind::ConfigMap, node.clone()),
        _ if (version, kind) == ("v1", "Secret") => take(Kind::Secret, node.clone()),
        (false, _) => {}
    }
    Ok(())
}
