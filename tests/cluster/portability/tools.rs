//! `make test` gets its tools without installing a system package, which only root could do.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::harness::{run, try_run};

/// Serves the archives that `hack/tools` has fetched before, since a test has no network, and installs nothing.
const APT_GET: &str = r#"#!/bin/sh
for package; do :; done
case " $* " in
  *" update "*) ;;
  *" download "*) cp "$ARCHIVES"/*/"$package"_*.deb . ;;
  *) echo "are you root?" >&2; exit 100 ;;
esac
"#;

#[test]
fn the_linters_of_lua_come_without_root() {
    let tools = std::env::var("CADENZA_TOOLS").unwrap();
    let work = tempfile::tempdir().unwrap();
    let (path, fresh) = (work.path().join("path"), work.path().join("tools"));
    fs::create_dir(&path).unwrap();
    fs::write(path.join("apt-get"), APT_GET).unwrap();
    fs::set_permissions(path.join("apt-get"), fs::Permissions::from_mode(0o755)).unwrap();
    // Every program that this machine has, but for Lua's and for conda's installers.
    let programs = [&Path::new(&tools).join("bin"), Path::new("/usr/bin")].map(|folder| fs::read_dir(folder).unwrap());
    for program in programs.into_iter().flatten().map(Result::unwrap) {
        let (name, link) = (program.file_name(), path.join(program.file_name()));
        if !["luacheck", "lua5.1", "micromamba", "mamba", "conda"].iter().any(|tool| name == *tool) && !link.exists() {
            let _ = symlink(program.path(), link);
        }
    }
    let settings = [
        format!("PATH={}", path.display()),
        format!("CADENZA_TOOLS={}", fresh.display()),
        format!("ARCHIVES={tools}/debian"),
    ];
    let with_settings = |command: &[&str]| {
        try_run("env", &[&settings.each_ref().map(String::as_str)[..], &["hack/with-tools"], command].concat())
    };
    with_settings(&["hack/tools", "test"]).unwrap();

    let script = work.path().join("careless.lua");
    fs::write(&script, "return undefined_name\n").unwrap();
    let complaint = with_settings(&["luacheck", script.to_str().unwrap()]).unwrap_err();
    assert!(complaint.contains("accessing undefined variable"), "{complaint}");
    assert_eq!(run(fresh.join("bin/lua5.1").to_str().unwrap(), &["-e", "io.write(_VERSION)"]), "Lua 5.1");
}
