//! A standing audit of many objects, scan after scan.

use crate::{harness::*, measure::*};

const OBJECTS: usize = 100_000;
const MANAGERS: usize = 10_000;
const SCANS: usize = 20;

pub fn scans() {
    let cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    in_parallel(OBJECTS, |number| {
        let name = format!("o{number}");
        cluster.create_as(&format!("m{}", number % MANAGERS), &config_map(&name, &["keep", "stale"]));
        if number < 2 * MANAGERS {
            cluster.apply_as("app", &config_map(&name, &["keep"]));
        }
    });
    let operator = leader(&cluster, "");
    let audit = cluster.declare_audit(json!({"targets": [{"kind": "ConfigMap"}]}));
    let lists = || server_count(&cluster, "apiserver_request_total", |line| line.contains("\"configmaps\""));
    let mut status = audit.until("Scanned");
    assert_eq!(status["summary"]["withFindings"], 2 * MANAGERS);
    for scan in 2..=SCANS {
        let before = lists();
        status = audit.until_after(&status);
        let series = operator.get("/metrics").1.lines().filter(|line| line.starts_with("ssa_migrator_audit_")).count();
        let time = operator.metric("ssa_migrator_audit_scan_duration_seconds", &[]);
        let (requests, peak) = (lists() - before, peak_mebibytes(&operator));
        println!(
            "scan {scan}: {time:.1} s, {requests} requests for ConfigMaps, {series} series, {peak:.1} MiB at the peak so far"
        );
    }
}
