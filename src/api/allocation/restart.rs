//! The restart request: an annotation, so that asking for a restart changes no spec.

use std::fmt;
use std::str::FromStr;

use crate::api::request::is_word;

pub const RESTART_ANNOTATION: &str = "cadenza.dev/restart";

/// A request to restart. It is written `id=ID`, then perhaps `,task=NAME`, `,scope=all-tasks` or
/// `,scope=new-pod`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestartAnnotation {
    pub id: String,
    pub scope: RestartScope,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RestartScope {
    Task(String),
    RunningTasks,
    AllTasks,
    NewPod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "metadata.annotations[{RESTART_ANNOTATION}]: cannot be read; write id=ID, with an ID of 1 to 64 characters, \
     and perhaps one of ,task=NAME ,scope=all-tasks ,scope=new-pod"
)]
pub struct BadRestartAnnotation;

impl FromStr for RestartAnnotation {
    type Err = BadRestartAnnotation;

    fn from_str(text: &str) -> Result<Self, BadRestartAnnotation> {
        let (mut id, mut scope) = (None, None);
        for part in text.split(',') {
            let repeated = match part.trim().split_once('=').filter(|(_, value)| is_word(value)) {
                Some(("id", value)) => id.replace(value.to_owned()).is_some(),
                Some(("task", name)) => scope.replace(RestartScope::Task(name.to_owned())).is_some(),
                Some(("scope", "running-tasks")) => scope.replace(RestartScope::RunningTasks).is_some(),
                Some(("scope", "all-tasks")) => scope.replace(RestartScope::AllTasks).is_some(),
                Some(("scope", "new-pod")) => scope.replace(RestartScope::NewPod).is_some(),
                _ => return Err(BadRestartAnnotation),
            };
            if repeated {
                return Err(BadRestartAnnotation);
            }
        }
        Ok(RestartAnnotation {
            id: id.ok_or(BadRestartAnnotation)?,
            scope: scope.unwrap_or(RestartScope::RunningTasks),
        })
    }
}

impl fmt::Display for RestartAnnotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "id={}", self.id)?;
        match &self.scope {
            RestartScope::Task(name) => write!(f, ",task={name}"),
            RestartScope::RunningTasks => Ok(()),
            RestartScope::AllTasks => f.write_str(",scope=all-tasks"),
            RestartScope::NewPod => f.write_str(",scope=new-pod"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scope_reads_back_as_written() {
        for scope in
            [RestartScope::Task("web".into()), RestartScope::RunningTasks, RestartScope::AllTasks, RestartScope::NewPod]
        {
            let request = RestartAnnotation { id: "2026-01-02T03:04:05Z".into(), scope };
            assert_eq!(request.to_string().parse(), Ok(request));
        }
    }

    #[test]
    fn an_unclear_request_is_refused() {
        for text in ["", "7", "id=", "task=web", "id=1,id=2", "id=1,task=web,scope=new-pod", "id=1,scope=all"] {
            assert_eq!(text.parse::<RestartAnnotation>(), Err(BadRestartAnnotation), "{text}");
        }
    }
}
