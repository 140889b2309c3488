//! A folder that a test shares with its pods on every node, and the file in it to which `mark WORDS` appends a
//! line. It needs no API server and no network, so it also sees what a cut-off pod does.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::command::setting;
use super::wait::eventually;

pub struct Trace {
    on_host: PathBuf,
    on_nodes: String,
}

impl Trace {
    pub(super) fn create(name: &str) -> Self {
        let on_host = Path::new(&setting("CADENZA_SHARED")).join(name);
        fs::create_dir_all(on_host.join("shared")).unwrap();
        fs::write(on_host.join("trace"), "").unwrap();
        // Tasks run as any user.
        for (entry, mode) in [("", 0o755), ("shared", 0o777), ("trace", 0o666)] {
            fs::set_permissions(on_host.join(entry), Permissions::from_mode(mode)).unwrap();
        }
        Self { on_host, on_nodes: format!("/cadenza-test/{name}") }
    }

    /// Shell code that defines `mark` and `$SHARED`, in a container that has [`Trace::mount`].
    pub fn prelude(&self) -> String {
        r#"export SHARED=/trace/shared; mark() { echo "$*" >>/trace/trace; }"#.into()
    }

    pub fn volume(&self) -> Value {
        json!({"name": "trace", "hostPath": {"path": self.on_nodes, "type": "Directory"}})
    }

    pub fn mount(&self) -> Value {
        json!({"name": "trace", "mountPath": "/trace"})
    }

    /// Where the test finds what tasks know as `$SHARED/name`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.on_host.join("shared").join(name)
    }

    /// Creates `$SHARED/name`, for a task that waits for it.
    pub fn touch(&self, name: &str) {
        fs::write(self.shared(name), "").unwrap();
    }

    pub fn lines(&self) -> Vec<String> {
        let text = fs::read(self.on_host.join("trace")).unwrap_or_default();
        // A line that is still being written does not count.
        String::from_utf8_lossy(&text)
            .split_inclusive('\n')
            .filter_map(|whole| whole.strip_suffix('\n'))
            .map(Into::into)
            .collect()
    }

    pub fn count(&self, line: &str) -> usize {
        self.lines().iter().filter(|written| *written == line).count()
    }

    #[track_caller]
    pub fn wait_for(&self, line: &str) {
        self.wait_for_count(line, 1);
    }

    /// Waits until `line` is there at least `count` times.
    #[track_caller]
    pub fn wait_for_count(&self, line: &str, count: usize) {
        eventually(&format!("{count} of {line:?} in the trace"), || match self.count(line) {
            seen if seen >= count => Ok(()),
            seen => Err(seen.to_string()),
        });
    }

    /// Asserts that every line is there, and that their first occurrences come in this order.
    #[track_caller]
    pub fn assert_order(&self, expected: &[&str]) {
        let lines = self.lines();
        let firsts: Option<Vec<_>> =
            expected.iter().map(|line| lines.iter().position(|written| written == line)).collect();
        assert!(firsts.is_some_and(|places| places.is_sorted()), "expected the order {expected:?} in {lines:?}");
    }

    #[track_caller]
    pub fn assert_counts(&self, expected: &[(&str, usize)]) {
        let seen: Vec<_> = expected.iter().map(|&(line, _)| (line, self.count(line))).collect();
        assert_eq!(seen, expected, "in {:?}", self.lines());
    }
}
