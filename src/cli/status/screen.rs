//! The output of `status -w`. It is redrawn on a terminal, and elsewhere printed again after each change.

use std::io::{self, Stdout};

use anyhow::Result;
use serde_json::Value;

use crate::base::WallTime;
use crate::cli::output::{self, Format, Live};
use crate::cli::page::{Page, Tone};
use crate::cli::watch::Update;

pub struct Screen {
    format: Option<Format>,
    live: Option<Live<Stdout>>,
    shown: Value,
    trouble: String,
}

impl Screen {
    pub fn new(format: Option<Format>) -> Self {
        let live = Live::on(io::stdout()).filter(|_| format.is_none());
        Self { format, live, shown: Value::Null, trouble: String::new() }
    }

    pub fn show(&mut self, data: Value, now: WallTime, render: impl FnOnce(&mut Page)) -> Result<()> {
        match (&mut self.live, self.format) {
            (Some(live), _) => live.draw(|page| {
                page.field("Warning", Tone::Bad.of(&self.trouble));
                render(page);
            })?,
            _ if data == self.shown => {}
            (None, Some(format)) => output::print(format.item(&data)?)?,
            (None, None) => {
                output::print(format!("--- {now}\n{}", Page::render(output::style_of(&io::stdout()), render)))?;
            }
        }
        self.shown = data;
        Ok(())
    }

    /// Gives what a watch has seen, or tells the user that it has lost contact.
    pub fn note_contact<T>(&mut self, update: Update<T>) -> Option<T> {
        match update {
            Update::Seen(seen) => {
                self.trouble.clear();
                Some(seen)
            }
            Update::Disconnected(trouble) => {
                if self.live.is_none() && trouble != self.trouble {
                    output::remark(&format!("warning: {trouble}; trying again"));
                }
                self.trouble = trouble;
                None
            }
        }
    }
}
