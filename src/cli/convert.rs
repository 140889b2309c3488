//! `convert`: reads the files, and prints the converted objects and the notes on them.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::error::Exit;
use super::output::{self, Format};
use super::page::{Page, Tone};
use crate::convert::{self, Document, Folder, Level, Note, Options, Source};
use crate::manifest::{Diagnostic, ParseError, source};

const EXTENSIONS: [&str; 6] = ["yaml", "yml", "json", "nomad", "hcl", "job"];

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of manifests or Nomad jobs; - is standard input
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
    /// A value for a variable of a Nomad job
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    var: Vec<(String, String)>,
    /// A file of such values, as HCL or JSON
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// The image for Nomad tasks that have none, such as those of the exec driver
    #[arg(long)]
    image: Option<String>,
    /// Exit 0 even if something is left to do
    #[arg(long)]
    allow_todo: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}

pub fn run(args: &Args, format: Option<Format>) -> Result<()> {
    let (documents, errors) = match read_and_convert(args) {
        Ok(documents) => (documents, Vec::new()),
        Err(errors) => (Vec::new(), errors),
    };
    let notes = convert::notes(&documents);
    let findings = Page::render(output::style_of(&io::stderr()), |page| render(&errors, &notes, page));
    let _ = io::stderr().write_all(findings.as_bytes());
    match format {
        Some(Format::Json) => output::print(Format::Json.document(&data(&documents, &notes, &errors))?)?,
        _ => output::print(convert::yaml(&documents))?,
    }
    if !errors.is_empty() {
        return Err(Exit::Invalid.into());
    }
    let is_unfinished = notes.iter().any(|note| note.level == Level::Todo);
    if is_unfinished && !args.allow_todo { Err(Exit::Failed.into()) } else { Ok(()) }
}

fn read_and_convert(args: &Args) -> Result<Vec<Document>, Vec<Diagnostic>> {
    let mut sources = Vec::new();
    for path in &args.filename {
        let files = source::files(path, &EXTENSIONS).map_err(|error| vec![error])?;
        if files.is_empty() {
            let message = format!("has no file that ends in .{}; name the files themselves", EXTENSIONS.join(", ."));
            return Err(vec![Diagnostic::new(&source::name(path), None, message)]);
        }
        sources.extend(read_all(&files)?);
    }
    let of_environment = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.to_str()?.strip_prefix("NOMAD_VAR_")?.to_owned(), value.into_string().ok()?))
    };
    let options = Options {
        environment: std::env::vars_os().filter_map(of_environment).collect(),
        variable_files: read_all(&args.var_file)?,
        variables: args.var.iter().cloned().collect(),
        image: args.image.clone(),
    };
    convert::convert(&sources, &options)
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>, Vec<Diagnostic>> {
    paths.iter().map(|path| read(path).map_err(|error| vec![error])).collect()
}

fn read(path: &Path) -> Result<Source, Diagnostic> {
    let name = source::name(path);
    let text = source::decode(&source::bytes(path)?)
        .map_err(|ParseError(line, message)| Diagnostic::new(&name, Some(line), message))?;
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    Ok(Source { name, text, folder: Box::new(JobFolder(folder)) })
}

/// The folder of a job's file.
struct JobFolder(PathBuf);

impl Folder for JobFolder {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        const OUTSIDE: &str = "is outside the job's folder; copy the file there";
        let folder = self.0.canonicalize().map_err(|error| format!("cannot be read: {error}"))?;
        let file = match folder.join(path).canonicalize() {
            Ok(file) if file.starts_with(&folder) => file,
            // Nothing is told of what is elsewhere, not even that it is missing.
            Err(_) if Path::new(path).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir)) => {
                return Ok(None);
            }
            _ => return Err(OUTSIDE.into()),
        };
        if !file.is_file() {
            return Err("is not an ordinary file".into());
        }
        source::bytes(&file).map(Some).map_err(|error| error.message)
    }
}

fn render(errors: &[Diagnostic], notes: &[&Note], page: &mut Page) {
    let errors = errors.iter().map(|error| (error, Tone::Bad.of("error:")));
    let notes = notes.iter().map(|note| match note.level {
        Level::Todo => (&note.about, Tone::Busy.of("todo:")),
        Level::Note => (&note.about, "note:".into()),
    });
    errors.chain(notes).for_each(|(diagnostic, label)| page.diagnostic(diagnostic, label));
}

fn data(documents: &[Document], notes: &[&Note], errors: &[Diagnostic]) -> Value {
    let objects = Vec::from_iter(documents.iter().map(|document| &document.object).filter(|object| !object.is_null()));
    json!({"objects": objects, "notes": notes, "errors": errors})
}
