//! Text for people: colour, columns and wrapping. Pure.
//!
//! A [`Cell`] is the only way on to a page, and it removes whatever could drive a terminal.

use std::borrow::Cow;
use std::time::Duration;

use anstyle::AnsiColor;
use unicode_width::UnicodeWidthStr;

use crate::base::excerpt;
use crate::manifest::Diagnostic;

const GAP: usize = 2;
/// The least width of a table's last column. With less room it moves below its row.
const LEAST_WRAP: usize = 20;
const LABEL_WIDTH: usize = 11;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// The terminal's columns. None, for a pipe, leaves lines whole.
    pub width: Option<usize>,
    pub color: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Busy,
    Bad,
    Accent,
}

impl Tone {
    pub fn of(self, text: impl AsRef<str>) -> Cell {
        Cell { text: clean(text.as_ref()), tone: self }
    }

    pub fn paint(self, text: &str, style: Style) -> String {
        if !style.color || text.is_empty() {
            return text.into();
        }
        let ansi = match self {
            Tone::Plain => anstyle::Style::new(),
            Tone::Strong => anstyle::Style::new().bold(),
            Tone::Faint => anstyle::Style::new().dimmed(),
            Tone::Bad => AnsiColor::Red.on_default(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Busy => AnsiColor::Yellow.on_default(),
            Tone::Accent => AnsiColor::Cyan.on_default(),
        };
        format!("{ansi}{text}{ansi:#}")
    }
}

/// Text that is safe to show, with its tone.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

pub struct Page {
    pub style: Style,
    text: String,
}

impl Page {
    pub fn render(style: Style, write: impl FnOnce(&mut Page)) -> String {
        let mut page = Page { style, text: String::new() };
        write(&mut page);
        page.text
    }

    /// One empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Cells with a space between them, never wrapped.
    pub fn line(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let cells = cells.into_iter().filter(|cell| !cell.text.is_empty());
        let words: Vec<_> = cells.map(|cell| cell.tone.paint(&cell.text, self.style)).collect();
        self.end_line(&words.join(" "));
    }

    /// A problem in a file, as compilers print one, so that editors can jump there.
    pub fn diagnostic(&mut self, Diagnostic { file, line, field, message }: &Diagnostic, label: Cell) {
        let place = line.map_or_else(|| format!("{file}:"), |line| format!("{file}:{line}:"));
        let field = if field.is_empty() { String::new() } else { format!("{field}:") };
        self.line([Tone::Strong.of(place), label, field.into(), message.into()]);
    }

    /// A line of a drawing, which has none of a workload's text but `label`.
    pub fn drawing(&mut self, label: &Cell, label_width: usize, strokes: &[(char, Tone)], after: &str) {
        let mut line = self.padded(label, label_width + GAP);
        for run in strokes.chunk_by(|left, right| left.1 == right.1) {
            line += &run[0].1.paint(&run.iter().map(|stroke| stroke.0).collect::<String>(), self.style);
        }
        self.end_line(&(line + after));
    }

    pub fn paragraph(&mut self, cell: impl Into<Cell>) {
        self.wrapped(String::new(), 0, &cell.into());
    }

    /// A label, and a text that wraps beside it. An empty text shows nothing.
    pub fn field(&mut self, label: &str, cell: impl Into<Cell>) {
        let cell = cell.into();
        if !cell.text.is_empty() {
            self.wrapped(self.padded(&Tone::Strong.of(format!("{label}:")), LABEL_WIDTH), LABEL_WIDTH, &cell);
        }
    }

    /// A command under a field. It stays on one line, so that it can be pasted.
    pub fn command(&mut self, text: &str) {
        self.end_line(&format!("{:LABEL_WIDTH$}{}", "", Tone::Accent.paint(&clean(text), self.style)));
    }

