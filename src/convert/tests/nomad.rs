//! Nomad's jobs.

use serde_json::json;

use super::hcl::SHOP;
use super::*;

/// A job with one Docker task. The three parts begin on lines 2, 4 and 7 if each is one line.
fn job(of_job: &str, of_group: &str, of_task: &str) -> Converted {
    let config = if of_task.contains("config") { "" } else { "config { image = \"i\" }" };
    convert(&format!(
        "job \"a\" {{\n{of_job}\ngroup \"g\" {{\n{of_group}\ntask \"t\" {{\ndriver = \"docker\"\n{of_task}\n{config}\n}}\n}}\n}}"
    ))
}

fn template(fields: &str, data: &str) -> String {
    format!("template = {{ {fields}, data = {} }}", json!(data))
}

fn variable<'a>(task: &'a Value, name: &str) -> &'a Value {
    crate::api::entries(&task["env"]).find(|it| it["name"] == name).map_or(&Value::Null, |it| &it["value"])
}

#[test]
fn nomads_defaults_are_written_out() {
    let task = "{name: t, image: i, resources: {requests: {cpu: 100m, memory: 300Mi}, limits: {memory: 300Mi}}}";
    let common =
        format!("pod: {{labels: {{app.kubernetes.io/name: a}}, terminationGracePeriodSeconds: 5}}, tasks: [{task}]");
    let service = format!(
        "{{replicas: 1, template: {{spec: {{progressDeadline: 5m, reschedule: {{delay: 30s, maxDelay: 1h}}, {common}}}}}}}"
    );
    let batch = format!("{{type: Batch, reschedule: {{attempts: 1, delay: 5s, maxDelay: 5s}}, {common}}}");
    for (kind, expected) in [("service", service), ("batch", batch)] {
        let converted = job(&format!("type = \"{kind}\""), "", "");
        assert_eq!((&converted.object(0)["spec"], converted.todo()), (&value(&expected), vec![]));
    }
}

#[test]
fn each_group_becomes_a_workload_with_the_objects_that_it_needs() {
    let converted = convert(SHOP);
    let kinds = Vec::from_iter(converted.objects().iter().map(|object| object["kind"].as_str().unwrap()));
    assert_eq!(kinds, ["AllocationSet", "ConfigMap", "Service", "ConfigMap", "PodDisruptionBudget", "AllocationSet"]);
    assert!(converted.objects().iter().all(|object| object["metadata"]["namespace"] == "retail"));
    let (web, cache) = (&converted.object(0)["spec"], &converted.object(5)["spec"]);
    let update = "{maxUnavailable: 1, canary: 1, maxSurge: 1, minHealthyTime: 20s, autoRevert: true}";
    assert_eq!((&web["replicas"], &web["update"]), (&json!(3), &value(update)));
    let service = "{selector: {app.kubernetes.io/name: shop-web}, ports: [{name: http, port: 8080}]}";
    assert_eq!(
        (&converted.object(2)["metadata"]["name"], &converted.object(2)["spec"]),
        (&json!("shop"), &value(service))
    );

    let pod = &converted.spec()["pod"];
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/arch": "amd64"}));
    let away = "[{weight: 30, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [old]}]}}]";
    assert_eq!(pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"], value(away));
    let apart = &pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0];
    let keys = [&apart["topologyKey"], &pod["topologySpreadConstraints"][0]["topologyKey"]];
    assert_eq!(keys, ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]);

    let spec = &cache["template"]["spec"];
    assert_eq!(spec["reschedule"], value("{attempts: 4, delay: 10s, maxDelay: 10s}"));
    assert_eq!((&spec["disconnect"]["stopAfter"], &spec["tasks"][0]["killTimeout"]), (&json!("30s"), &json!("20s")));
    assert_eq!(cache["volumeClaimTemplates"][0]["metadata"]["name"], spec["tasks"][0]["volumeMounts"][0]["name"]);
}

