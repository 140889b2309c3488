//! `validate`: every problem in some files, with no cluster.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::Exit;
use super::output::{self, Format};
use super::page::{Page, Tone};
use crate::api::ValidatedSpec;
use crate::manifest::{self, Finding, Manifest};

#[derive(clap::Args)]
pub struct Files {
    /// Files or folders of manifests; - is standard input
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Review {
    pub valid: Vec<(Manifest, ValidatedSpec)>,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl Review {
    pub fn of(files: &Files) -> Self {
        let mut review = Self::default();
        for path in &files.filename {
            let (manifests, errors) = manifest::read(path);
            review.errors.extend(errors);
            for manifest in manifests {
                match manifest.check() {
                    Ok(checked) => {
                        review.warnings.extend(manifest.warnings(&checked));
                        review.valid.push((manifest, checked));
                    }
                    Err(errors) => review.errors.extend(errors),
                }
            }
        }
        review
    }

    /// One line each, as compilers print them, so that editors can jump to them.
    pub fn render_findings(&self, page: &mut Page) {
        for (findings, label) in [(&self.errors, Tone::Bad.of("error:")), (&self.warnings, Tone::Busy.of("warning:"))] {
            for Finding { file, line, field, message } in findings {
                let place = line.map_or_else(|| format!("{file}:"), |line| format!("{file}:{line}:"));
                let field = if field.is_empty() { String::new() } else { format!("{field}:") };
                page.line([Tone::Strong.of(place), label.clone(), field.into(), message.into()]);
            }
        }
    }

    pub fn verdict(&self) -> Result<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(Exit::Invalid.into()) }
    }

    fn data(&self) -> Value {
        let list = |findings: &[Finding]| -> Value {
            let data =
                |it: &Finding| json!({"file": it.file, "line": it.line, "field": it.field, "message": it.message});
            findings.iter().map(data).collect()
        };
        let valid: Vec<_> = self.valid.iter().map(|(manifest, _)| manifest.name()).collect();
        json!({"valid": valid, "errors": list(&self.errors), "warnings": list(&self.warnings)})
    }
}

pub fn run(files: &Files, format: Option<Format>) -> Result<()> {
    let review = Review::of(files);
    let shown = output::show(format, &review.data(), |page| {
        review.render_findings(page);
        for (manifest, _) in &review.valid {
            page.line([format!("{}:", manifest.name()).into(), Tone::Good.of("valid")]);
        }
    });
    review.verdict().and(shown)
}
