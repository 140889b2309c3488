//! Text from workloads, made fit to store and to show.

/// One line of at most `limit` bytes, with nothing in it that could drive a terminal.
pub fn excerpt(text: &str, limit: usize) -> String {
    const CUT: &str = "...";
    let mut line = String::new();
    for character in text.trim().chars() {
        let reorders_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        line.push(if character.is_control() || reorders_text { ' ' } else { character });
        if line.len() > limit {
            line.truncate(line.floor_char_boundary(limit.saturating_sub(CUT.len())));
            line.push_str(CUT);
            break;
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_spaces() {
        assert_eq!(excerpt("a\u{1b}[2J\nb\u{9b}c\n", 80), "a [2J b c");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(excerpt("ééééé", 8), "éé...");
        assert_eq!(excerpt("éééé", 8), "éééé");
    }
}
