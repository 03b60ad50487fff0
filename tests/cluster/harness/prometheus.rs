//! A real Prometheus with the chart's alerts.

use super::*;

pub struct Prometheus {
    address: String,
    _process: Process,
}

impl Cluster {
    /// The chart's monitoring objects, with alerts that fire after a second.
    pub fn monitoring_objects(&self) -> Vec<Value> {
        let values = "--set prometheusRule.enabled=true,prometheusRule.for=1s,serviceMonitor.enabled=true,dashboard.enabled=true";
        let rendered =
            self.helm(4, &format!("template {} {values} --api-versions monitoring.coreos.com/v1", chart())).ok();
        serde_saphyr::from_str_multiple(&rendered).unwrap()
    }

    pub fn prometheus(&self, scraped: &str) -> Prometheus {
        let rules = self.monitoring_objects().into_iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
        self.write_file("rules.json", rules["spec"].to_string());
        let scrape = json!({"job_name": "ssa-migrator", "static_configs": [{"targets": [scraped]}]});
        let config = json!({"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": ["rules.json"], "scrape_configs": [scrape]});
        self.write_file("prometheus.yml", config.to_string());
        let address = format!("127.0.0.1:{}", free_port());
        let _process =
            Process::start(self.command(tool("prometheus", "prometheus")).args(["--web.listen-address", &address]));
        Prometheus { address, _process }
    }
}

impl Prometheus {
    pub fn has_data(&self, query: &str) -> bool {
        let query = percent_encoding::utf8_percent_encode(query, percent_encoding::NON_ALPHANUMERIC);
        let answer =
            http_get(&self.address, &format!("/api/v1/query?query={query}")).map(|(_, body)| body).unwrap_or_default();
        serde_json::from_str::<Value>(&answer).is_ok_and(|answer| answer["data"]["result"][0].is_object())
    }
}
