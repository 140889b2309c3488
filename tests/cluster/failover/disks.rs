//! A failover with disks that are really attached.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::writer::{Writer, timings};
use crate::examples::{apply_to, read_example};
use crate::harness::*;

const LEDGER_CLAIM: &str = "data-ledger-0";

/// Inserts rows for ever, and notes each one that PostgreSQL acknowledges.
const CLIENT: &str = r#"
until psql -c 'CREATE TABLE IF NOT EXISTS entries (id int)'; do sleep 0.5; done
id=0
while sleep 0.2; do
  id=$((id + 1))
  timeout 3 psql -qc "INSERT INTO entries VALUES ($id)" && echo $id >>"$SHARED/acknowledged"
done"#;

/// The example's PostgreSQL, and a client that writes to it through its Service.
struct Ledger<'a>(&'a Test);

impl<'a> Ledger<'a> {
    fn start(test: &'a Test, driver: &CsiDriver, client_node: &str) -> Self {
        driver.provision(LEDGER_CLAIM);
        let quicker = read_example("single-writer").replace("stopAfter: 30s", "stopAfter: 10s");
        apply_to(test, &quicker.replace("grace: 10s", "grace: 2s"));
        let address = &test.get(Kind("v1", "Service"), "ledger")["spec"]["clusterIP"];
        let login = format!("export PGHOST={address} PGUSER=postgres PGPASSWORD=change-me");
        let client = test.task("main", &format!("{login}\n{CLIENT}"), json!({"image": "postgres:17"}));
        test.apply(&test.pod("client", "", json!({"nodeName": client_node, "containers": [client]})));
        Self(test)
    }

    fn acknowledged(&self) -> Vec<String> {
        let text = fs::read_to_string(self.0.trace.shared("acknowledged")).unwrap_or_default();
        text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(String::from).collect()
    }

    fn wait_writing(&self) {
        let before = self.acknowledged().len();
        eventually("more rows", || (self.acknowledged().len() >= before + 5).then_some(()).ok_or("too few".into()));
    }

    fn assert_nothing_lost(&self) {
        let (acknowledged, pod) = (self.acknowledged(), self.0.pod_of("ledger-0"));
        let query = "PGPASSWORD=change-me psql -h 127.0.0.1 -U postgres -Atc 'SELECT id FROM entries'";
        let stored = self.0.kubectl(&["exec", &pod, "-c", "postgres", "--", "sh", "-c", query]);
        let lost = Vec::from_iter(acknowledged.iter().filter(|id| stored.lines().all(|row| row != *id)));
        assert!(lost.is_empty(), "of {} acknowledged rows, these are lost: {lost:?}", acknowledged.len());
    }
}

fn mounting(claim: &str) -> (Value, Value) {
    let volumes = json!({"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": claim}}]});
    (volumes, json!({"volumeMounts": [{"name": "disk", "mountPath": "/disk"}]}))
}

/// Starts a writer that mounts a new claim of its name.
fn writer_with_disk<'a>(test: &'a Test, driver: &CsiDriver, name: &str) -> Writer<'a> {
    driver.provision(name);
    let (writer, (volumes, mounts)) = (Writer::new(test, name), mounting(name));
    writer.apply(merged(timings(10, 2), json!({"pod": volumes, "tasks": [writer.task(mounts)]})));
    writer
}

/// Whatever else the controller's account tries on a Node is refused.
fn assert_right_is_narrow(test: &Alone, node: &str, (listed, unlisted): (Value, Value)) {
    let controller = test.as_controller();
    let try_patch = |patch: Value| controller.try_dry_patch(NODE, &format!("{node}/status"), &patch);
    let in_use = test.get(NODE, node)["status"]["volumesInUse"].as_array().unwrap().clone();
    let without = |volume: &Value| Vec::from_iter(in_use.iter().filter(|other| *other != volume));
    try_patch(json!({"status": {"volumesInUse": without(&listed)}})).unwrap();
    let more = [in_use.clone(), vec![format!("{}-2", listed.as_str().unwrap()).into()]].concat();
    for patch in [
        json!({"status": {"volumesInUse": without(&unlisted)}}),
        json!({"status": {"volumesInUse": more}}),
        json!({"status": {"volumesAttached": null}}),
        json!({"status": {"allocatable": {"cpu": "1m"}}}),
        json!({"status": {"phase": "Terminated"}}),
        json!({"metadata": {"labels": {"ours": "now"}}}),
    ] {
        let refusal = try_patch(patch.clone()).expect_err(&patch.to_string());
        assert!(refusal.message.contains("the controller may"), "{patch}: {refusal}");
    }
    assert_eq!(controller.try_dry_patch(NODE, node, &json!({"spec": {"unschedulable": true}})).unwrap_err().code, 403);
}

