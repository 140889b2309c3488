//! Cuts the JSON of a list or a watch into its objects as the bytes arrive. Pure.
//!
//! It follows only strings and brackets. Whoever parses the pieces finds out whether they are JSON.

/// How many brackets are open, the object's own included, at the start of an object.
const DEPTH_IN_LIST: usize = 3;
const DEPTH_IN_EVENT: usize = 2;

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// An entry of a list's `items`, or an event's `object`.
    Object(Vec<u8>),
    /// A whole list or event, with a 0 in the place of each object. It follows them.
    Envelope(Vec<u8>),
}

#[derive(Default)]
pub struct Splitter {
    object_depth: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// The envelope's field that is open holds an array.
    is_in_array: bool,
    object: Option<Vec<u8>>,
    envelope: Vec<u8>,
}

impl Splitter {
    pub fn of_list() -> Self {
        Self { object_depth: DEPTH_IN_LIST, ..Self::default() }
    }

    pub fn of_events() -> Self {
        Self { object_depth: DEPTH_IN_EVENT, ..Self::default() }
    }

    /// Takes bytes up to the end of the next piece, and says how many it took.
    pub fn take(&mut self, bytes: &[u8]) -> (usize, Option<Piece>) {
        let (mut from, mut at) = (0, 0);
        while at < bytes.len() {
            let byte = bytes[at];
            at += 1;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' => self.is_escaped = true,
                _ if self.is_in_string => {}
                b'{' | b'[' => {
                    self.depth += 1;
                    if self.depth == 2 {
                        self.is_in_array = byte == b'[';
                    }
                    if self.depth == self.object_depth && (self.is_in_array || self.object_depth == DEPTH_IN_EVENT) {
                        self.envelope.extend_from_slice(&bytes[from..at - 1]);
                        self.envelope.push(b'0');
                        (self.object, from) = (Some(Vec::new()), at - 1);
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.depth == 0 || (self.object.is_some() && self.depth < self.object_depth) {
                        self.keep(&bytes[from..at]);
                        let object = self.object.take().map(Piece::Object);
                        return (at, object.or_else(|| Some(Piece::Envelope(std::mem::take(&mut self.envelope)))));
                    }
                }
                _ => {}
            }
        }
        self.keep(&bytes[from..]);
        (at, None)
    }

    /// The bytes that it holds of an object that has not ended.
    pub fn unfinished(&self) -> usize {
        self.object.as_ref().map_or(0, Vec::len)
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.object.as_mut().unwrap_or(&mut self.envelope).extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(mut splitter: Splitter, text: &str, chunk_length: usize) -> Vec<String> {
        let mut pieces = Vec::new();
        for mut chunk in text.as_bytes().chunks(chunk_length) {
            while !chunk.is_empty() {
                let (taken, piece) = splitter.take(chunk);
                chunk = &chunk[taken..];
                pieces.extend(piece.map(|(Piece::Object(it) | Piece::Envelope(it))| String::from_utf8(it).unwrap()));
            }
        }
        pieces
    }

    #[test]
    fn objects_come_out_whole_wherever_the_chunks_end_and_whatever_their_strings_hold() {
        let object = r#"{"a":"}]\"{\\","b":[{"é":{}}]}"#;
        let list = format!(r#"{{"items":[{object},{{}}],"metadata":{{"x":{{"y":"["}}}}}}"#);
        let events = format!("{{\"type\":\"ADDED\",\"object\":{object}}}\n{{\"object\":{{}},\"type\":\"DELETED\"}}\n");
        for length in 1..list.len() {
            let envelope = r#"{"items":[0,0],"metadata":{"x":{"y":"["}}}"#;
            assert_eq!(pieces(Splitter::of_list(), &list, length), [object, "{}", envelope]);
            let expected = [object, r#"{"type":"ADDED","object":0}"#, "{}", "\n{\"object\":0,\"type\":\"DELETED\"}"];
            assert_eq!(pieces(Splitter::of_events(), &events, length), expected);
        }
    }
}
