//! From a file's text to its syntax tree.

use hcl_edit::structure::Body;

use crate::manifest::ParseError;

const FILE_LIMIT: usize = 1024 * 1024;

/// The text that the body's spans refer to, and the body.
pub fn parse(text: &str) -> Result<(String, Body), ParseError> {
    if text.len() > FILE_LIMIT {
        return Err(ParseError(
            1,
            "is larger than 1 MiB; move long templates into files, and read them with file()".into(),
        ));
    }
    let text = text.replace("\r\n", "\n");
    if let Some((before, _)) = text.split_once(char::REPLACEMENT_CHARACTER) {
        return Err(ParseError(
            before.matches('\n').count() + 1,
            "has text that is not UTF-8; save it as UTF-8".into(),
        ));
    }
    let body = hcl_edit::parser::parse_body(&text).map_err(|error| {
        let (line, column) = (error.location().line(), error.location().column());
        ParseError(line, format!("is not valid HCL2 at column {column}: {}", error.message()))
    })?;
    Ok((text, body))
}
