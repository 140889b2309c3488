//! Schemas, and all that derives from one. It knows no kind, and takes the path of whatever it reports on.
//!
//! ```text
//!                           ┌─ cel, crd ─────► the CustomResourceDefinition
//! Rust types ── openapi ──► ├─ reference ────► docs/reference.md
//!                           └─ schema_check ─► the problems of one value
//! ```

pub mod cel;
pub mod crd;
pub mod duration;
pub mod envelope;
pub mod json_schema;
pub mod kustomize;
pub mod openapi;
pub mod problems;
pub mod quantity;
pub mod reference;
pub mod schema_check;
pub mod size;
pub mod syntax;
