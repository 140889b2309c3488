//! The verbs of `rollout`, and their flags.

use clap::ArgAction;

use crate::base::Millis;
use crate::cli::args;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Follow a rollout until it is done or has stalled
    Status(StatusArgs),
    /// List the revisions that are kept, or show one
    History(HistoryArgs),
    /// Write an earlier revision back into the spec
    Undo(UndoArgs),
    /// Let the rest of the replicas follow the canaries
    Promote(ChangeArgs),
    /// Take the replicas back to the stable revision, and leave the spec as it is
    Abort(ChangeArgs),
    /// Give each replica a new pod, within the budgets; this also tries a failed proof again
    Restart(ChangeArgs),
    /// Hold a rollout where it is
    Pause(ChangeArgs),
    /// Let a paused rollout go on
    Resume(ChangeArgs),
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The AllocationSet
    #[arg(value_name = "NAME", value_parser = args::set_name)]
    pub set: String,
    /// With --watch=false, say where it stands and return
    #[arg(short, long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    pub watch: bool,
    /// When to give up; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = args::duration)]
    pub timeout: Millis,
}

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// The AllocationSet
    #[arg(value_name = "NAME", value_parser = args::set_name)]
    pub set: String,
    /// Show the template of this revision, given by its number or in full
    #[arg(long, value_name = "N", value_parser = args::name)]
    pub revision: Option<String>,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The revision, by its number or in full [default: the stable one, or if that is current the one before it]
    #[arg(long, value_name = "N", value_parser = args::name)]
    pub to_revision: Option<String>,
    #[command(flatten)]
    pub change: ChangeArgs,
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// The AllocationSet
    #[arg(value_name = "NAME", value_parser = args::set_name)]
    pub set: String,
    /// When to give up waiting for the controller to acknowledge it; the change stands
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = args::duration)]
    pub timeout: Millis,
}
