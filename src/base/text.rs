//! Text from users and workloads, made fit to store and to show. [`is_unsafe_to_show`] is the one rule. Pure.

use std::fmt::Write;

/// Whether `character` can drive a terminal, break a line, or change the order in which other text is shown.
///
/// Joiners are allowed, since emoji and several scripts need them and they move nothing.
pub fn is_unsafe_to_show(character: char) -> bool {
    let is_directional_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let is_shaping_or_annotation = matches!(character, '\u{206a}'..='\u{206f}' | '\u{fff9}'..='\u{fffb}');
    is_control_or_override(character) || is_directional_mark || is_shaping_or_annotation
}

/// The part of [`is_unsafe_to_show`] that a name may not hold: controls, line separators, and the embeddings, overrides
/// and isolates of bidirectional text. Ordinary right-to-left text can hold the rest.
pub fn is_control_or_override(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of at most `limit` bytes, with a space for each character that is unsafe to show.
pub fn excerpt(text: &str, limit: usize) -> String {
    const CUT: &str = "...";
    let mut line = String::new();
    for character in text.trim().chars() {
        line.push(if is_unsafe_to_show(character) { ' ' } else { character });
        if line.len() > limit {
            line.truncate(line.floor_char_boundary(limit.saturating_sub(CUT.len())));
            line.push_str(CUT);
            break;
        }
    }
    line
}

/// `text` with `\uXXXX` for each character that is unsafe to show, newlines aside. JSON keeps its meaning.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe_to_show(character) && character != '\n' {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

pub fn capitalized(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// One line of a task's output as a terminal gets it: its text and its tabs, with no escape sequences.
pub fn terminal_text(line: &[u8]) -> String {
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string();
    text.replace(|character| is_unsafe_to_show(character) && character != '\t', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unicode's Bidi_Control property, the separators, and controls of each range.
    const UNSAFE: &str = "\u{61c}\u{200e}\u{200f}\u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\u{2066}\u{2067}\u{2068}\
                          \u{2069}\u{2028}\u{2029}\r\u{85}\u{9b}\u{9d}";

    #[test]
    fn control_characters_become_spaces() {
        assert_eq!(excerpt("a\u{1b}[2J\nb\u{9b}c\n", 80), "a [2J b c");
    }

    #[test]
    fn nothing_that_reorders_text_or_drives_a_terminal_is_shown() {
        for character in UNSAFE.chars() {
            let text = format!("a{character}b");
            assert_eq!([excerpt(&text, 80), terminal_text(text.as_bytes())], ["a b", "a b"], "{character:?}");
            let json = escaped(&serde_json::to_string(&text).unwrap());
            assert!(json.bytes().all(|byte| byte.is_ascii_graphic()), "{json:?}");
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }

    #[test]
    fn other_scripts_and_joined_emoji_stay_as_they_are() {
        let text = "שלום می\u{200c}خواهم 日本語 👩\u{200d}💻";
        assert_eq!([excerpt(text, 80), escaped(text), terminal_text(text.as_bytes())], [text; 3]);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(excerpt("ééééé", 8), "éé...");
        assert_eq!(excerpt("éééé", 8), "éééé");
    }
}