#[test]
fn postgresql_loses_no_row_to_a_cut_or_an_outage_and_no_other_disk_is_released() {
    let test = Alone::start();
    let [node, other] = workers();
    let (listed, unlisted) = (CsiDriver::start(&test, "listed"), CsiDriver::start(&test, "unlisted"));
    let _values = test.set_chart_values(&json!({"volumeRelease": {"drivers": [listed.name]}}));
    let cordon = test.cordon(&other);
    let ledger = Ledger::start(&test, &listed, &other);
    let (shared, foreign) = (writer_with_disk(&test, &listed, "shared"), writer_with_disk(&test, &unlisted, "foreign"));
    let (volumes, mounts) = mounting("shared");
    let reader = json!({"nodeName": node, "containers": [test.task("main", "sleep 999", mounts)]});
    test.apply(&test.pod("reader", "", merged(volumes, reader)));
    test.wait_ready(POD, "reader");
    shared.wait_running();
    foreign.wait_running();
    ledger.wait_writing();
    cordon.heal();
    assert!(listed.is_mounted(LEDGER_CLAIM, &node));
    assert_right_is_narrow(&test, &node, (listed.volume_of(LEDGER_CLAIM), unlisted.volume_of("foreign")));

    let cut = test.cut(&node);
    eventually("the release", || (!listed.is_in_use(LEDGER_CLAIM, &node)).then_some(()).ok_or("in use".into()));
    assert_eq!(test.get(ALLOCATION, "ledger-0")["status"]["history"][0]["fenced"], true, "released before the fence");
    test.wait_ready(ALLOCATION, "ledger-0");
    ledger.wait_writing();
    ledger.assert_nothing_lost();
    assert_eq!(listed.attached_to(LEDGER_CLAIM), other);
    assert!(test.kubectl(&["events", "--for=allocation/ledger-0"]).contains("VolumeReleased"));

    for (writer, driver, why) in [
        (&shared, &listed, "pod reader"),
        (&foreign, &unlisted, "add unlisted.cadenza.test to the chart's volumeRelease"),
    ] {
        let status = writer.wait_status("the wait for its disk", |status| status["reason"] == "WaitingForDisk");
        let message = status["message"].as_str().unwrap();
        assert!(message.contains(&format!("claim {} has been held by node {node}", writer.name)), "{message}");
        assert!(message.contains(why), "{message}");
        assert!(driver.is_in_use(&writer.name, &node));
        assert_eq!(driver.attached_to(&writer.name), node);
    }

    cut.heal();
    test.delete(POD, "reader");
    shared.wait_replaced();
    foreign.wait_replaced();
    for (driver, claim) in [(&listed, LEDGER_CLAIM), (&listed, "shared"), (&unlisted, "foreign")] {
        eventually(&format!("the old node to be rid of {claim}"), || {
            let status = test.get(NODE, &node)["status"].to_string();
            let is_known = status.contains(driver.volume_of(claim).as_str().unwrap());
            (!is_known && !driver.is_mounted(claim, &node)).then_some(()).ok_or(status)
        });
    }

    Writer::new(&test, "ledger-0").wait_named_witnesses();
    let outage = test.cut_api();
    std::thread::sleep(Duration::from_secs(13));
    ledger.wait_writing();
    outage.heal();
    let after =
        test.wait_until(ALLOCATION, "ledger-0", "the outage on record", |it| it["status"]["lastOutage"].is_object());
    assert_eq!((&after["status"]["epoch"], after["status"].get("disks")), (&json!(2), None));
    ledger.assert_nothing_lost();
}
