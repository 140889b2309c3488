//! Lets a test compare a reason with the word that a user would see.

use crate::api::{ConditionType, Reason};
use crate::protocol::{TaskEventReason, TaskReason};

macro_rules! compare_with_words {
    ($($name:ty),*) => {$(
        impl PartialEq<&str> for $name {
            fn eq(&self, word: &&str) -> bool {
                self.as_str() == *word
            }
        }

        impl From<&str> for $name {
            fn from(word: &str) -> Self {
                word.to_owned().into()
            }
        }
    )*};
}

compare_with_words!(Reason, ConditionType, TaskReason, TaskEventReason);

#[test]
fn every_word_reads_and_is_written_back_as_it_was() {
    for (word, reason) in [("", Reason::Unset), ("Ready", Reason::Ready), ("Novel", Reason::Other("Novel".into()))] {
        assert_eq!(serde_json::from_value::<Reason>(word.into()).unwrap(), reason);
        assert_eq!(serde_json::json!(reason), word);
    }
}
