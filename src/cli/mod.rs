//! `kubectl alloc`. Each verb gathers a value, which a pure function lays out on a [`page::Page`].
//!
//! Data goes to standard output; progress and errors go to standard error. The plugin holds no power of its own:
//! whatever it does, plain kubectl can do too.

mod allocation;
mod args;
pub mod cadenza;
mod cluster;
mod complete;
mod connection;
mod control;
#[cfg(test)]
mod fixtures;
mod logs;
mod output;
mod page;
mod plan;
mod run;
mod status;
mod tasks;
mod timeline;
mod validate;
mod wait;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

pub use self::args::parse as parse_command_line;
use self::args::{CommandLine, Verb};
use self::connection::Connection;
use self::output::Format;

/// An end other than success, of which the user has already been told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{self:?}")]
enum Exit {
    Failed = 1,
    Invalid = 2,
    Interrupted = 130,
    ClosedPipe = 141,
    Terminated = 143,
}

pub fn main() -> ExitCode {
    if let Some(words) = complete::request(std::env::args_os()) {
        return finish(complete::run(&words));
    }
    let CommandLine { connection, output, verb } = parse_command_line();
    finish(run(verb, &connection, output))
}

/// `kubectl alloc wait` for the controller's image, which has no kubectl.
#[derive(clap::Args)]
pub struct Wait {
    #[command(flatten)]
    args: wait::Args,
    #[command(flatten)]
    connection: Connection,
}

impl Wait {
    pub fn main(self) -> ExitCode {
        finish(run(Verb::Wait(self.args), &self.connection, None))
    }
}

async fn run(verb: Verb, connection: &Connection, format: Option<Format>) -> Result<()> {
    match verb {
        Verb::Status(args) => status::run(&connection.open().await?, &args, format).await,
        Verb::Logs(args) => logs::run(&connection.open().await?, &args, format).await,
        Verb::Timeline(args) => timeline::run(&connection.open().await?, &args, format).await,
        Verb::Wait(args) => wait::run(&connection.open().await?, &args, format).await,
        Verb::Restart(args) => control::restart(&connection.open().await?, &args, format).await,
        Verb::Stop(args) => control::stop(&connection.open().await?, &args, format).await,
        Verb::Start(args) => control::start(&connection.open().await?, &args, format).await,
        Verb::Validate(files) => validate::run(&files, format),
        Verb::Plan(args) => plan::run(&args, connection.namespace.as_deref(), format),
        Verb::Completion => output::print(complete::SCRIPT),
        Verb::Version => {
            let version = env!("CARGO_PKG_VERSION");
            let document = serde_json::json!({"version": version});
            output::show(format, &document, |page| page.line([format!("kubectl-alloc {version}").into()]))
        }
    }
}

fn finish(program: impl Future<Output = Result<()>>) -> ExitCode {
    crate::base::net::use_built_in_resolver();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(program);
        runtime.shutdown_background();
        result
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    let exit = error.downcast_ref::<Exit>().copied().unwrap_or_else(|| {
        let _ = writeln!(io::stderr(), "error: {}", page::clean(&explain(&error)));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

/// The error and its causes, without the repeats that libraries put in both.
fn explain(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
