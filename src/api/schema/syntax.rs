//! The grammars of Kubernetes' names and quantities.

fn is_word(text: &str, longest: usize, is_edge: fn(char) -> bool, inner: &[char]) -> bool {
    text.len() <= longest
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|character| is_edge(character) || inner.contains(&character))
}

pub fn is_dns_label(text: &str) -> bool {
    is_word(text, 63, |character| matches!(character, 'a'..='z' | '0'..='9'), &['-'])
}

pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// An IP address, or a name that a resolver could know.
pub fn is_host(text: &str) -> bool {
    let is_part = |part| is_word(part, 63, |character| character.is_ascii_alphanumeric() || character == '_', &['-']);
    text.parse::<std::net::IpAddr>().is_ok() || text.strip_suffix('.').unwrap_or(text).split('.').all(is_part)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, |character| character.is_ascii_alphanumeric(), &['-', '_', '.'])
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_name) && !name.is_empty() && is_label_value(name)
}

pub fn is_quantity(text: &str) -> bool {
    const SUFFIXES: [&str; 15] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "n", "u", "m", "k", "M", "G", "T", "P", "E"];
    let is_numeral = |character: char| character.is_ascii_digit() || matches!(character, '.' | '+' | '-');
    let (number, suffix) = text.split_at(text.find(|character| !is_numeral(character)).unwrap_or(text.len()));
    let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i32>().is_ok());
    number.parse::<f64>().is_ok() && (suffix.is_empty() || SUFFIXES.contains(&suffix) || is_exponent)
}
