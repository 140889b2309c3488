//! Log lines, their order, and how to resume a log without repeating any. Pure.

use jiff::Timestamp;

/// Whose log a line is from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub allocation: String,
    pub epoch: u32,
    pub pod: String,
    pub task: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub time: Timestamp,
    pub text: Vec<u8>,
}

impl Line {
    /// Reads a line of a log. None unless it begins with the kubelet's timestamp.
    pub fn parse(bytes: &[u8]) -> Option<Line> {
        let mut parts = bytes.strip_suffix(b"\n").unwrap_or(bytes).splitn(2, |byte| *byte == b' ');
        let time = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
        Some(Line { time, text: parts.next().unwrap_or_default().to_vec() })
    }
}

/// How far a log has been read: the latest time, and how many lines bore it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor(Option<(Timestamp, usize)>);

impl Cursor {
    /// A cursor before every line of `time` or later.
    pub fn before(time: Timestamp) -> Self {
        Self(Some((time, 0)))
    }

    pub fn advance(&mut self, line: &Line) {
        match &mut self.0 {
            Some((time, count)) if *time >= line.time => *count += usize::from(*time == line.time),
            _ => self.0 = Some((line.time, 1)),
        }
    }

    /// Its time in whole seconds, since the API resumes a log only from those.
    pub fn second(self) -> Option<Timestamp> {
        Timestamp::from_second(self.0?.0.as_second()).ok()
    }

    /// For a log that is read again: whether `line` is one that came before.
    pub fn passes_over(&mut self, line: &Line) -> bool {
        match &mut self.0 {
            Some((time, _)) if line.time < *time => true,
            Some((time, count @ 1..)) if line.time == *time => {
                *count -= 1;
                true
            }
            _ => {
                self.0 = None;
                false
            }
        }
    }
}

/// Holds live lines for one turn, so that those which arrive together leave in time order.
pub struct Window<T> {
    held: Vec<(T, Line)>,
    ripe: Option<Timestamp>,
}

impl<T> Window<T> {
    pub fn new() -> Self {
        Self { held: Vec::new(), ripe: None }
    }

    pub fn push(&mut self, source: T, line: Line) {
        self.held.push((source, line));
    }

    /// The lines that were here at the last turn, and any that belong before them.
    pub fn turn(&mut self) -> Vec<(T, Line)> {
        self.held.sort_by_key(|(_, line)| line.time);
        let later = self.held.split_off(self.held.partition_point(|(_, line)| Some(line.time) <= self.ripe));
        self.ripe = later.last().map(|(_, line)| line.time);
        std::mem::replace(&mut self.held, later)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(millis: i64) -> Line {
        Line { time: Timestamp::from_millisecond(millis).unwrap(), text: Vec::new() }
    }

    #[test]
    fn a_line_keeps_its_bytes_and_loses_its_timestamp() {
        let parsed = Line::parse(b"1970-01-01T00:00:01.500000000Z  a \xff\n").unwrap();
        assert_eq!(parsed, Line { text: b" a \xff".to_vec(), ..line(1500) });
        assert_eq!(Line::parse(b"unable to retrieve container logs"), None);
    }

    #[test]
    fn a_resumed_log_repeats_nothing_and_loses_nothing() {
        let log = [1100, 1500, 1400, 1500, 1500, 1600, 1550].map(line);
        let mut cursor = Cursor::default();
        log[..4].iter().for_each(|line| cursor.advance(line));
        assert_eq!(cursor.second(), Some(line(1000).time));
        assert_eq!(Vec::from_iter(log.iter().filter(|line| !cursor.passes_over(line)).cloned()), log[4..]);
    }

    #[test]
    fn a_line_that_arrives_a_turn_late_still_leaves_first() {
        let mut window = Window::new();
        window.push("b", line(20));
        assert_eq!(window.turn(), []);
        window.push("c", line(30));
        window.push("a", line(10));
        assert_eq!(window.turn(), [("a", line(10)), ("b", line(20))]);
        assert_eq!(window.turn(), [("c", line(30))]);
    }
}