#[test]
fn a_task_has_its_command_its_variables_its_files_and_its_checks() {
    let converted = convert(SHOP);
    let (render, serve) = (converted.task(0), converted.task(1));
    assert_eq!((&render["name"], &render["command"]), (&json!("render-site"), &json!(["sh", "-c"])));
    assert_eq!(render["args"][0], "echo $$(date) $$$ $(CADENZA_INDEX) > /alloc/data/index.html");
    assert_eq!(serve["args"], json!(["serve", "--config", "local/conf/shop.conf", "--advertise=$(K8S_POD_IP):8080"]));
    assert_eq!(serve["env"][0], value("{name: K8S_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}"));
    let values = ["NOMAD_PORT_metrics", "NOMAD_META_team", "SELF", "MODE"].map(|name| variable(serve, name).clone());
    assert_eq!(Value::from(values.to_vec()), json!(["20000", "till", "$(K8S_POD_IP)", null]));
    assert_eq!(converted.object(1)["data"], json!({"GREETING": "good \"day\"", "MODE": "live"}));
    assert_eq!(serve["envFrom"][0]["configMapRef"]["name"], converted.object(1)["metadata"]["name"]);

    assert_eq!(converted.object(3)["data"], json!({"shop.conf": "listen 8080;\nroot /alloc/data;\n"}));
    let shared = "{name: alloc, mountPath: /alloc}, {name: alloc, mountPath: /alloc/data, subPath: data}";
    assert_eq!(render["volumeMounts"], value(&format!("[{shared}]")));
    assert_eq!(serve["volumeMounts"], value(&format!("[{shared}, {{name: files-serve, mountPath: /local/conf}}]")));
    assert_eq!(serve["onChange"], value("[{path: /local/conf/shop.conf, signal: SIGHUP, splay: 5s}]"));
    let check = "[{name: http, interval: 5s, timeout: 1s, checkRestart: {limit: 3},
        http: {port: 8080, path: /up, headers: [{name: Host, value: shop.example}]}}]";
    assert_eq!((&serve["checks"], &serve["shutdownDelay"]), (&value(check), &json!("3s")));
    assert_eq!(serve["securityContext"], value("{runAsUser: 1000, runAsGroup: 2000, capabilities: {drop: [ALL]}}"));
}

#[test]
fn a_config_maps_name_changes_with_its_content() {
    let name = |data| job("", "", &template("destination = \"local/a\"", data)).object(1)["metadata"]["name"].clone();
    assert!(name("one") == name("one") && name("one") != name("two"));
}

#[test]
fn a_folder_that_may_be_written_to_stays_so_and_binds_see_what_is_in_it() {
    let file = template("destination = \"local/etc/app.conf\", perms = \"600\"", "a");
    let mounts = |config: &str| {
        let converted = job("", "", &format!("{file}\nconfig = {{ image = \"i\", {config} }}"));
        let mount =
            |it: &Value| [&it["name"], &it["mountPath"], &it["subPath"]].map(|it| it.as_str().unwrap_or("")).join(" ");
        assert_eq!(converted.spec().to_string().matches("\"mode\":384").count(), 1);
        (
            Vec::from_iter(crate::api::entries(&converted.task(0)["volumeMounts"]).map(mount)).join("; "),
            converted.task(0)["onChange"][0]["path"].clone(),
        )
    };
    for (config, expected, watched) in [
        ("args = [\"/usr/local/bin/a\"]", "files-t /local/etc ", json!("/local/etc/app.conf")),
        ("args = [\"--pid=local/etc/pid\"]", "local-t /local ; files-t /local/etc/app.conf app.conf", Value::Null),
        ("volumes = [\"local/etc/app.conf:/etc/a\"]", "files-t /etc/a app.conf", Value::Null),
        ("volumes = [\"local/etc:/etc/a:ro\"]", "files-t /etc/a ", json!("/etc/a/app.conf")),
        ("volumes = [\"local:/w\"]", "local-t /w ; files-t /w/etc ", json!("/w/etc/app.conf")),
    ] {
        assert_eq!(mounts(config), (expected.into(), watched), "{config}");
    }
}

