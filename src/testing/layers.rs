//! Modules depend one way only, and the pure ones use no client, runtime or clock. Tests are exempt.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Each module, and all that it may use. It may name only those above it.
const LAYERS: &[(&str, &[&str])] = &[
    ("wire", &[]),
    ("net", &[]),
    ("clock", &["wire"]),
    ("api", &["wire"]),
    ("fence", &["wire"]),
    ("lifecycle", &["wire", "fence"]),
    ("readiness", &["wire", "api"]),
    ("plan", &["wire", "api"]),
    ("manifest", &["wire", "api"]),
    ("probe", &["wire", "net"]),
    ("shim", &["wire", "clock", "fence"]),
    ("supervisor", &["wire", "clock", "lifecycle", "probe"]),
    ("uplink", &["wire", "clock", "api", "supervisor"]),
    ("controller", &["wire", "net", "clock", "api", "fence", "readiness", "plan"]),
    ("local", &["wire", "clock", "api", "plan", "manifest", "supervisor"]),
    ("cli", &["wire", "net", "clock", "api", "plan", "manifest"]),
    ("app", &["wire", "net", "api", "uplink", "controller", "local", "cli"]),
];
/// Besides every file whose opening comment says "Pure."
const PURE: &[&str] =
    &["wire", "api", "fence", "lifecycle", "readiness", "plan", "controller/decide", "controller/view"];
const RUNTIMES: &[&str] = &["tokio", "futures", "hyper", "async fn", "Client", "Api<", "Api::", "kube::runtime"];
const OUTSIDE_WORLD: &[&str] = &[
    "clock::",
    "::now()",
    "Instant",
    "SystemTime",
    "nix::",
    "std::fs",
    "std::process",
    "std::thread",
    "env::var",
    "TcpStream",
];

fn source_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The product's code at or under `path`, by file, with no comments or tests.
fn code(path: &Path) -> Vec<(PathBuf, String)> {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let opens_tests = |line: &str| line.starts_with("mod ") && line.ends_with("tests {");
    let lines = text.lines().take_while(|line| !opens_tests(line)).filter(|line| !line.trim().starts_with("//"));
    vec![(path.to_owned(), lines.collect::<Vec<_>>().join("\n"))]
}

/// The first word of each path that starts at the crate's root.
fn modules_named(code: &str) -> BTreeSet<&str> {
    fn word(text: &str) -> &str {
        text.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or_default()
    }
    let mut named = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        named.insert(word(rest));
        let mut depth = 0;
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => drop(named.insert(word(&rest[at + 1..]))),
                _ => {}
            }
        }
    }
    named.remove("");
    named
}

fn assert_free_of(place: impl AsRef<Path>, banned: &[&str]) {
    for (file, code) in code(&source_root().join(place)) {
        let found: Vec<_> = banned.iter().filter(|word| code.contains(**word)).collect();
        assert!(found.is_empty(), "{} uses {found:?}; do that in its caller", file.display());
    }
}

#[test]
fn modules_depend_one_way_only() {
    for (index, (module, used)) in LAYERS.iter().enumerate() {
        assert!(used.iter().all(|used| LAYERS[..index].iter().any(|(above, _)| above == used)), "{module} looks down");
    }
    for path in fs::read_dir(source_root()).unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "bin", "tests", "simulation", "fuzzing"].contains(&module) {
            continue;
        }
        let layer = LAYERS.iter().find(|(name, _)| *name == module);
        let (_, allowed) = layer.unwrap_or_else(|| panic!("give {module} its place in LAYERS"));
        for (file, code) in code(&path) {
            for used in modules_named(&code) {
                assert!(used == module || allowed.contains(&used), "{} may not use {used}", file.display());
            }
        }
    }
}

#[test]
fn pure_modules_use_no_client_runtime_or_clock() {
    let says_so = |file: &PathBuf| {
        let text = fs::read_to_string(file).unwrap();
        text.lines().take_while(|line| line.starts_with("//!")).any(|line| line.contains("Pure."))
    };
    let claimed: Vec<_> = code(&source_root()).into_iter().map(|(file, _)| file).filter(says_so).collect();
    assert!(claimed.contains(&source_root().join("shim/machine.rs")), "{claimed:?}");
    for place in PURE.iter().map(PathBuf::from).chain(claimed) {
        assert_free_of(place, &[RUNTIMES, OUTSIDE_WORLD].concat());
    }
}

#[test]
fn the_shim_uses_no_client_or_runtime() {
    assert_free_of("shim", &[RUNTIMES, &["kube::", "k8s_openapi"]].concat());
}

#[test]
fn grouped_imports_are_seen_too() {
    let code =
        "use crate::{api::{self, Checked}, plan};\nuse crate::protocol::{Now, Plan};\ncrate::base::clock::now(a, b)";
    assert_eq!(Vec::from_iter(modules_named(code)), ["api", "clock", "plan", "wire"]);
}
