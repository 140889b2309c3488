//! The reach of a listing. Pure.

/// Which namespaces a listing covers.
#[derive(Clone, Copy, PartialEq)]
pub enum ListScope {
    Namespace,
    AllNamespaces,
}
