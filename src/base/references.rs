//! Kubernetes' `$(VAR)` references. Pure.

pub enum Piece<'a> {
    Text(&'a str),
    /// The variable's name, and the whole reference.
    Reference(&'a str, &'a str),
}

/// The parts of `text` with its references replaced. One to an unknown variable stays as it is, and a value is not
/// expanded again.
pub fn expanded<'a>(text: &'a str, value_of: impl Fn(&str) -> Option<&'a str>) -> impl Iterator<Item = &'a str> {
    pieces(text).map(move |piece| match piece {
        Piece::Text(text) => text,
        Piece::Reference(name, whole) => value_of(name).unwrap_or(whole),
    })
}

/// Splits text into references and the rest. `$$` gives `$`.
pub fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    // Once a search for `)` has failed, none is made again.
    let mut may_close = true;
    std::iter::from_fn(move || {
        let (piece, length) = match rest.as_bytes() {
            [] => return None,
            [b'$', b'$', ..] => (Piece::Text("$"), 2),
            [b'$', b'(', ..] if may_close && let Some(end) = rest.find(')') => {
                (Piece::Reference(&rest[2..end], &rest[..=end]), end + 1)
            }
            [b'$', after @ ..] => {
                may_close &= !after.starts_with(b"(");
                (Piece::Text("$"), 1)
            }
            _ => {
                let length = rest.find('$').unwrap_or(rest.len());
                (Piece::Text(&rest[..length]), length)
            }
        };
        rest = &rest[length..];
        Some(piece)
    })
}
