//! From a path to text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;

use super::diagnostic::{Diagnostic, ParseError};

pub const SIZE_LIMIT: usize = 16 * 1024 * 1024;
/// The endings of the files that kubectl reads from a folder.
pub const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub fn name(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// `path` itself, or the files directly inside it that have one of these endings.
pub fn files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, Diagnostic> {
    if path == "-" || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| unreadable(path, &error))?;
    files.retain(|file| {
        !file.is_dir() && file.extension().is_some_and(|end| extensions.iter().any(|known| end == *known))
    });
    files.sort();
    Ok(files)
}

pub fn bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes);
    let read = if path == "-" { read(&mut io::stdin()) } else { File::open(path).and_then(|mut file| read(&mut file)) };
    if read.map_err(|error| unreadable(path, &error))? > SIZE_LIMIT {
        return Err(Diagnostic::new(
            &name(path),
            None,
            "is larger than 16 MiB; put the Allocation in a file of its own",
        ));
    }
    Ok(bytes)
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(&name(path), None, format!("cannot be read: {error}"))
}

/// The text of a file: UTF-16 if a byte-order mark says so, and otherwise UTF-8.
///
/// As in kubectl, a bad byte becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Result<String, ParseError> {
    let (mut text, encoding, _) = UTF_8.decode(bytes);
    // A newline that a shell has added to UTF-16 is half a character.
    if encoding != UTF_8 && bytes.len() % 2 == 1 {
        text.to_mut().pop();
    }
    if let Some((before, _)) = text.split_once('\0') {
        let message = "has a NUL byte, so it is not text; save it as UTF-8".into();
        return Err(ParseError(1 + before.matches('\n').count(), message));
    }
    // Files that were joined together each bring their own mark.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}
