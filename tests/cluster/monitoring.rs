//! Metrics, the dashboard and the alerts, with a real Prometheus.

use crate::harness::*;

#[test]
fn prometheus_scrapes_answers_every_dashboard_query_and_alerts_on_a_held_object() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let held = deployment_with_shared_sidecar(&cluster);
    let operator = cluster.candidate("");
    let rendered = cluster.monitoring_objects();
    let of_kind = |kind: &str| rendered.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(
        of_kind("ServiceMonitor")["spec"]["endpoints"][0]["port"],
        of_kind("Service")["spec"]["ports"][0]["name"]
    );
    let prometheus = cluster.prometheus(&operator.address);
    let has_data = |query: &str| prometheus.has_data(query);

    cluster.declare(&config_maps(json!({}))).until_migrated(3);
    let audit =
        cluster.declare_audit(json!({"targets": [{"kind": "ConfigMap"}, {"group": "apps", "kind": "Deployment"}]}));
    audit.until("Scanned");
    let firing = |alert: &str| has_data(&format!(r#"ALERTS{{alertname="{alert}", alertstate="firing"}}"#));
    wait_until("it is scraped", || has_data("ssa_migrator_audit_summary"));
    assert!(!firing("SsaMigratorNewFindings") && !firing("SsaMigratorAuditStale"));
    cluster.edited_config_map("edited");
    wait_until("a new edit is an alert", || firing("SsaMigratorNewFindings"));
    cluster.patch_as("test", &audit.manifest, json!({"spec": {"targets": [{"kind": "Missing"}]}}));
    wait_until("old figures are an alert", || firing("SsaMigratorAuditStale"));
    let stalled = cluster.declare_as("stalled", &spec(&held, json!({})));

    wait_until("the alert fires", || {
        has_data(
            r#"ALERTS{alertname="SsaMigratorStalled", alertstate="firing", migration="stalled", reason="ObjectsHeld"}"#,
        )
    });
    let dashboard: Value =
        serde_json::from_str(of_kind("ConfigMap")["data"]["ssa-migrator.json"].as_str().unwrap()).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().into_iter().flatten());
    let queries: Vec<_> = targets
        .map(|target| target["expr"].as_str().unwrap().replace("$migration", ".*").replace("$audit", ".*"))
        .collect();
    assert!(queries.len() > 20);
    for query in queries.iter() {
        wait_until(query, || has_data(query));
    }
    assert_eq!(operator.metric("ssa_migrator_objects", &["migration=\"m\"", "state=\"migrated\""]), 3.0);
    assert_eq!(operator.metric("ssa_migrator_held_objects", &["DeletesForeignFields"]), 1.0);
    assert!(operator.metric("ssa_migrator_journal_bytes", &[]) > 0.0 && !operator.get("/metrics").1.contains("c00000"));
    let documented = include_str!("../../docs/reference/metrics-and-alerts.md");
    for name in operator
        .get("/metrics")
        .1
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ssa_migrator_")?.split(' ').next())
    {
        assert!(documented.contains(&format!("`{name}`")), "{name} is not documented");
    }

    stalled.delete();
    wait_until("its series go", || !operator.get("/metrics").1.contains("migration=\"stalled\""));
    drop(operator);
    wait_until("no leader is an alert", || has_data(r#"ALERTS{alertname="SsaMigratorNoLeader", alertstate="firing"}"#));
}
