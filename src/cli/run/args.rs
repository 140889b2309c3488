//! The command line of `cadenza run`.

use std::path::PathBuf;

use super::formatter::Format;

#[derive(Debug, clap::Args)]
#[command(after_help = "Ctrl-C stops the tasks in order, and a second one kills them at once.\n\
                        Exit codes: 0 Complete or Stopped, 1 Failed, 2 the file is refused, 130 killed.")]
pub struct Args {
    /// Manifests with an Allocation, a set or a schedule, and any ConfigMaps and Secrets for its variables; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub(super) files: Vec<PathBuf>,
    /// Which Allocation, set or schedule to run, if the files have several
    #[arg(long)]
    pub(super) name: Option<String>,
    /// Run a manifest that has waitFor as if every gate were open
    #[arg(long)]
    pub(super) skip_gates: bool,
    /// What to print on standard output
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(super) output: Format,
}