#[test]
fn a_secret_never_goes_into_a_config_map_or_a_note() {
    let in_env = "destination = \"local/a\", env = true";
    for (fields, data) in [
        ("destination = \"secrets/a\"", "hunter2"),
        ("destination = \"local/a\"", "db:\n  password: hunter2\n"),
        ("destination = \"local/a\"", "{\"apiToken\": \"hunter2\"}"),
        ("destination = \"local/a\"", "url postgres://shop:hunter2@db/shop"),
        ("destination = \"local/a\"", "-----BEGIN PRIVATE KEY-----\nhunter2"),
        ("destination = \"local/a\"", "login(\"${var.db_pass}\")"),
        (in_env, "A=1\nDB_PASS=hunter2"),
    ] {
        let task = format!("driver = \"docker\"\nconfig {{ image = \"i\" }}\n{}", template(fields, data));
        let converted =
            convert(&format!("variables {{ db_pass = \"hunter2\" }}\njob \"a\" {{\ntask \"t\" {{\n{task}\n}}\n}}"));
        assert_eq!(
            (&converted.object(1)["kind"], converted.yaml().matches("hunter2").count()),
            (&json!("Secret"), 1),
            "{data}"
        );
        assert!(converted.noted(Level::Note).contains(&"6 template".into()), "{data}");
    }
    assert!(job("", "", "env { API_KEY = \"hunter2\" }").noted(Level::Note).contains(&"7 task.env".into()));
}

#[test]
fn a_template_that_needs_consul_or_vault_keeps_what_is_fixed_and_names_the_rest() {
    let data = "A=1\n{{- with secret \"kv/a\" -}}\nB={{ .Data.b }}\nC=inside\n{{- end -}}\nD={{ key \"d\" }}\nE={{ \"{{\" }}{{/* }} */}}\n";
    let converted = job("", "", &template("destination = \"local/a\", env = true", data));
    assert_eq!(
        (&converted.object(1)["data"], converted.todo()),
        (&json!({"A": "1", "E": "{{"}), vec!["7 template".into()])
    );
    assert!(converted.yaml().contains("does not set B, C, D,"), "{}", converted.yaml());

    let data = "{{ range service \"db\" }}{{ .Address }}{{ end }}";
    let converted = job("", "", &template("destination = \"local/a\"", data));
    assert_eq!((&converted.object(1)["data"]["a"], converted.todo()), (&json!(data), vec!["7 template".into()]));
}

#[test]
fn a_periodic_job_becomes_a_schedule_and_a_batch_count_as_many_allocations() {
    for (periodic, expected, todo) in [
        ("cron = \"0 */5 * * * * *\"", "{schedule: '*/5 * * * *', concurrencyPolicy: Allow}", 0),
        (
            "crons = [\"0 3 * * * *\"], prohibit_overlap = true, time_zone = \"Asia/Tokyo\", enabled = false",
            "{schedule: 0 3 * * *, concurrencyPolicy: Skip, timeZone: Asia/Tokyo, suspend: true}",
            0,
        ),
        ("crons = [\"@daily\", \"@hourly\"]", "{schedule: '@daily', concurrencyPolicy: Allow}", 1),
        ("cron = \"0 3 L * *\"", "{schedule: '@yearly', concurrencyPolicy: Allow, suspend: true}", 1),
    ] {
        let converted = job(&format!("type = \"batch\"\nperiodic = {{ {periodic} }}"), "", "");
        let mut spec = converted.object(0)["spec"].clone();
        spec.as_object_mut().unwrap().remove("template");
        assert_eq!((spec, converted.todo().len()), (value(expected), todo), "{periodic}");
    }
    let converted =
        job("type = \"batch\"", "count = 2", "config = { image = \"i\", args = [\"part-${NOMAD_ALLOC_INDEX}\"] }");
    let parts = Value::from_iter(
        converted.objects().iter().map(|it| json!([it["metadata"]["name"], it["spec"]["tasks"][0]["args"][0]])),
    );
    assert_eq!(parts, json!([["a-0", "part-0"], ["a-1", "part-1"]]));
}

