//! Metrics, the dashboard and the alerts, with a real Prometheus.

use crate::harness::*;

#[test]
fn prometheus_scrapes_answers_every_dashboard_query_and_alerts_on_a_held_object() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let held = deployment_with_shared_sidecar(&cluster);
    let operator = cluster.candidate("");
    let values =
        "--set prometheusRule.enabled=true,prometheusRule.for=1s,serviceMonitor.enabled=true,dashboard.enabled=true";
    let rendered =
        cluster.helm(4, &format!("template {} {values} --api-versions monitoring.coreos.com/v1", chart())).ok();
    let rendered: Vec<Value> = serde_saphyr::from_str_multiple(&rendered).unwrap();
    let of_kind = |kind: &str| rendered.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(
        of_kind("ServiceMonitor")["spec"]["endpoints"][0]["port"],
        of_kind("Service")["spec"]["ports"][0]["name"]
    );
    cluster.write_file("rules.json", of_kind("PrometheusRule")["spec"].to_string());
    let scrape = json!({"job_name": "ssa-migrator", "static_configs": [{"targets": [operator.address]}]});
    let config = json!({"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": ["rules.json"], "scrape_configs": [scrape]});
    cluster.write_file("prometheus.yml", config.to_string());
    let address = format!("127.0.0.1:{}", free_port());
    let _prometheus =
        Process::start(cluster.command(tool("prometheus", "prometheus")).args(["--web.listen-address", &address]));
    let has_data = |query: &str| {
        let query = percent_encoding::utf8_percent_encode(query, percent_encoding::NON_ALPHANUMERIC);
        let answer =
            http_get(&address, &format!("/api/v1/query?query={query}")).map(|(_, body)| body).unwrap_or_default();
        serde_json::from_str::<Value>(&answer).is_ok_and(|answer| answer["data"]["result"][0].is_object())
    };

    cluster.declare(&config_maps(json!({}))).until_migrated(3);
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
    let queries: Vec<_> = targets.map(|target| target["expr"].as_str().unwrap().replace("$migration", ".*")).collect();
    assert!(queries.len() > 12);
    queries.iter().for_each(|query| wait_until(query, || has_data(query)));
    assert_eq!(operator.metric("ssa_migrator_objects", &["migration=\"m\"", "state=\"migrated\""]), 3.0);
    assert_eq!(operator.metric("ssa_migrator_held_objects", &["DeletesForeignFields"]), 1.0);
    assert!(operator.metric("ssa_migrator_journal_bytes", &[]) > 0.0 && !operator.get("/metrics").1.contains("c00000"));
    let documented = include_str!("../../docs/operations.md");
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
