//! `kubectl alloc convert` as a program: its streams, its exit codes and the files that it reads.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::plugin::{command, run};

const JOBS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jobs");

fn convert(folder: impl AsRef<Path>, line: &str, input: &str) -> (i32, String, String) {
    run(command(&format!("convert {line}")).current_dir(folder), input)
}

#[test]
fn what_it_prints_is_valid_and_converts_to_itself() {
    for (file, code) in [("workloads.yaml", 0), ("shop.nomad.hcl", 1), ("shop.json", 1)] {
        let (found, yaml, notes) = convert(JOBS, &format!("-f {file}"), "");
        assert!(found == code && notes.lines().all(|line| line.starts_with(&format!("{file}:"))), "{notes}");
        assert_eq!(run(&mut command("validate -f -"), &yaml).0, 0, "{yaml}");
        let objects = |text: &str| serde_saphyr::from_multiple::<Value>(text).unwrap();
        assert_eq!(objects(&convert(JOBS, "-f -", &yaml).1), objects(&yaml));
    }
    assert_eq!(convert(JOBS, "-f shop.nomad.hcl --allow-todo", "").0, 0);
}

#[test]
fn as_data_it_gives_the_objects_and_the_notes() {
    let (code, output, _) = convert("/", &format!("-f {JOBS}/shop.nomad.hcl --var version=3 -o json"), "");
    let data: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((code, &data["objects"][0]["spec"]["template"]["spec"]["tasks"][0]["image"]), (1, &json!("shop:3")));
    let todo = data["notes"].as_array().unwrap().iter().find(|note| note["level"] == "todo").unwrap();
    let line = fs::read_to_string(format!("{JOBS}/shop.nomad.hcl"))
        .unwrap()
        .lines()
        .position(|it| it.contains("volume \"data\""));
    assert_eq!(
        (&todo["field"], &todo["line"], &data["errors"]),
        (&json!("volume"), &json!(line.unwrap() + 1), &json!([]))
    );
}

#[test]
fn a_file_that_is_refused_leaves_the_output_empty() {
    let (code, output, errors) = convert(JOBS, "-f workloads.yaml - --allow-todo", "job \"a\" {\n  count = \n}\n");
    assert_eq!((code, &*output), (2, ""));
    assert!(errors.starts_with("<stdin>:2: error: is not valid HCL2"), "{errors}");
}

#[test]
fn a_job_saved_on_windows_reads_like_a_clean_one() {
    let (clean, folder) = (convert(JOBS, "-f shop.nomad.hcl", "").1, tempfile::tempdir().unwrap());
    fs::copy(format!("{JOBS}/shop.conf"), folder.path().join("shop.conf")).unwrap();
    let text =
        format!("\u{feff}{}", fs::read_to_string(format!("{JOBS}/shop.nomad.hcl")).unwrap().replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(folder.path().join("shop.job"), bytes).unwrap();
        assert_eq!(convert(&folder, "-f .", "").1, clean);
    }
}

#[test]
fn a_job_reads_only_files_below_its_folder() {
    let root = tempfile::tempdir().unwrap();
    let (jobs, outside) = (root.path().join("jobs"), root.path().join("outside"));
    fs::create_dir_all(jobs.join("conf")).unwrap();
    fs::write(jobs.join("conf/inside"), "near").unwrap();
    fs::write(&outside, "hunter2").unwrap();
    std::os::unix::fs::symlink(&outside, jobs.join("link")).unwrap();
    nix::unistd::mkfifo(&jobs.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let read = |call: &str, path: &str| {
        let job = format!("job \"a\" {{\ntask \"t\" {{\nenv {{ A = {call}({path:?}) }}\n}}\n}}");
        fs::write(jobs.join("a.nomad"), job).unwrap();
        convert(&root, "-f jobs/a.nomad", "")
    };
    assert!(read("file", "./conf/../conf/inside").1.contains("value: near"));
    for path in ["../outside", "conf/../../outside", "link", outside.to_str().unwrap(), "../missing", "pipe", "conf"] {
        for call in ["file", "filebase64", "fileexists"] {
            let (code, output, errors) = read(call, path);
            assert!(code == 2 && output.is_empty() && errors.starts_with("jobs/a.nomad:3: error:"), "{path}: {errors}");
        }
    }
}