#[test]
fn whatever_is_not_carried_over_is_named_with_its_line() {
    for (of_job, of_group, of_task, noted) in [
        ("type = \"system\"", "", "", "2 job.type"),
        ("brand_new { a = 1 }", "", "", "2 job.brand_new"),
        ("constraint = { attribute = attr.cpu.numcores, operator = \">\", value = 2 }", "", "", "2 constraint"),
        ("", "service = { name = \"s\", connect = { native = true } }", "", "4 service.connect"),
        ("", "service = { name = \"s\", tags = [\"traefik.enable=true\"] }", "", "4 service.tags"),
        ("", "restart { attemps = 2 }", "", "4 restart.attemps"),
        ("", "", "vault {}", "7 task.vault"),
        ("", "", "artifact { source = \"a\" }", "7 task.artifact"),
        ("", "", "user = \"www\"", "7 task.user"),
        ("", "", "volume_mount { destination = \"/data\" }", "7 volume_mount"),
        ("", "", "env { A = \"${meta.rack}\" }", "7 task.env"),
        ("", "", "env { A = \"db.service.consul\" }", "5 task"),
        ("", "", "config = { image = \"i\", args = [\"echo $NOMAD_SHORT_ALLOC_ID\"] }", "5 task"),
        ("", "", "kill_signal = \"SIGNOPE\"", "5 spec.template.spec.tasks[0].killSignal"),
        ("", "", "lifecycle { hook = \"prestart\" }", "3 spec.template.spec.tasks"),
    ] {
        assert_eq!(job(of_job, of_group, of_task).todo(), [noted], "{of_job}{of_group}{of_task}");
    }
    assert!(
        refusal("job \"a\" {\n group \"g\" {\n count = \"many\"\n task \"t\" {}\n }\n}")
            .starts_with("file:3: group.count: must be")
    );
}

#[test]
fn a_task_with_no_image_keeps_its_command_and_its_signal() {
    let text = format!(
        "job \"a\" {{\ntask \"t\" {{\ndriver = \"exec\"\nconfig {{ command = \"run.sh\" }}\n{}\n}}\n}}",
        template("destination = \"local/run.sh\"", "echo $NOMAD_TASK_NAME")
    );
    assert_eq!(convert(&text).todo(), ["3 task.driver"]);
    let converted = try_convert(&text, &Options { image: Some("base".into()), ..Options::default() }).unwrap();
    let (task, file) = (converted.task(0), &converted.spec()["pod"]["volumes"][0]["configMap"]["items"][0]);
    let found =
        json!([task["image"], task["command"], task["killSignal"], variable(task, "NOMAD_TASK_NAME"), file["mode"]]);
    assert_eq!((found, converted.todo()), (json!(["base", ["/local/run.sh"], "SIGINT", "t", 0o755]), vec![]));
}

#[test]
fn names_that_differ_in_nomad_do_not_collide_in_silence() {
    let task = |name| format!("task \"{name}\" {{\ndriver = \"docker\"\nconfig {{ image = \"i\" }}\n}}\n");
    let (tasks, one) = (["a_b", "A-B", "cadenza"].map(task).concat(), task("t"));
    let converted = convert(&format!("job \"j\" {{\ngroup \"x_y\" {{\n{tasks}}}\ngroup \"x-y\" {{\n{one}}}\n}}"));
    assert_eq!([0, 1, 2].map(|index| &converted.task(index)["name"]), ["a-b", "a-b-2", "cadenza-2"]);
    assert_eq!(converted.todo(), ["16"]);
}
