//! The rule that the entries of a list differ in name.

use std::collections::BTreeSet;

use crate::api::allocation::messages;
use crate::api::schema::problems::Problems;

pub fn refuse_duplicates<'a>(names: impl Iterator<Item = &'a str>, list: &str, problems: &mut Problems) {
    let mut seen = BTreeSet::new();
    for (index, _) in names.enumerate().filter(|(_, name)| !seen.insert(*name)) {
        problems.refuse(format!("{list}[{index}].name"), format!("{list} {}", messages::DUPLICATE_NAME));
    }
}
