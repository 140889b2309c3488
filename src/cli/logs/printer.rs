//! Log lines as the user sees them.

use anyhow::Result;
use serde_json::json;

use super::line::{Line, Origin};
use crate::base::terminal_text;
use crate::cli::output::Format;
use crate::cli::page::{Style, Tone};

pub struct Printer {
    pub format: Option<Format>,
    pub style: Style,
    pub timestamps: bool,
    pub prefix: Prefix,
    /// The width of the widest prefix so far.
    pub prefix_width: usize,
}

/// What stands before each line, to tell it from those of other logs.
#[derive(Clone, Copy)]
pub enum Prefix {
    Nothing,
    Task,
    Replica,
    ReplicaAndTask,
}

impl Prefix {
    pub fn of(self, allocation: &str, task: &str) -> Option<String> {
        match self {
            Prefix::Nothing => None,
            Prefix::Task => Some(task.into()),
            Prefix::Replica => Some(allocation.into()),
            Prefix::ReplicaAndTask => Some(format!("{allocation}/{task}")),
        }
    }
}

impl Printer {
    /// Writes one line. A pipe gets a task's bytes as they are. A terminal gets only their text.
    pub fn write(&mut self, out: &mut Vec<u8>, origin: &Origin, line: &Line) -> Result<()> {
        let Origin { allocation, epoch, pod, task } = origin;
        if let Some(format) = self.format {
            let text = String::from_utf8_lossy(&line.text);
            let data = json!({"time": line.time, "allocation": allocation, "epoch": epoch, "pod": pod, "task": task, "line": text});
            out.extend(format.item(&data)?.bytes());
            return Ok(());
        }
        if self.timestamps {
            out.extend(Tone::Faint.paint(&format!("{:.3} ", line.time), self.style).bytes());
        }
        if let Some(prefix) = self.prefix.of(allocation, task) {
            self.prefix_width = self.prefix_width.max(prefix.len());
            out.extend(Tone::Accent.paint(&format!("{prefix:0$} | ", self.prefix_width), self.style).bytes());
        }
        if self.style.width.is_some() {
            out.extend(terminal_text(&line.text).bytes());
        } else {
            out.extend(&line.text);
        }
        out.push(b'\n');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: Option<Format>, width: Option<usize>) -> Vec<u8> {
        printed_with(Prefix::Task, format, width)
    }

    fn printed_with(prefix: Prefix, format: Option<Format>, width: Option<usize>) -> Vec<u8> {
        let mut printer =
            Printer { format, style: Style { width, color: false }, timestamps: false, prefix, prefix_width: 5 };
        let line =
            Line { time: jiff::Timestamp::UNIX_EPOCH, text: b"\x1b[31mred\x1b[0m\t\xff\rx\xe2\x80\xaey".to_vec() };
        let mut out = Vec::new();
        let origin = Origin { allocation: "shop-0".into(), epoch: 2, pod: "p".into(), task: "web".into() };
        printer.write(&mut out, &origin, &line).unwrap();
        out
    }

    #[test]
    fn a_terminal_gets_text_and_a_pipe_gets_bytes() {
        assert_eq!(printed(None, Some(80)), "web   | red\t\u{fffd} x y\n".as_bytes());
        assert_eq!(printed(None, None), b"web   | \x1b[31mred\x1b[0m\t\xff\rx\xe2\x80\xaey\n");
    }

    #[test]
    fn a_sets_lines_name_their_replica() {
        assert!(printed_with(Prefix::ReplicaAndTask, None, Some(80)).starts_with(b"shop-0/web | red"));
        assert!(printed_with(Prefix::Replica, None, Some(80)).starts_with(b"shop-0 | red"));
    }

    #[test]
    fn data_names_the_lines_origin() {
        let data: serde_json::Value = serde_json::from_slice(&printed(Some(Format::Json), None)).unwrap();
        assert_eq!(
            (&data["epoch"], &data["task"], &data["time"]),
            (&json!(2), &json!("web"), &json!("1970-01-01T00:00:00Z"))
        );
    }
}
