//! Cuts a task's output into whole lines with its prefix, so that tasks do not write into each other's lines.

use crate::base::terminal_text;

/// The length at which a line is broken, which bounds the memory that a task can tie up.
const LONGEST: usize = 1024 * 1024;

/// What the lines are written to.
#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    /// It gets a task's bytes as they are.
    Pipe,
    /// It gets only their text.
    Terminal,
}

pub struct Lines {
    prefix: String,
    sink: Sink,
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn new(prefix: String, sink: Sink) -> Self {
        Self { prefix, sink, unfinished: Vec::new() }
    }

    /// The lines that `bytes` completes. They need not be text.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut lines = Vec::new();
        for &byte in bytes {
            // The break waits for the end of a UTF-8 character, if that is what this is.
            let is_inside_character = byte & 0xc0 == 0x80 && self.unfinished.len() < LONGEST + 3;
            if byte == b'\n' || (self.unfinished.len() >= LONGEST && !is_inside_character) {
                self.end_line(&mut lines);
            }
            if byte != b'\n' {
                self.unfinished.push(byte);
            }
        }
        lines
    }

    /// What an execution left with no final newline.
    pub fn flush(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        if !self.unfinished.is_empty() {
            self.end_line(&mut line);
        }
        line
    }

    fn end_line(&mut self, lines: &mut Vec<u8>) {
        lines.extend_from_slice(self.prefix.as_bytes());
        if self.sink == Sink::Terminal {
            self.unfinished = terminal_text(&self.unfinished).into();
        }
        lines.append(&mut self.unfinished);
        lines.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_comes_out_once_it_is_whole() {
        let mut lines = Lines::new("a | ".into(), Sink::Pipe);
        assert_eq!(lines.feed(b"one\n\nt\xff"), b"a | one\na | \n");
        assert_eq!(lines.feed(b"o\nend"), b"a | t\xffo\n");
        assert_eq!((lines.flush(), lines.flush()), (b"a | end\n".to_vec(), Vec::new()));
    }

    #[test]
    fn an_endless_line_is_broken_between_characters() {
        let broken = Lines::new(String::new(), Sink::Pipe).feed("€".repeat(LONGEST / 2).as_bytes());
        assert_eq!(String::from_utf8(broken).unwrap().len(), LONGEST + 2 + "\n".len());
    }
}
