//! The chart and the resource under the tools that install and judge them.

use crate::harness::*;

fn as_lua(value: &Value) -> String {
    let table = |items: Vec<String>| format!("{{{}}}", items.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => table(items.iter().map(as_lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(name, field)| format!("[{name:?}]={}", as_lua(field))).collect())
        }
        scalar => scalar.to_string(),
    }
}

#[test]
fn argo_cds_health_check_follows_a_migration() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &config_map("web", &["keep", "stale"]));
    let migration = cluster.declare(&config_maps(json!({})));
    let health = || {
        let object = as_lua(&cluster.get(&migration.manifest));
        let check = repository().join("config/argocd/health.lua");
        run(cluster.command(tool("lua", "lua")).arg("-"), format!("obj = {object}; io.write(dofile({check:?}).status)"))
            .ok()
    };
    assert_eq!(health(), "Progressing");

    let operator = cluster.operator("");
    migration.until("TargetNeverSeen");
    assert_eq!(health(), "Suspended");
    cluster.apply_as("app", &config_map("web", &["keep"]));
    migration.until_migrated(1);
    assert_eq!(health(), "Healthy");
    migration.edit(json!({"targets": [{"kind": "ConfigMop"}]})).until("KindNotFound");
    assert_eq!(health(), "Degraded");
    drop(operator);
    migration.edit(json!({"mode": "DryRun"}));
    assert_eq!(health(), "Progressing");
}

#[test]
fn rendered_without_hooks_a_migration_follows_its_values() {
    let cluster = Cluster::fresh(&[]);
    let manifest = cluster.stuck_config_map("web");
    let render = |mode: &str, flags: &str| {
        cluster.write_file("values.json", json!({"migrations": {"m": config_maps(json!({"mode": mode}))}}).to_string());
        cluster.helm(4, &format!("template ssa-migrator {} -f values.json {flags}", chart())).ok()
    };
    assert_mentions(render("DryRun", ""), &["helm.sh/hook"]);
    let sync = |mode| {
        let rendered = render(mode, "--set migrationHooks=false");
        assert!(!rendered.contains("helm.sh/hook"));
        // The first try fails, since the migration's CRD is in the same stream.
        eventually(|| {
            let applied =
                run(cluster.command(cluster.kubectl_program()).args(["apply", "--server-side", "-f", "-"]), &rendered);
            if applied.code == 0 { Ok(()) } else { Err(applied.stderr) }
        });
    };

    sync("DryRun");
    let _operator = cluster.operator("");
    cluster.migration("m").until("DryRunComplete");
    sync("Migrate");

    cluster.migration("m").until_migrated(1);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
}

#[test]
fn helm_4_waits_for_a_migration_that_waits_and_helm_3_does_not() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &config_map("web", &["keep", "stale"]));
    cluster.write_file("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "own", "version": "1.0.0"}).to_string());
    cluster.write_file("chart/templates/m.json", cluster.scoped(manifest("m", &config_maps(json!({})))).to_string());
    let _operator = cluster.operator("");
    let upgrade =
        |major, seconds: u32| cluster.helm(major, &format!("upgrade --install own chart --wait --timeout {seconds}s"));

    upgrade(3, 100).ok();
    cluster.migration("m").until("TargetNeverSeen");
    assert_mentions(upgrade(4, 3).exits(1).stderr, &["ManagedFieldsMigration", "InProgress"]);

    cluster.apply_as("app", &config_map("web", &["keep"]));
    upgrade(4, 100).ok();
    assert_eq!(managers(&cluster.get(&config_map("web", &[]))), ["app/Apply"]);
}
