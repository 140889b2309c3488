//! The standard streams: whether they are terminals, how data is encoded for them, and redrawing in place.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::error::Exit;
use super::page::{Page, Style, clean};
use crate::base::escaped;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn document(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Format::Json => escaped(&serde_json::to_string_pretty(value)?) + "\n",
            Format::Yaml => yaml(value)?,
        })
    }

    /// One of a stream: a line of JSON, or a YAML document with its marker.
    pub fn item(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Format::Json => escaped(&serde_json::to_string(value)?) + "\n",
            Format::Yaml => format!("---\n{}", self.document(value)?),
        })
    }
}

fn yaml(value: &impl Serialize) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let plain = serde_saphyr::to_string_with_options(value, options)?;
    if escaped(&plain) == plain {
        return Ok(plain);
    }
    // An escape means its character only between double quotes, which JSON always has. And JSON is YAML.
    Format::Json.document(value)
}

/// The style that suits `stream`. It honours `NO_COLOR`, `CLICOLOR_FORCE` and `TERM=dumb`.
pub fn style_of(stream: &(impl RawStream + AsFd)) -> Style {
    Style {
        width: size_of(stream).map(|(columns, _)| columns),
        color: AutoStream::choice(stream) != ColorChoice::Never,
    }
}

/// Columns and rows, for a terminal.
fn size_of(stream: &impl AsFd) -> Option<(usize, usize)> {
    let size = terminal_size::terminal_size_of(stream).map(|(width, height)| (width.0.into(), height.0.into()));
    stream.as_fd().is_terminal().then(|| size.unwrap_or((80, 24)))
}

/// Prints `value` as data if a format was asked for, and otherwise the page that `write` makes.
pub fn show(format: Option<Format>, value: &impl Serialize, write: impl FnOnce(&mut Page)) -> Result<()> {
    match format {
        Some(format) => print(format.document(value)?),
        None => print(Page::render(style_of(&io::stdout()), write)),
    }
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    write(&mut io::stdout(), text.as_ref())
}

/// A remark on standard error. Failing to make one is no reason to stop.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{}", clean(text));
}

fn write(stream: &mut impl Write, bytes: &[u8]) -> Result<()> {
    stream.write_all(bytes).and_then(|()| stream.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Exit::ClosedPipe.into(),
        _ => anyhow::Error::new(error).context("cannot write the output"),
    })
}

/// Runs endless `work` while standard output has a reader, so that `| grep -m1` ends with no more being written.
pub async fn while_read(work: impl Future<Output = Result<()>>) -> Result<()> {
    let closed = tokio::task::spawn_blocking(|| {
        let stdout = io::stdout();
        // Errors and hang-ups are reported without being asked for.
        while poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::empty())], PollTimeout::NONE) == Err(Errno::EINTR) {}
    });
    tokio::select! {
        biased;
        result = work => result,
        _ = closed => Err(Exit::ClosedPipe.into()),
    }
}

/// The foot of a terminal, redrawn in place. It changes no mode, so there is nothing to restore.
pub struct Live<S> {
    stream: S,
    rows: usize,
}

impl<S: RawStream + AsFd> Live<S> {
    /// Starts at the cursor. None unless `stream` is a terminal that can move its cursor.
    pub fn on(stream: S) -> Option<Self> {
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        (size_of(&stream).is_some() && !is_dumb).then_some(Self { stream, rows: 0 })
    }

    pub fn draw(&mut self, content: impl FnOnce(&mut Page)) -> Result<()> {
        let page = Page::render(style_of(&self.stream), content);
        let (frame, rows) = frame(&page, self.rows, size_of(&self.stream).unwrap_or((80, 24)));
        self.rows = rows;
        write(&mut self.stream, frame.as_bytes())
    }
}

/// What replaces `drawn` rows with `page`, and the rows that this takes. The cursor cannot climb above the screen,
/// so a page that is too tall is cut.
fn frame(page: &str, drawn: usize, (columns, height): (usize, usize)) -> (String, usize) {
    let rows_of = |line: &str| anstream::adapter::strip_str(line).to_string().width().div_ceil(columns).max(1);
    let fits = page.lines().map(rows_of).sum::<usize>() < height;
    // Up, and erase to the end of the screen. anstyle has only colours and effects.
    let mut frame = if drawn == 0 { String::new() } else { format!("\r\x1b[{drawn}A\x1b[J") };
    let mut rows = 0;
    for line in page.lines() {
        if !fits && rows + rows_of(line) + 2 > height {
            return (frame + "...\n", rows + 1);
        }
        frame += line;
        frame.push('\n');
        rows += rows_of(line);
    }
    (frame, rows)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn data_has_no_control_characters_and_reads_back_the_same() {
        let value = json!({"a": "\x1b[2J", "b": "x\u{9b}2J", "c": "x\x7f", "d": "one\ntwo\r", "e": "no", "f": "1"});
        for format in [Format::Json, Format::Yaml] {
            for text in [format.document(&value).unwrap(), format.item(&value).unwrap()] {
                assert!(!text.contains(|character: char| character.is_control() && character != '\n'), "{text:?}");
                assert_eq!(serde_saphyr::from_str::<Value>(&text).unwrap(), value, "{text}");
            }
        }
    }

    #[test]
    fn data_has_nothing_that_reorders_text_and_reads_back_the_same() {
        let value = json!({"plain": "a\u{202e}b", "key\u{200f}": ["it's: \u{2066}", "\u{2028}"]});
        for format in [Format::Json, Format::Yaml] {
            for text in [format.document(&value).unwrap(), format.item(&value).unwrap()] {
                assert!(text.is_ascii(), "{text:?}");
                assert_eq!(serde_saphyr::from_str::<Value>(&text).unwrap(), value, "{text}");
            }
        }
    }

    #[test]
    fn a_frame_erases_the_last_and_counts_lines_that_wrap() {
        let page = "\x1b[1m1234\x1b[0m\n\n12345\n";
        assert_eq!(frame(page, 2, (4, 24)), (format!("\r\x1b[2A\x1b[J{page}"), 4));
    }

    #[test]
    fn a_frame_taller_than_the_screen_is_cut() {
        assert_eq!(frame("a\nb\nc\nd\n", 0, (80, 4)), ("a\nb\n...\n".into(), 3));
        assert_eq!(frame("a\nb\nc\n", 0, (80, 4)), ("a\nb\nc\n".into(), 3));
    }
}
