//! Other programs, and the settings that `hack/cluster exec` hands down. Without those settings every test
//! fails, so none can stray into a cluster of the user's own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(super) fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("there is no test cluster. Run `make test`, or `hack/cluster exec cargo test --test cluster`")
    })
}

pub fn cluster_file(name: &str) -> PathBuf {
    Path::new(&setting("CADENZA_CLUSTER_DIR")).join(name)
}

/// The static busybox that the cluster was made with. The host may have none, or one that needs a libc.
pub fn static_busybox() -> PathBuf {
    cluster_file("shared/bin/busybox")
}

/// The address at which pods reach a server that a test starts.
pub fn host_address() -> String {
    setting("CADENZA_HOST")
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Runs a program in the checkout, against the test cluster. Gives its output, or all that it printed if it failed.
pub fn try_run(program: &str, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(if program.contains('/') { checkout().join(program) } else { program.into() })
        .args(arguments)
        .current_dir(checkout())
        .env("KUBECONFIG", cluster_file("kubeconfig"))
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot start {program}: {error}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(stdout) } else { Err(stdout + &String::from_utf8_lossy(&output.stderr)) }
}

#[track_caller]
pub fn run(program: &str, arguments: &[&str]) -> String {
    match try_run(program, arguments) {
        Ok(output) => output,
        Err(output) => panic!("{program} {arguments:?} failed: {output}"),
    }
}

/// The objects that `kubectl alloc convert` makes of a file, with nothing left to do.
#[track_caller]
pub fn converted(text: &str) -> Vec<serde_json::Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    serde_saphyr::from_multiple(&run("kubectl", &["alloc", "convert", "-f", file.path().to_str().unwrap()])).unwrap()
}

/// Runs a verb of `hack/cluster`.
#[track_caller]
pub fn cluster(arguments: &[&str]) -> String {
    run("hack/cluster", arguments)
}

pub fn workers() -> [String; 2] {
    let names: Vec<_> = cluster(&["nodes"]).lines().map(String::from).collect();
    names.try_into().expect("the cluster has two workers")
}

/// Puts an image made of `folder` on every node. `config` is its runtime configuration, such as `{"Cmd": ["/app"]}`.
pub fn load_image(name: &str, folder: &Path, config: &serde_json::Value) {
    let work = tempfile::tempdir().unwrap();
    let archive = work.path().join("image.tar");
    let archive = archive.to_str().unwrap();
    run("hack/image-tar", &[folder.to_str().unwrap(), name, archive, &config.to_string()]);
    cluster(&["load", archive]);
}
