//! The command line of `cadenza`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

use super::{args, plugin, run};
use crate::base::program::{block_on, exit_code, start_logging};
use crate::{api, controller};

/// Runs a pod's containers in lifecycle order, and never twice at once
#[derive(Parser)]
#[command(name = "cadenza", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the tasks of an Allocation, of one replica of a set or of one run of a schedule, as local processes, with no cluster
    Run(run::Args),
    /// Run the controller; the Helm chart does this
    Controller(Box<controller::Args>),
    /// Print the CustomResourceDefinitions
    Crd {
        /// Rewrite the generated files in this checkout instead; hack/generate does this
        #[arg(long, hide = true, value_name = "FOLDER")]
        generate: Option<PathBuf>,
    },
    /// Wait for an Allocation, as `kubectl alloc wait` does; `helm test` runs this
    #[command(hide = true)]
    Wait(Box<plugin::Wait>),
}

pub fn main() -> ExitCode {
    let command = args::parse::<CommandLine>().command;
    crate::base::net::use_built_in_resolver();
    let result = match command {
        Command::Controller(args) => {
            start_logging(args.log_level, args.log_format);
            block_on(controller::main(*args))
        }
        Command::Crd { generate: Some(checkout) } => write_generated_files(&checkout),
        Command::Crd { generate: None } => std::io::stdout().write_all(api::crds_yaml().as_bytes()).map_err(Into::into),
        Command::Run(args) => return run::main(args),
        Command::Wait(args) => return args.main(),
    };
    exit_code(result)
}

fn write_generated_files(checkout: &Path) -> anyhow::Result<()> {
    for (path, text) in api::generated_files() {
        std::fs::write(checkout.join(&path), text).with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}
