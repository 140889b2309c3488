//! The shape of the code: modules depend one way, no files import each other in a cycle, pure files stay pure, and
//! test code stays out of the product. Each rule returns its breaches.

mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::sync::LazyLock;

use self::source::{File, Path, Sources};

/// Each module, and all that it may use. It may name only those above it.
const LAYERS: &[(&str, &[&str])] = &[
    ("base", &[]),
    ("protocol", &["base"]),
    ("kstatus", &["base"]),
    ("api", &["base", "protocol", "kstatus"]),
    ("fence", &["base", "protocol"]),
    ("lifecycle", &["base", "protocol", "fence"]),
    ("podspec", &["base", "protocol", "api"]),
    ("manifest", &["base", "protocol", "api"]),
    ("convert", &["base", "protocol", "api", "podspec", "manifest"]),
    ("shim", &["base", "protocol", "fence"]),
    ("supervisor", &["base", "protocol", "api", "fence", "lifecycle"]),
    ("controller", &["base", "protocol", "kstatus", "api", "fence", "podspec"]),
    ("cli", &["base", "protocol", "kstatus", "api", "podspec", "manifest", "convert", "supervisor", "controller"]),
];
/// What `controller/runtime` may not use, since it knows no kind.
const ABOUT_KINDS: &[&str] = &[
    "api::allocation",
    "api::set",
    "api::cron",
    "podspec",
    "controller::allocation",
    "controller::set",
    "controller::cron",
    "controller::witness",
    "controller::gates",
    "controller::images",
];
/// Parts of a path that mean an async runtime or a client.
const RUNTIMES: &[&str] = &["tokio", "futures", "hyper", "reqwest", "kube::runtime", "kube::Client", "kube::Api"];
/// Parts of a path that mean a clock or the operating system.
const OUTSIDE_WORLD: &[&str] = &[
    "now",
    "Instant",
    "SystemTime",
    "nix",
    "env::var",
    "env::var_os",
    "env::vars",
    "env::args",
    "std::fs",
    "std::process",
    "std::thread",
    "TcpStream",
];

/// Every file of the library, but for those of unit tests.
static CRATE: LazyLock<Sources> = LazyLock::new(|| Sources::new(files_under("")));

fn files_under(folder: &str) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(format!("{}/src/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
        let path = entry.unwrap().path();
        let name = format!("{folder}{}", path.file_name().unwrap().display());
        if name == "bin" || path.file_stem().unwrap() == "tests" {
            continue;
        }
        if path.is_dir() {
            files.extend(files_under(&format!("{name}/")));
        } else if name.ends_with(".rs") {
            files.push((name, fs::read_to_string(path).unwrap()));
        }
    }
    files
}

fn is_under(module: &Path, outer: &str) -> bool {
    format!("{}::", module.join("::")).starts_with(&format!("{outer}::"))
}

/// The product's files. `lib.rs` only declares the modules.
fn product(sources: &Sources) -> impl Iterator<Item = (&Path, &File)> {
    sources.0.iter().filter(|(module, _)| !module.is_empty() && !is_under(module, "testing"))
}

/// The modules whose items a file uses or re-exports.
fn named_by(sources: &Sources, module: &Path, file: &File) -> BTreeSet<Path> {
    sources.used_by(module, file.paths.iter().chain(file.imports.iter().map(|(_, path)| path)))
}

/// A breach for each path in `file` that has one of the `banned` parts, and for `async`.
fn banned_in(file: &File, banned: &[&str]) -> Vec<String> {
    let is_banned = |path: &&Path| match &path[..] {
        [word] => word == "async",
        _ => banned.iter().any(|part| format!("::{}::", path.join("::")).contains(&format!("::{part}::"))),
    };
    file.paths.iter().filter(is_banned).map(|path| format!("{} names {}", file.name, path.join("::"))).collect()
}

fn wrong_way(sources: &Sources) -> Vec<String> {
    let mut breaches = Vec::new();
    for (module, file) in product(sources) {
        let layer = LAYERS.iter().find(|(name, _)| *name == module[0]);
        let (own, allowed) = layer.unwrap_or_else(|| panic!("give {} its place in LAYERS", module[0]));
        for used in named_by(sources, module, file) {
            if !allowed.iter().chain([own]).any(|layer| is_under(&used, layer)) {
                breaches.push(format!("{} uses {}", file.name, sources.0[&used].name));
            }
        }
    }
    breaches
}

fn kinds_in_the_runtime(sources: &Sources) -> Vec<String> {
    let mut breaches = Vec::new();
    for (module, file) in product(sources).filter(|(module, _)| is_under(module, "controller::runtime")) {
        let used = named_by(sources, module, file);
        let used = used.iter().filter(|used| ABOUT_KINDS.iter().any(|outer| is_under(used, outer)));
        breaches.extend(used.map(|used| format!("{} uses {}", file.name, sources.0[used].name)));
        let words =
            BTreeSet::from_iter(file.paths.iter().flatten().filter(|word| word.to_lowercase().contains("allocation")));
        breaches.extend(words.iter().map(|word| format!("{} names {word}", file.name)));
    }
    breaches
}

