//! What every request by annotation shares: an ID, which is acted on once.

/// How many IDs an answer keeps besides its own.
const REMEMBERED_IDS: usize = 8;

/// Whether a request may have this for its ID, or for another of its values.
pub fn is_word(word: &str) -> bool {
    (1..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The earlier IDs for the answer to `id`, given the ID of the last answer and those before it. None if it has had one.
pub fn earlier_ids(id: &str, last: Option<(&String, &Vec<String>)>) -> Option<Vec<String>> {
    let answered = || last.into_iter().flat_map(|(last, earlier)| [last].into_iter().chain(earlier));
    answered().all(|answered| answered != id).then(|| answered().take(REMEMBERED_IDS).cloned().collect())
}
