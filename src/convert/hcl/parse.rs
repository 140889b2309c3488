//! From a file's text to its syntax tree.

use hcl_edit::structure::Body;

use crate::manifest::ParseError;

const FILE_LIMIT: usize = 1024 * 1024;
/// The most `=` and `:` in a file. The parser compares each key of a map with every earlier one, and each key has one.
const KEY_LIMIT: usize = 16_000;
const SHORTEN: &str = "move long templates and maps into files, and read them with file()";

/// Refuses a text that would take the parser too long.
pub fn check_size(text: &str) -> Result<(), String> {
    if text.len() > FILE_LIMIT {
        return Err(format!("is larger than 1 MiB; {SHORTEN}"));
    }
    if text.matches(['=', ':']).count() > KEY_LIMIT {
        return Err(format!("has more than {KEY_LIMIT} of = and :; {SHORTEN}"));
    }
    Ok(())
}

/// The text that the body's spans refer to, and the body.
pub fn parse(text: &str) -> Result<(String, Body), ParseError> {
    check_size(text).map_err(|why| ParseError(1, why))?;
    let text = text.replace("\r\n", "\n");
    if let Some((before, _)) = text.split_once(char::REPLACEMENT_CHARACTER) {
        return Err(ParseError(
            before.matches('\n').count() + 1,
            "has text that is not UTF-8; save it as UTF-8".into(),
        ));
    }
    let body = hcl_edit::parser::parse_body(&text).map_err(|error| {
        let (line, column) = (error.location().line(), error.location().column());
        let is_loose_heredoc = error.line().contains("<<") && error.line().ends_with([' ', '\t']);
        let why = if is_loose_heredoc { "remove the spaces after the heredoc's marker" } else { error.message() };
        ParseError(line, format!("is not valid HCL2 at column {column}: {why}"))
    })?;
    Ok((text, body))
}
