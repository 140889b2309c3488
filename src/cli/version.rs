//! `version`: the plugin's own version.

use anyhow::Result;

use super::output::{self, Format};

pub fn run(format: Option<Format>) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let document = serde_json::json!({"version": version});
    output::show(format, &document, |page| page.line([format!("kubectl-alloc {version}").into()]))
}
