//! Finds the objects in a document, which may be a list, and among them our kinds, ConfigMaps and Secrets.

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

/// An object of any kind.
pub struct Object<'a> {
    pub version: &'a str,
    pub kind: &'a str,
    pub node: &'a Rc<Node>,
}

type Taken = Result<(), ParseError>;

/// Calls `take` with each object in a document.
pub fn all_objects(document: &Rc<Node>, take: &mut impl FnMut(Object) -> Taken) -> Taken {
    search(document, None, take)
}

/// Calls `take` with each object of one of these [`Kind`]s.
pub fn objects(document: &Rc<Node>, take: &mut impl FnMut(Kind, Rc<Node>)) -> Taken {
    all_objects(document, &mut |object| {
        if let Some(kind) = known_kind(&object)? {
            take(kind, object.node.clone());
        }
        Ok(())
    })
}

/// Searches an object or a list. The items of a typed list may leave out the apiVersion and kind that are `implied`.
fn search(node: &Rc<Node>, implied: Option<(&str, &str)>, take: &mut impl FnMut(Object) -> Taken) -> Taken {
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
    take(Object { version, kind, node })
}

fn known_kind(&Object { version, kind, node }: &Object) -> Result<Option<Kind>, ParseError> {
    let misspelt = |field, right| Err(ParseError(node.line_of(field), format!("{field}: is not known; write {right}")));
    let is_our_group = version.split('/').next() == Some(&Allocation::group(&()));
    match (is_our_group, Kind::ours(kind)) {
        (true, None) => misspelt("kind", format!("Allocation, {SET_KIND} or {CRON_KIND}").into()),
        (true, _) if version != Allocation::api_version(&()) => misspelt("apiVersion", Allocation::api_version(&())),
        (true, ours) => Ok(ours),
        _ if (version, kind) == ("v1", "ConfigMap") => Ok(Some(Kind::ConfigMap)),
        _ if (version, kind) == ("v1", "Secret") => Ok(Some(Kind::Secret)),
        (false, _) => Ok(None),
    }
}

impl Kind {
    pub(super) fn ours(kind: &str) -> Option<Self> {
        match kind {
            "Allocation" => Some(Kind::Allocation),
            SET_KIND => Some(Kind::AllocationSet),
            CRON_KIND => Some(Kind::CronAllocation),
            _ => None,
        }
    }
}
