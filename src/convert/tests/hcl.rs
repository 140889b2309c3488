//! The evaluation of job files. `tests/jobs/shop.json` has Nomad's own answers for most of the language.

use serde_json::json;

use super::*;

pub const SHOP: &str = include_str!("../../../tests/jobs/shop.nomad.hcl");

/// A job whose variable `X` is this expression, on line 4 if `before` is one line.
fn job(before: &str, expression: &str) -> String {
    format!(
        "{before}\njob \"a\" {{\n task \"t\" {{\n env {{ X = {expression} }}\n driver = \"docker\"\n config {{ image = \"i\" }}\n }}\n}}\n"
    )
}

fn evaluate(before: &str, expression: &str, options: &Options) -> Result<Value, String> {
    try_convert(&job(before, expression), options).map(|converted| converted.task(0)["env"][0]["value"].clone())
}

#[test]
fn a_job_gives_what_nomads_own_evaluation_of_it_gives() {
    let (ours, nomads) = (convert(SHOP), convert(include_str!("../../../tests/jobs/shop.json")));
    assert_eq!(ours.objects(), nomads.objects());
    assert_eq!((ours.todo().len(), nomads.todo().len()), (1, 1));
    assert_eq!(convert(&SHOP.replace('\n', "\r\n")).objects(), ours.objects());
}

#[test]
fn a_flag_overrides_a_file_which_overrides_the_environment_and_each_takes_its_variables_type() {
    let declared = ["a", "b", "c"].map(|name| format!("variable \"{name}\" {{ type = list(number) }}\n")).concat();
    let given = |names: &[&str], text: &str| names.iter().map(|name| (name.to_string(), text.into())).collect();
    for file in ["b = [\"2\"]\nc = [2]\nunused = 1", r#"{"b": ["2"], "c": [2]}"#] {
        let options = Options {
            environment: given(&["a", "b", "c", "unused"], "[1]"),
            variable_files: vec![source(file)],
            variables: given(&["c"], "[3]"),
            image: None,
        };
        assert_eq!(evaluate(&declared, "jsonencode([var.a, var.b, var.c])", &options), Ok(json!("[[1],[2],[3]]")));
    }
    let options = Options { variables: given(&["a"], "${file(\"x\")} [\n"), ..Options::default() };
    assert_eq!(evaluate("variable \"a\" {}", "var.a", &options), Ok(json!("${file(\"x\")} [\n")));
    assert!(evaluate("variables { b = 1 }", "1", &options).unwrap_err().contains("no job has a variable a"));
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    let checked =
        "variable \"a\" {\n default = 1\n validation {\n condition = var.a > 1\n error_message = \"Too low.\"\n }\n}";
    for (before, expression, message) in [
        ("variable \"a\" {}\nvariable \"b\" {}", "1", "file:1: these variables have no value: a, b; pass --var a="),
        (checked, "1", "file:3: a variable fails its validation: Too low."),
        ("", "var.a", "file:4: var.a is not declared"),
        ("locals { a = local.a }", "local.a", "file:1: local.a depends on itself"),
        ("", "1 / 0", "file:4: has a result that is not a number"),
        ("", "\"hunter2\" + 1", "file:4: needs a number, and has other text"),
        ("", "[1][2]", "file:4: [1][2] has an index outside a list of 1"),
        ("", "upper()", "file:4: upper() does not take 0 arguments"),
        ("", "file(\"none\")", "file:4: file() names none, which is not in the job's folder"),
        ("", "[1]", "file:4: env.X: must be a string"),
        ("", "\"${", "file:4: is not valid HCL2"),
        ("locals {\n a = <<EOT \nEOT\n}", "1", "file:2: is not valid HCL2 at column 11: remove the spaces"),
        ("job \"b\" {}", "1", "file:2: has a second job"),
    ] {
        let refusal = refusal(&job(before, expression));
        assert!(refusal.starts_with(message), "{expression}: {refusal}");
    }
}

#[test]
fn a_function_that_is_not_known_is_named_with_its_line() {
    let converted = convert(&job("", "\"run-${uuidv4()}\""));
    assert_eq!(
        (&converted.task(0)["env"][0]["value"], converted.todo()),
        (&json!("run-${uuidv4()}"), vec!["4".into()])
    );
    assert!(converted.yaml().contains("TODO: uuidv4() is not evaluated"));
}

#[test]
fn whatever_would_grow_without_end_is_refused_with_the_limit() {
    let chain = |first: &str, step: &str, count: usize| {
        let steps = (1..=count).map(|n| format!("a{n} = {}\n", step.replace('@', &format!("local.a{}", n - 1))));
        format!("locals {{\na0 = {first}\n{}}}", String::from_iter(steps))
    };
    let big = &*chain("\"0123456789\"", "\"${@}${@}\"", 16);
    let loops = "[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1]]]";
    let copies = format!("\"{}\"", "$${NOMAD_META_a}".repeat(40));
    for (text, limit) in [
        (job(&chain("\"aa\"", "\"${@}${@}\"", 40), "local.a40"), "64 MiB"),
        (job(&chain("[1]", "[@, @]", 30), "length(local.a30)"), "64 MiB"),
        (job(&chain("1", "@", 5000), "local.a5000"), "96 deep"),
        (job("", loops), "64 MiB"),
        (job("", &format!("try({loops}, 1)")), "64 MiB"),
        (job(big, "replace(local.a16, \"0\", local.a16)"), "64 MiB"),
        (job(big, "join(local.a16, range(1000))"), "64 MiB"),
        (job(big, "formatlist(\"%s%s\", range(1000), local.a16)"), "64 MiB"),
        (job("", "indent(99999999999, \"a\\nb\")"), "64 MiB"),
        (job("", "range(1e9)"), "1024 steps"),
        (job("", &format!("{}1{}", "[".repeat(5000), "]".repeat(5000))), "64 nested levels"),
        (job(&chain("\"0123456789\"", "\"${@}${@}\"", 19), "local.a19"), "4 MiB"),
        (job(big, &copies).replace(" task ", " meta { a = local.a16 }\n task "), "16 MiB"),
        (job("", &format!("{{{}}}", String::from_iter((0..50_000).map(|key| format!("k{key}=1,"))))), "16000"),
        (job(&"#".repeat(1 << 20), "1"), "1 MiB"),
        ("job \"a\" {\n dynamic \"group\" {\n for_each = range(300)\n content {}\n }\n}".into(), "256 blocks"),
    ] {
        let refusal = refusal(&text);
        assert!(refusal.contains(limit), "{limit}: {refusal}");
    }
    let map = format!("{{{}}}", String::from_iter((0..17_000).map(|key| format!("k{key}=1,"))));
    let options = Options { variables: [("a".into(), map)].into(), ..Options::default() };
    let refusal = evaluate("variable \"a\" { type = map(number) }", "1", &options).unwrap_err();
    assert!(refusal.contains("variable a has more than 16000"), "{refusal}");
}
