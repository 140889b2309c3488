//! Which tasks may start.
//!
//! ```text
//! Init ──► Prestart ──► Main ──► Poststart ──► Steady ──► Poststop
//!  ▲  all    hooks have   no main   poststarts    (from any stage, once every
//!  │  wait   succeeded,   waits     have ended     other task has ended)
//!  │         sidecars run
//!  └── only by a restart of all tasks
//! ```
//!
//! A stage only permits starts. Leaving one stops nothing.

use serde::{Deserialize, Serialize};

use crate::protocol::TaskRole;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Init,
    Prestart,
    Main,
    Poststart,
    Steady,
    Poststop,
}

/// A task's state, as the stages see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    /// Its shim has been told to start it, and has not yet answered.
    Starting,
    Running,
    /// Ended without failing, which includes being killed or skipped.
    Ended,
    Failed,
}

impl Progress {
    pub fn is_over(self) -> bool {
        matches!(self, Progress::Ended | Progress::Failed)
    }
}

impl Stage {
    pub fn permits(self, role: TaskRole) -> bool {
        use Stage::{Main, Poststart, Poststop, Prestart, Steady};
        match role {
            TaskRole::Prestart => self == Prestart,
            TaskRole::PrestartSidecar => matches!(self, Prestart | Main | Poststart | Steady),
            TaskRole::Main => matches!(self, Main | Poststart | Steady),
            TaskRole::Poststart => self == Poststart,
            TaskRole::PoststartSidecar => matches!(self, Poststart | Steady),
            TaskRole::Poststop => self == Poststop,
        }
    }

    /// Whether such a task keeps this stage from giving way to the next.
    pub fn is_held_by(self, role: TaskRole, progress: Progress) -> bool {
        match (self, role) {
            (Stage::Init, _) => progress != Progress::Waiting,
            (Stage::Prestart, TaskRole::Prestart) => progress != Progress::Ended,
            (Stage::Prestart, TaskRole::PrestartSidecar) => progress != Progress::Running,
            (Stage::Main, TaskRole::Main) => matches!(progress, Progress::Waiting | Progress::Starting),
            (Stage::Poststart, TaskRole::Poststart) => !progress.is_over(),
            _ => false,
        }
    }

    /// Moves on as far as the tasks allow.
    pub fn advance(mut self, tasks: &[(TaskRole, Progress)]) -> Stage {
        if tasks.iter().all(|(role, progress)| *role == TaskRole::Poststop || progress.is_over()) {
            return Stage::Poststop;
        }
        while !tasks.iter().any(|&(role, progress)| self.is_held_by(role, progress)) {
            self = match self {
                Stage::Init => Stage::Prestart,
                Stage::Prestart => Stage::Main,
                Stage::Main => Stage::Poststart,
                Stage::Poststart => Stage::Steady,
                Stage::Steady | Stage::Poststop => break,
            };
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::Progress::{Ended, Failed, Running, Waiting};
    use super::*;

    fn role(letter: char) -> TaskRole {
        match letter {
            'I' => TaskRole::Prestart,
            'S' => TaskRole::PrestartSidecar,
            'M' => TaskRole::Main,
            'P' => TaskRole::Poststart,
            'T' => TaskRole::PoststartSidecar,
            _ => TaskRole::Poststop,
        }
    }

    /// Feeds each snapshot in turn, and checks after each that exactly `may_start` is permitted.
    #[track_caller]
    fn check(mut stage: Stage, tasks: &str, snapshots: &[&[Progress]], may_start: &str) {
        for snapshot in snapshots {
            stage = stage.advance(&tasks.chars().map(role).zip(snapshot.iter().copied()).collect::<Vec<_>>());
            assert_eq!(tasks.chars().filter(|task| stage.permits(role(*task))).collect::<String>(), may_start);
        }
    }

    fn begun(tasks: &str) -> Stage {
        Stage::Init.advance(&tasks.chars().map(|task| (role(task), Waiting)).collect::<Vec<_>>())
    }

    #[test]
    fn nothing_may_start_before_the_tasks_have_been_seen() {
        assert!(!"ISMPTX".chars().any(|task| Stage::Init.permits(role(task))));
    }

    #[test]
    fn a_lone_main_may_start_at_once() {
        check(Stage::Init, "M", &[&[Waiting], &[Running]], "M");
    }

    #[test]
    fn main_waits_while_a_prestart_is_unfinished() {
        let snapshots: [&[Progress]; 3] = [&[Waiting; 3], &[Waiting, Running, Waiting], &[Running, Running, Waiting]];
        check(Stage::Init, "ISM", &snapshots, "IS");
    }

    #[test]
    fn main_needs_prestarts_to_have_succeeded_and_sidecars_to_run() {
        check(begun("ISM"), "ISM", &[&[Ended, Running, Waiting]], "SM");
        check(begun("ISM"), "ISM", &[&[Ended, Waiting, Waiting]], "IS");
        check(begun("IIM"), "IIM", &[&[Ended, Ended, Waiting]], "M");
        check(begun("IIM"), "IIM", &[&[Ended, Failed, Waiting]], "II");
    }

    #[test]
    fn a_sidecar_that_once_ran_does_not_count_as_running() {
        check(begun("ISM"), "ISM", &[&[Running, Running, Waiting], &[Ended, Waiting, Waiting]], "IS");
    }

    #[test]
    fn poststart_waits_for_main() {
        check(Stage::Init, "SMP", &[&[Waiting; 3]], "S");
        check(begun("SMP"), "SMP", &[&[Running, Running, Waiting]], "SMP");
    }

    #[test]
    fn restored_tasks_lead_from_prestart_to_the_right_stage() {
        check(Stage::Prestart, "ISM", &[&[Running, Running, Waiting]], "IS");
        check(Stage::Prestart, "ISM", &[&[Ended, Running, Waiting]], "SM");
        check(Stage::Prestart, "M", &[&[Running]], "M");
        check(Stage::Prestart, "MPT", &[&[Running, Ended, Running]], "MT");
        check(Stage::Prestart, "MX", &[&[Ended, Running]], "X");
    }
}