/// The shortest cycle through each file that is in one, unless an earlier cycle has shown that file.
fn cycles(sources: &Sources) -> Vec<String> {
    let uses =
        BTreeMap::from_iter(sources.0.iter().map(|(module, file)| (module, sources.used_by(module, &file.paths))));
    let (mut breaches, mut shown) = (Vec::new(), BTreeSet::new());
    for start in sources.0.keys() {
        let (mut chains, mut reached) = (VecDeque::from([vec![start]]), BTreeSet::new());
        while !shown.contains(start)
            && let Some(chain) = chains.pop_front()
        {
            let used = &uses[chain[chain.len() - 1]];
            if used.contains(start) {
                let names = chain.iter().chain([&start]).map(|module| sources.0[*module].name.as_str());
                breaches.push(Vec::from_iter(names).join(" -> "));
                shown.extend(chain);
            } else {
                chains.extend(
                    used.iter().filter(|next| reached.insert(*next)).map(|next| [&chain[..], &[next]].concat()),
                );
            }
        }
    }
    breaches
}

/// A file is pure if its opening comment says "Pure.", or that of a module around it does.
fn impurities(sources: &Sources) -> Vec<String> {
    let is_pure =
        |module: &Path| (1..=module.len()).any(|end| sources.0.get(&module[..end]).is_some_and(|file| file.says_pure));
    let (mut breaches, mut users) = (Vec::new(), BTreeMap::<&str, Vec<&str>>::new());
    for (module, file) in product(sources).filter(|(module, _)| is_pure(module)) {
        breaches.extend(banned_in(file, &[RUNTIMES, OUTSIDE_WORLD].concat()));
        for impure in sources.used_by(module, &file.paths).iter().filter(|used| !is_pure(used)) {
            users.entry(&sources.0[impure].name).or_default().push(&file.name);
        }
    }
    breaches.extend(
        users.iter().map(|(impure, users)| format!("{impure} is not pure, but is used by {}", users.join(", "))),
    );
    breaches
}

fn test_code(sources: &Sources) -> Vec<String> {
    product(sources).filter(|(_, file)| file.has_test_code).map(|(_, file)| file.name.clone()).collect()
}

#[track_caller]
fn assert_none(breaches: Vec<String>, remedy: &str) {
    assert!(breaches.is_empty(), "{remedy}:\n{}", breaches.join("\n"));
}

#[test]
fn modules_depend_one_way_only() {
    for (index, (module, used)) in LAYERS.iter().enumerate() {
        assert!(used.iter().all(|used| LAYERS[..index].iter().any(|(above, _)| above == used)), "{module} looks down");
    }
    assert_none(wrong_way(&CRATE), "move what these need to a module that they may use");
}

#[test]
fn the_controllers_runtime_knows_no_kind() {
    assert_none(kinds_in_the_runtime(&CRATE), "take these as arguments or through a trait");
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    assert_none(cycles(&CRATE), "move what these share to a file of its own");
}

#[test]
fn pure_files_use_no_client_runtime_clock_or_impure_file() {
    assert!(product(&CRATE).any(|(_, file)| file.name == "shim/machine.rs" && file.says_pure));
    assert_none(impurities(&CRATE), "do these in a caller, or have a file that is pure say so");
}

#[test]
fn the_shim_uses_no_client_or_runtime() {
    let shim = product(&CRATE).filter(|(module, _)| is_under(module, "shim"));
    let banned = [RUNTIMES, &["kube", "k8s_openapi"]].concat();
    assert_none(shim.flat_map(|(_, file)| banned_in(file, &banned)).collect(), "the shim must stay small");
}

#[test]
fn the_product_holds_no_test_code_but_its_unit_tests() {
    assert_none(test_code(&CRATE), "move what these compile only for tests to src/testing");
}

#[test]
fn each_rule_finds_its_breach_and_nothing_else() {
    let files = [
        ("base/mod.rs", "pub mod clock; mod time; pub use self::time::{Moment as Time, *};"),
        ("base/clock.rs", "use super::Time; pub fn read() -> Time { crate::api::check() }"),
        ("base/time.rs", "//! Pure.\npub struct Moment; pub const fn zero() {} // crate::api::check"),
        (
            "api/mod.rs",
            "//! Pure.\nmod allocation; mod shared; pub use allocation::*; pub fn check() { shared::help() }",
        ),
        ("api/shared.rs", "use std::{fs, io}; pub fn help() { ('\"', \"tokio::spawn \\\" {\", crate::base::zero()) }"),
        ("api/allocation/mod.rs", "mod status; pub use status::Status; #[cfg(test)] mod tests { use tokio::time; }"),
        (
            "api/allocation/status.rs",
            "use crate::{base::{self, Time}}; pub struct Status; fn at() { base::clock::read() }",
        ),
        ("controller/runtime/mod.rs", "mod queue; pub struct Key; fn run() { queue::inner::pop() }"),
        ("controller/runtime/queue/mod.rs", "pub mod inner; use crate::api::Status; #[cfg(test)] fn fake() {}"),
        ("controller/runtime/queue/inner.rs", "use super::super::Key; pub fn pop() {}"),
    ];
    let sources = Sources::new(files.map(|(name, text)| (name.into(), text.into())));
    assert_eq!(wrong_way(&sources), ["base/clock.rs uses api/mod.rs"]);
    assert_eq!(kinds_in_the_runtime(&sources), ["controller/runtime/queue/mod.rs uses api/allocation/status.rs"]);
    assert_eq!(
        cycles(&sources),
        ["controller/runtime/mod.rs -> controller/runtime/queue/inner.rs -> controller/runtime/mod.rs"]
    );
    assert_eq!(
        impurities(&sources),
        ["api/shared.rs names std::fs", "base/clock.rs is not pure, but is used by api/allocation/status.rs"]
    );
    assert_eq!(test_code(&sources), ["controller/runtime/queue/mod.rs"]);
}
