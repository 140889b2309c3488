//! Kubernetes' `$(VAR)` expansion.

use std::collections::BTreeMap;

/// `$$` gives `$`. A reference to an unknown variable stays as it is, and a value is not expanded again.
pub fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        result += before;
        rest = match after.strip_prefix('(').and_then(|inner| inner.split_once(')')) {
            Some((name, after)) => {
                result += &variables.get(name).cloned().unwrap_or_else(|| format!("$({name})"));
                after
            }
            None => {
                result.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    result + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_expand_as_in_a_pod() {
        let variables = [("A".into(), "1".into()), ("B".into(), "$(A)".into())].into();
        for (text, expected) in [
            ("$(A)-$(A)", "1-1"),
            ("$(B)", "$(A)"),
            ("$$(A) $$$(A) $$", "$(A) $1 $"),
            ("$(C) $() $A ${A} é$", "$(C) $() $A ${A} é$"),
            ("$(echo $(A)) $(A", "$(echo $(A)) $(A"),
        ] {
            assert_eq!(expand(text, &variables), expected, "{text}");
        }
    }
}
