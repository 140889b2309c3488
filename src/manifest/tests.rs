use serde_json::json;

use super::*;

const SHOP: &str = "\
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: shop
spec:
  tasks:
  - name: web
    image: shop
    command:
    - |
      é 🎵
";
const OTHER: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}, whatever: 1}";

fn only(bytes: impl AsRef<[u8]>) -> Manifest {
    let mut manifests = contents("f", bytes.as_ref()).unwrap().manifests;
    assert_eq!(manifests.len(), 1);
    manifests.remove(0)
}

fn errors(text: &str) -> Vec<String> {
    let diagnostics = contents("f", text.as_bytes())
        .map_or_else(|diagnostic| vec![diagnostic], |found| found.manifests[0].check().unwrap_err());
    diagnostics.iter().map(ToString::to_string).collect()
}

fn status(yaml: &str) -> Value {
    only(format!("{SHOP}status: {yaml}")).object["status"].take()
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_spec() {
    let plain = only(SHOP);
    let json = serde_json::to_string_pretty(&plain.object).unwrap();
    let other_json = r#"{"apiVersion": "v1", "kind": "Secret"}"#;
    let crlf = SHOP.replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(bytes).collect();
    let item = json!({"metadata": plain.object["metadata"], "spec": plain.object["spec"]});
    let variants: [Vec<u8>; 16] = [
        crlf.clone().into(),
        format!("\u{feff}{SHOP}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [utf16(u16::to_le_bytes), b"\n".into()].concat(),
        SHOP.trim_end().into(),
        [b"# caf\xe9\n", SHOP.as_bytes()].concat(),
        format!("# top\n---\n--- # empty\n{OTHER}\n---\n\u{feff}{SHOP}...\n---\n").into(),
        format!("{OTHER}\n---\n{SHOP}").into(),
        json.replace("  ", "\t").into(),
        json.replace('🎵', r"\ud83c\udfb5").replace('/', r"\/").into(),
        format!("{other_json}{json}\n{other_json}").into(),
        format!("{other_json}\n---\n{json}").into(),
        format!("apiVersion: v1\nkind: List\nitems: [{OTHER}, {}]", plain.object).into(),
        json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "AllocationList", "items": [item]}).to_string().into(),
        SHOP.replace("  name: shop", "  name: shop\n  creationTimestamp: null\n  generation: 3\n  labels:")
            .replace("spec:", "status: {phase: Running, later: 1}\nspec:\n  pod: ~")
            .into(),
    ];
    for variant in variants {
        assert_eq!(only(&variant).check(), plain.check(), "{}", String::from_utf8_lossy(&variant));
    }
    assert_eq!(plain.check().unwrap().tasks[0].container.command, Some(vec!["é 🎵\n".into()]));
}

#[test]
fn unquoted_words_mean_what_they_do_to_kubectl() {
    assert_eq!(status("[yes, Off, n, ~, 'yes', tRue]"), json!([true, false, false, null, "yes", "tRue"]));
    assert_eq!(status("[0644, 0o17, 0x1F, -0b11, 1_000, 089, 0]"), json!([420, 15, 31, -3, 1000, 89, 0]));
    assert_eq!(status("[.5, 8080.0, 1e3, 1.2.3, 5s, -inf]"), json!([0.5, 8080, 1000, "1.2.3", "5s", "-inf"]));
    assert_eq!(
        status("[2026-01-02, 1:30, !!str 5, !!int '5', !!binary aGk=]"),
        json!(["2026-01-02", "1:30", "5", 5, "hi"])
    );
    assert_eq!(status("{1: a, on: b}"), json!({"1": "a", "true": "b"}));
}

