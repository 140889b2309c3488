//! The main function of `kubectl-alloc`: it runs one verb, and turns the result into an exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::command_line::{CommandLine, Verb};
use super::connection::Connection;
use super::error::{Exit, explain};
use super::output::{self, Format};
use super::{
    args, completion, convert, exec, logs, page, plan, restart, rollout, start, status, stop, timeline, trigger,
    validate, version, wait,
};

pub fn main() -> ExitCode {
    if let Some(words) = completion::request(std::env::args_os()) {
        return run_to_exit(completion::run(&words));
    }
    let CommandLine { connection, output, verb } = args::parse();
    run_to_exit(run(verb, &connection, output))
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
        run_to_exit(run(Verb::Wait(self.args), &self.connection, None))
    }
}

async fn run(verb: Verb, connection: &Connection, format: Option<Format>) -> Result<()> {
    match verb {
        Verb::Status(args) => status::run(&connection.open().await?, &args, format).await,
        Verb::Logs(args) => logs::run(&connection.open().await?, &args, format).await,
        Verb::Timeline(args) => timeline::run(&connection.open().await?, &args, format).await,
        Verb::Wait(args) => wait::run(&connection.open().await?, &args, format).await,
        Verb::Exec(args) => exec::exec(connection, &args).await,
        Verb::Signal(args) => exec::send_signal(connection, &args, format).await,
        Verb::Restart(args) => restart::run(&connection.open().await?, &args, format).await,
        Verb::Stop(args) => stop::run(&connection.open().await?, &args, format).await,
        Verb::Start(args) => start::run(&connection.open().await?, &args, format).await,
        Verb::Rollout(verb) => rollout::run(&connection.open().await?, &verb, format).await,
        Verb::Trigger(args) => trigger::run(&connection.open().await?, &args, format).await,
        Verb::Validate(files) => validate::run(&files, format),
        Verb::Plan(args) => plan::run(&args, connection.namespace.as_deref(), format),
        Verb::Convert(args) => convert::run(&args, format),
        Verb::Completion => output::print(completion::SCRIPT),
        Verb::Version => version::run(format),
    }
}

/// Runs a verb to its end, and tells the user of any error that they have not heard of.
fn run_to_exit(program: impl Future<Output = Result<()>>) -> ExitCode {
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
