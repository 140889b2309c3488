//! Gathers everything that is wrong with a spec, so that its author hears it all at once.

use crate::base::excerpt;

/// Something that the user must, or should, change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    /// A path such as `spec.tasks[1].killTimeout`.
    pub field: String,
    /// What is wrong, then the remedy.
    pub message: String,
}

/// The problems that have been found so far.
#[derive(Debug, Default)]
pub struct Problems {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// Fields that could not be read. What stands in for them is not the author's, so it draws no complaints.
    unreadable: Vec<String>,
}

impl Problems {
    /// Records an error, unless it only follows from a field that could not be read.
    pub fn refuse(&mut self, field: impl Into<String>, message: impl Into<String>) {
        let field = field.into();
        let is_echo = |unreadable: &String| {
            is_within(&field, unreadable) || unreadable.rsplit_once('.').is_some_and(|(parent, _)| parent == field)
        };
        if !self.is_full() && !self.unreadable.iter().any(is_echo) {
            self.errors.push(Problem { field, message: message.into() });
        }
    }

    /// Whether there are enough errors to act on. This bounds the work for a spec that is all rubbish.
    pub fn is_full(&self) -> bool {
        self.errors.len() >= 100
    }

    pub fn warn(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.warnings.push(Problem { field: field.into(), message: message.into() });
    }

    /// Records an error in a field that could not be read at all.
    pub fn unreadable(&mut self, field: &str, message: impl Into<String>) {
        if !self.is_full() {
            self.errors.push(Problem { field: field.into(), message: message.into() });
            self.unreadable.push(field.into());
        }
    }
}

/// Whether the path `field` is `outer`, or of something inside it.
pub fn is_within(field: &str, outer: &str) -> bool {
    field.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// A user's word, fit to show in a message.
pub fn shown(word: &str) -> String {
    excerpt(word, 80)
}

/// The path of the field `key` of `parent`: `spec.stop`, or `labels[example.com/team]` for a key that is no plain word.
pub fn field_path(parent: &str, key: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
    match parent {
        _ if key.is_empty() || key.len() > 80 || !key.chars().all(is_plain) => format!("{parent}[{}]", shown(key)),
        "" => key.into(),
        _ => format!("{parent}.{key}"),
    }
}

/// The one of `known` that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shown(word).to_lowercase();
    let (length, most) = (word.chars().count(), (word.len() / 3).max(1));
    // A difference in length is a least distance, and far cheaper to find.
    let candidates = known.into_iter().filter(|known| known.chars().count().abs_diff(length) <= most);
    let distances = candidates.map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known));
    distances.filter(|(distance, _)| *distance <= most).min().map(|(_, known)| known)
}
