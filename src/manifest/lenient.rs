//! Mends the few forms that kubectl reads although the YAML standard, and so our parser, forbids them.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

/// A placeholder after the dash in `[cat, -]`, until the word has been read. Unicode keeps it from all text.
pub const FILLER: char = '\u{fdd0}';

/// `text` with the cause of `error` mended, if kubectl would have read it. No line moves.
pub fn mend(text: &str, error: &ScanError) -> Option<String> {
    let start = error.marker().byte_offset()?;
    let rest = text.get(start..)?;
    let (offset, removed, inserted) = match error.kind() {
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            let mut dashes = rest.match_indices('-').map(|(at, _)| at + 1);
            (dashes.find(|after| rest[*after..].starts_with([',', ']', '}']))?, 0, Some(FILLER))
        }
        ErrorKind::CommentNotSeparated => (rest.find('#')?, 0, Some(' ')),
        ErrorKind::UnknownQuotedScalarEscape => (escaped_apostrophe(rest)?, 1, None),
        _ => return None,
    };
    let mut mended = text[..start + offset].to_owned();
    mended.extend(inserted);
    Some(mended + &rest[offset + removed..])
}

/// Where the first `\'` is in the double-quoted string that `text` begins with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next().filter(|(_, character)| *character != '"') {
        if character == '\\' && characters.next()?.1 == '\'' {
            return Some(at);
        }
    }
    None
}