    /// Columns as kubectl prints them, after a gap; the last one wraps. With no rows it shows nothing.
    pub fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [Cell; N]>) {
        let mut rows: Vec<_> = rows.into_iter().collect();
        if rows.is_empty() {
            return;
        }
        let has_last = rows.iter().any(|row| !row[N - 1].text.is_empty());
        rows.insert(0, headings.map(|heading| Tone::Strong.of(heading)));
        let widest = |column: usize| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..N - 1).map(|column| widest(column) + GAP).collect();
        let indent: usize = widths.iter().sum();
        let is_cramped = self.style.width.is_some_and(|width| indent + widest(N - 1).min(LEAST_WRAP) > width);
        self.gap();
        for (index, row) in rows.iter().enumerate() {
            let lead: String = row.iter().zip(&widths).map(|(cell, width)| self.padded(cell, *width)).collect();
            let last = &row[N - 1];
            if last.text.is_empty() || (index == 0 && (is_cramped || !has_last)) {
                self.end_line(&lead);
            } else if is_cramped {
                self.end_line(&lead);
                self.wrapped(" ".repeat(2 * GAP), 2 * GAP, last);
            } else {
                self.wrapped(lead, indent, last);
            }
        }
    }

    fn padded(&self, cell: &Cell, width: usize) -> String {
        cell.tone.paint(&cell.text, self.style) + &" ".repeat(width.saturating_sub(cell.text.width()))
    }

    fn wrapped(&mut self, mut lead: String, indent: usize, cell: &Cell) {
        let room = self.style.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(2));
        for line in wrap(&cell.text, room) {
            self.end_line(&(lead + &cell.tone.paint(&line, self.style)));
            lead = " ".repeat(indent);
        }
    }

    fn end_line(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }
}

pub fn clean(text: &str) -> String {
    excerpt(text, 8192)
}

/// Breaks `text` into lines at spaces, and inside a word only if that is wider than `room`.
fn wrap(text: &str, room: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(text, textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation))
}

/// An age as kubectl prints it, to two units at most: `45s`, `3m20s`, `2d4h`.
pub fn age(span: Duration) -> String {
    let seconds = span.as_secs();
    for (large, name, small, small_name) in [(86_400, 'd', 3600, 'h'), (3600, 'h', 60, 'm'), (60, 'm', 1, 's')] {
        match (seconds / large, seconds % large / small) {
            (0, _) => {}
            (count, 0) => return format!("{count}{name}"),
            (count, rest) => return format!("{count}{name}{rest}{small_name}"),
        }
    }
    format!("{seconds}s")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(width: Option<usize>) -> String {
        let row = ["日本語".into(), "one two three four five six seven".into()];
        Page::render(Style { width, color: false }, |page| page.table(["NAME", "DETAIL"], [row]))
    }

    #[test]
    fn the_last_column_wraps_on_a_terminal_and_stays_whole_in_a_pipe() {
        assert_eq!(table(Some(31)), "NAME    DETAIL\n日本語  one two three four five\n        six seven\n");
        assert_eq!(table(None), "NAME    DETAIL\n日本語  one two three four five six seven\n");
    }

    #[test]
    fn a_cramped_last_column_moves_below_its_row() {
        assert_eq!(table(Some(24)), "NAME\n日本語\n    one two three four\n    five six seven\n");
    }

    #[test]
    fn a_word_wider_than_the_line_is_broken_between_characters() {
        assert_eq!(wrap("a 日本語です", 5), ["a", "日本", "語で", "す"]);
    }

    #[test]
    fn colour_is_ours_alone_and_takes_no_room() {
        let write = |page: &mut Page| page.table(["A", "B"], [[Tone::Bad.of("x\x1b[2J"), "y".into()]]);
        let page = Page::render(Style { width: None, color: true }, write);
        assert_eq!(page, "\x1b[1mA\x1b[0m      \x1b[1mB\x1b[0m\n\x1b[31mx [2J\x1b[0m  y\n");
    }

    #[test]
    fn ages_have_two_units_at_most() {
        let ages = [0, 59, 60, 200, 3661, 187_200].map(|seconds| age(Duration::from_secs(seconds)));
        assert_eq!(ages, ["0s", "59s", "1m", "3m20s", "1h1m", "2d4h"]);
    }
}