#[test]
fn what_kubectl_reads_against_the_standard_is_read_too() {
    assert_eq!(status("[é, tar, -, a-b -, {k: -}, -]"), json!(["é", "tar", "-", "a-b -", {"k": "-"}, "-"]));
    assert_eq!(status(r#"["é\\'", "it\'s"]# note"#), json!([r"é\'", "it's"]));
    assert_eq!(only(format!("{SHOP}---\n{}", OTHER.replace(" 1}", " [-]}"))).name(), "shop");
    assert!(errors(&format!(r#"{SHOP}status: "\q""#))[0].starts_with("f:12: is not valid YAML"));
}

#[test]
fn merge_keys_override_what_is_above_them_and_yield_to_what_is_below() {
    let merged = status("[&a {p: 1, q: 1, r: 1}, &b {p: 2, s: 2}, {q: 3, <<: [*a, *b], r: 3}]");
    assert_eq!(merged[2], json!({"p": 1, "q": 1, "r": 3, "s": 2}));
}

#[test]
fn a_repeated_key_takes_its_last_value_with_a_warning() {
    let manifest = only(SHOP.replace("    image: shop", "    image: old\n    image: shop"));
    let checked = manifest.check().unwrap();
    assert_eq!(checked.tasks[0].container.image.as_deref(), Some("shop"));
    assert_eq!(
        manifest.warnings(&checked)[0].to_string(),
        "f:8: image is set again below, so this has no effect; keep one"
    );
}

#[test]
fn each_error_has_its_line_in_yaml_and_in_json() {
    let text = SHOP
        .replace("  name: shop", "  name: shop\n  lables: {}")
        .replace("    image: shop", "    resources:\n      limitz: {}\n    killSignal: SIGNOPE\n    \"\\e[2J\": 1");
    assert_eq!(
        errors(&format!("{OTHER}\n---\n{text}")),
        [
            "f:7: metadata.lables: unknown field; did you mean labels?",
            "f:10: spec.tasks[0].image: is required; name the image that the task runs in",
            "f:12: spec.tasks[0].resources.limitz: unknown field; did you mean limits?",
            "f:13: spec.tasks[0].killSignal: is not a Linux signal; write a name such as SIGTERM, SIGINT or SIGQUIT",
            "f:14: spec.tasks[0][ [2J]: unknown field; remove it, or check its indentation",
        ]
    );
    let json = format!("{{\"apiVersion\": \"v1\",\n\"kind\": \"Secret\"}}\n{:#}", only(text).object);
    let line = 1 + json.lines().position(|line| line.contains("limitz")).unwrap();
    assert!(errors(&json).iter().any(|error| error.starts_with(&format!("f:{line}: spec.tasks[0].resources.limitz"))));
}

#[test]
fn a_file_that_is_no_manifest_is_refused_with_the_line_and_the_cause() {
    for (text, expected) in [
        (SHOP.replace("  name: shop", "  name: 'shop"), "is not valid YAML"),
        (SHOP.replace("shop\nspec", "{{ .Values.name }}\nspec"), "f:4: has a key that is not text"),
        (SHOP.replace("Allocation", "Alloc"), "f:2: kind: is not known; write Allocation"),
        (SHOP.replace("v1alpha1", "v1"), "f:1: apiVersion: is not known; write cadenza.dev/v1alpha1"),
        (format!("{SHOP}---\nspec: {{}}"), "f:13: apiVersion: is missing"),
        (SHOP.replace("  name: shop\n", ""), "f:3: metadata.name: is required"),
        ("{\"kind\": \"List\",\n\"items\": [}".into(), "f:2: is not valid JSON"),
        ("{\"kind\": \"List,\n\"items\": []}".into(), "f:1: is not valid JSON"),
        ("apiVersion:\u{a0}v1\nkind: List".into(), "f:1: has a no-break space"),
        ("just words".into(), "f:1: is not a Kubernetes object"),
        ("a\0p\0i\0".into(), "f:1: has a NUL byte"),
        ("a: &a [*a]".into(), "f:1: has an alias inside its own anchor"),
    ] {
        assert!(errors(&text)[0].contains(expected), "{text}: {:?}", errors(&text));
    }
}

#[test]
fn alias_bombs_and_deep_nests_are_refused_unexpanded() {
    let layers =
        |layer: &dyn Fn(usize) -> String| format!("a0: &a0 {{k: v}}\n{}", (1..200).map(layer).collect::<String>());
    let lists = layers(&|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let merges = layers(&|n| format!("a{n}: &a{n} {{<<: [*a{0}, *a{0}]}}\n", n - 1));
    let long_text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(200));
    for bomb in [lists, merges, long_text] {
        assert!(errors(&bomb)[0].contains("aliases that expand to more than 16 MiB"));
    }
    for nest in [layers(&|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)), "- ".repeat(200)] {
        assert!(errors(&nest)[0].contains("nested more than 128 deep"));
    }
}

#[test]
fn a_file_of_endless_unknown_fields_gets_a_bounded_answer() {
    let fields: String = (0..5000).map(|n| format!("  field{n}: 1\n")).collect();
    assert_eq!(errors(&format!("{SHOP}{fields}")).len(), 100);
}

#[test]
fn a_key_with_dots_or_brackets_has_its_own_line_among_many() {
    let plain: String = (0..5000).map(|n| format!("      label{n}: v\n")).collect();
    let text = format!("{SHOP}  pod:\n    labels:\n{plain}      a.b/c: '-'\n      x[0].y: v\n      label7: '-'\n");
    let places: Vec<_> =
        errors(&text).iter().map(|error| error.split(": ").take(2).collect::<Vec<_>>().join(" ")).collect();
    let expected = ["5014 spec.pod.labels[a.b/c]", "5015 spec.pod.labels[x[0].y]", "5016 spec.pod.labels.label7"];
    assert_eq!(places, expected.map(|place| format!("f:{place}")));
}

#[test]
fn a_folder_gives_its_manifests_in_order_past_broken_files_and_an_endless_file_is_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    assert!(read(&[folder.path()]).errors[0].message.starts_with("has no Allocation"));
    for (file, name) in [("2.yml", "second"), ("1.yaml", "first"), ("3.txt", "ignored")] {
        std::fs::write(folder.path().join(file), SHOP.replace("name: shop", &format!("name: {name}"))).unwrap();
    }
    for broken in ["0.yaml", "4.json"] {
        std::fs::write(folder.path().join(broken), "{").unwrap();
    }
    let Contents { manifests, errors, .. } = read(&[folder.path()]);
    assert_eq!(manifests.iter().map(Manifest::name).collect::<Vec<_>>(), ["first", "second"]);
    assert!(matches!(&errors[..], [first, last] if first.file.ends_with("0.yaml") && last.file.ends_with("4.json")));
    assert!(read(&["/dev/zero"]).errors[0].message.starts_with("is larger than 16 MiB"));
}
