//! Tells text that seems to hold a secret. It errs towards saying so.

use std::collections::BTreeMap;

use serde_json::Value;

const WORDS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "secret",
    "token",
    "credential",
    "credentials",
    "apikey",
    "key",
    "dsn",
];
/// The shortest value of a variable that is looked for in a job's text.
const SHORTEST: usize = 4;

/// Whether the name of a variable, a setting or a file suggests a secret: `DB_PASS`, `apiToken`, `tls.key`.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_secret = |word: &str| WORDS.iter().any(|it| word == *it || (it.len() > 3 && word.ends_with(it)));
    name.split(|character: char| !character.is_ascii_alphanumeric()).any(is_secret)
}

/// The values of a job's variables that have such names.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn among(variables: &BTreeMap<String, Value>) -> Self {
        let values = variables.iter().filter(|(name, _)| is_secret_name(name)).filter_map(|(_, value)| value.as_str());
        Self(values.filter(|value| value.len() >= SHORTEST).take(256).map(String::from).collect())
    }

    /// Whether text has one of those values, a private key, a URL with a password, or a setting with such a name.
    pub fn are_in(&self, text: &str) -> bool {
        let has_password = |rest: &str| {
            let authority = rest.split(['/', ' ', '\n']).next().unwrap_or_default();
            authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
        };
        let is_setting = |line: &str| {
            let mut words = line.split(['=', ':', ' ', '\t', '>']).filter(|word| !word.is_empty());
            !line.trim_start().starts_with('#') && words.any(is_secret_name) && words.next().is_some()
        };
        self.0.iter().any(|value| text.contains(value))
            || text.contains("PRIVATE KEY")
            || text.split("://").skip(1).any(has_password)
            || text.lines().any(is_setting)
    }
}
