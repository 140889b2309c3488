//! `validate`: every problem in some files, with no cluster.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::error::Exit;
use super::output::{self, Format};
use super::page::{Page, Tone};
use super::target::Target;
use crate::api::ValidatedSpec;
use crate::manifest::{self, Contents, Diagnostic, Kind, Manifest};

#[derive(clap::Args)]
pub struct Files {
    /// Files or folders of manifests; - is standard input
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
}

/// What validation found in some files.
#[derive(Default)]
pub struct Validation {
    pub valid: Vec<(Manifest, ValidatedSpec)>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Validation {
    pub fn of(files: &Files) -> Self {
        let mut validation = Self::default();
        for path in &files.filename {
            let Contents { manifests, errors, .. } = manifest::read(&[path]);
            validation.errors.extend(errors);
            for manifest in manifests {
                match manifest.check() {
                    Ok(spec) => {
                        validation.warnings.extend(manifest.warnings(&spec));
                        validation.valid.push((manifest, spec));
                    }
                    Err(errors) => validation.errors.extend(errors),
                }
            }
        }
        validation
    }

    /// Prints a line for each error and warning.
    pub fn render_findings(&self, page: &mut Page) {
        self.errors.iter().for_each(|error| page.diagnostic(error, Tone::Bad.of("error:")));
        self.warnings.iter().for_each(|warning| page.diagnostic(warning, Tone::Busy.of("warning:")));
    }

    /// Fails with exit code 2 if there is any error.
    pub fn require_valid(&self) -> Result<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(Exit::Invalid.into()) }
    }

    fn data(&self) -> Value {
        let valid: Vec<_> = self.valid.iter().map(|(manifest, _)| target_of(manifest).to_string()).collect();
        json!({"valid": valid, "errors": self.errors, "warnings": self.warnings})
    }
}

pub fn target_of(manifest: &Manifest) -> Target {
    let name = manifest.name().to_owned();
    match manifest.kind {
        Kind::AllocationSet => Target::Set(name),
        Kind::CronAllocation => Target::Cron(name),
        _ => Target::Allocation(name),
    }
}

pub fn run(files: &Files, format: Option<Format>) -> Result<()> {
    let validation = Validation::of(files);
    let shown = output::show(format, &validation.data(), |page| {
        validation.render_findings(page);
        for (manifest, _) in &validation.valid {
            page.line([format!("{}:", target_of(manifest)).into(), Tone::Good.of("valid")]);
        }
    });
    validation.require_valid().and(shown)
}
