//! `spec.editsBefore`: a migration takes the edits that were approved, and no later one.

use jiff::Timestamp;

use crate::harness::*;

fn of_scale(extra: Value) -> Value {
    let legacy = json!([{"name": "kubectl", "subresources": ["scale"], "action": "Drop"}]);
    spec(&deployment("any"), with(json!({"legacyManagers": legacy, "targetManager": "helm"}), extra))
}

/// Times have whole seconds, so what is to count as later must wait for the next.
fn wait_until_after(time: &Value) {
    let time: Timestamp = time.as_str().unwrap().parse().unwrap();
    wait_until("that second is over", || Timestamp::now().as_second() > time.as_second());
}

fn line_to_paste(message: &Value) -> Value {
    serde_saphyr::from_str(message.as_str().unwrap().split('`').nth(1).unwrap()).unwrap()
}

impl Cluster {
    fn scale(&self, name: &str, replicas: u32) {
        self.kubectl(&format!("scale deployment/{name} --replicas {replicas}"), "").ok();
    }

    fn upgrade(&self, name: &str) -> Output {
        self.write_chart(name, &[&with_replicas(deployment(name), 2)]);
        self.helm(4, &format!("upgrade --install {name} ./{name}"))
    }
}

#[test]
fn a_later_scale_is_held_until_its_line_is_pasted_also_across_restarts() {
    for mode in ["Migrate", "DryRun"] {
        let cluster = Cluster::shared();
        cluster.upgrade("a").ok();
        cluster.upgrade("b").ok();
        cluster.scale("a", 5);
        let operator = cluster.operator("");
        let migration = cluster.declare(&of_scale(json!({"mode": mode})));
        migration.until_status(|status| status["ready"]["status"] == "True");
        drop(operator);
        cluster.scale("b", 20);

        let _operator = cluster.operator("");
        migration.edit(json!({"mode": "Migrate"}));

        let held = migration.until_counts(json!({"migrated": 1, "held": 1}))["problems"][0].take();
        assert_eq!([&held["name"], &held["reason"]], ["b", "NewEdit"]);
        let uid = cluster.get(&migration.manifest)["metadata"]["uid"].take();
        let events = format!(
            "get events -n default -o json --field-selector reason=NewEdit,type=Warning,involvedObject.uid={}",
            uid.as_str().unwrap()
        );
        wait_until("it is announced", || cluster.kubectl(&events, "").ok().contains("editsBefore: "));
        assert_eq!(cluster.cli("plan m -o json").exits(3).json()["objects"][0]["reason"], "NewEdit");
        assert_mentions(cluster.upgrade("b").exits(1).stderr, &["conflict"]);
        assert_eq!(cluster.get(&deployment("b"))["spec"]["replicas"], 20);

        migration.edit(line_to_paste(&held["message"])).until_migrated(2);
        cluster.upgrade("b").ok();
        assert_eq!(cluster.get(&deployment("b"))["spec"]["replicas"], 2);

        wait_until_after(&line_to_paste(&held["message"])["editsBefore"]);
        cluster.scale("b", 30);
        assert_eq!(migration.until("ObjectsHeld")["problems"][0]["name"], "b");
    }
}

#[test]
fn an_edit_after_the_migrations_creation_is_held_and_so_is_a_scale_of_a_new_object() {
    let cluster = Cluster::shared();
    let web = cluster.apply_as("helm", &deployment("web"));
    let _operator = cluster.operator("");
    let legacy = json!([{"name": "kubectl-*"}, {"name": "kubectl", "subresources": ["scale"], "action": "Drop"}]);
    let migration = cluster.declare(&of_scale(json!({"legacyManagers": legacy})));
    wait_until_after(&cluster.get(&migration.manifest)["metadata"]["creationTimestamp"]);

    cluster.kubectl("set env deployment/web HOT=fix", "").ok();
    cluster.apply_as("helm", &with_replicas(deployment("new"), 2));
    cluster.scale("new", 20);

    let status = migration.until_counts(json!({"held": 2, "migrated": 0}));
    assert_eq!([&status["problems"][0]["reason"], &status["problems"][1]["reason"]], ["NewEdit"; 2]);
    assert_eq!(pod(&cluster.apply_as("helm", &deployment(name(&web))))["containers"][0]["env"][0]["name"], "HOT");
    migration.edit(json!({"accept": ["NewEdit"]})).until_migrated(2);
}

#[test]
fn a_suggestion_approves_what_its_audit_saw_and_a_file_with_no_limit_takes_all() {
    let cluster = Cluster::shared();
    let web = cluster.edited_release(&cluster.namespace, "web");
    let suggested = cluster.cli(&format!("audit --helm-release web -n {} --suggest", cluster.namespace)).ok();
    let spec = serde_saphyr::from_str::<Value>(&suggested).unwrap()["spec"].take();
    let edit = entries(&web).as_array().unwrap().iter().find(|entry| entry["manager"] == "kubectl-edit").unwrap();
    assert_eq!(spec["editsBefore"], edit["time"]);
    wait_until_after(&edit["time"]);

    cluster.patch_as("kubectl-edit", &web, json!({"data": {"a": "newer"}}));

    assert_mentions(cluster.cli_with("migrate --mode Migrate", &spec).exits(3).stdout, &["NewEdit"]);
    let unlimited = with(spec, json!({"editsBefore": null}));
    assert_mentions(cluster.cli_with("migrate --mode Migrate", &unlimited).ok(), &["1 migrated"]);
}

#[test]
fn a_second_run_of_a_suggestion_holds_a_scale_that_the_first_did_not_see() {
    let cluster = Cluster::shared();
    for name in ["a", "b"] {
        cluster.apply_as("app", &with_replicas(deployment(name), 2));
    }
    cluster.scale("a", 5);
    cluster.write_file("m.yaml", cluster.cli(&format!("audit deployments -n {} --suggest", cluster.namespace)).ok());
    assert_mentions(cluster.cli("migrate -f m.yaml --mode Migrate").ok(), &["1 migrated"]);

    cluster.apply_as("app", &with_replicas(deployment("a"), 2));
    cluster.scale("a", 10);
    cluster.scale("b", 20);

    assert_mentions(
        cluster.cli("migrate -f m.yaml --mode Migrate").exits(3).stdout,
        &["NewEdit", "0 migrated", "2 held"],
    );
}

#[test]
fn a_second_scale_before_the_upgrade_is_held_with_a_manifest_and_saved_with_none() {
    for has_manifest in [true, false] {
        let cluster = Cluster::shared();
        cluster.upgrade("a").ok();
        cluster.scale("a", 5);
        let release = json!([{"helmRelease": {"namespace": cluster.namespace, "name": "a"}}]);
        let _operator = cluster.operator("");
        let migration = cluster.declare(&of_scale(json!({"manifests": has_manifest.then_some(release)})));
        migration.until_migrated(1);

        cluster.scale("a", 4321);

        if has_manifest {
            assert_eq!(migration.until("ObjectsHeld")["problems"][0]["reason"], "NewEdit");
            cluster.upgrade("a").exits(1);
        } else {
            wait_until("it is saved", || cluster.backed_up().contains(r#""replicas":4321"#));
            cluster.upgrade("a").ok();
            cluster.cli("restore m --overwritten --path .spec.replicas").ok();
        }
        assert_eq!(cluster.get(&deployment("a"))["spec"]["replicas"], 4321);
    }
}
