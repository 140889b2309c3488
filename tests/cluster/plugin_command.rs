//! Runs `kubectl alloc` in a test's namespace.

use std::fs;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::harness::*;

pub fn command(test: &Test, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-alloc"));
    command.args(line.split(' ')).args(["-n", &test.namespace]).stdin(Stdio::null());
    command.env("KUBECONFIG", cluster_file("kubeconfig")).env_remove("CLICOLOR_FORCE");
    command
}

/// A command whose two streams go to one file. It is killed if the test ends first.
pub struct Running(Child, NamedTempFile);

impl Running {
    pub fn start(test: &Test, line: &str) -> Self {
        let file = NamedTempFile::new().unwrap();
        let stream = || file.as_file().try_clone().unwrap();
        Self(command(test, line).stdout(stream()).stderr(stream()).spawn().unwrap(), file)
    }

    pub fn printed(&self) -> String {
        fs::read_to_string(&self.1).unwrap()
    }

    #[track_caller]
    pub fn prints(&self, text: &str) {
        eventually(text, || Some(()).filter(|()| self.printed().contains(text)).ok_or_else(|| self.printed()));
    }

    /// Waits for the end, and gives its code and all that was printed.
    #[track_caller]
    pub fn ends(mut self) -> (Option<i32>, String) {
        let status = eventually("the plugin to end", || self.0.try_wait().unwrap().ok_or_else(|| self.printed()));
        (status.code(), self.printed())
    }

    /// The same, for an end with this code.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        let (exit, printed) = self.ends();
        assert_eq!(exit, Some(code), "{printed}");
        printed
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Runs a command to its end, and checks its code and that it printed all of `texts`.
#[track_caller]
pub fn says(test: &Test, line: &str, code: i32, texts: &[&str]) -> String {
    let printed = Running::start(test, line).exits(code);
    assert!(texts.iter().all(|text| printed.contains(text)), "{line}: no {texts:?} in\n{printed}");
    printed
}

#[track_caller]
pub fn data(test: &Test, line: &str) -> Value {
    serde_json::from_str(&says(test, &format!("{line} -o json"), 0, &[])).unwrap()
}
