//! Doing just what a suggestion, a sample or a plan says costs no value unannounced.

use crate::harness::*;

const CLIENT_SIDE: &str = "kubectl-client-side-apply";

fn suggestions(cluster: &Cluster, kinds: &str) -> String {
    cluster.cli(&format!("audit {kinds} -n {} --suggest", cluster.namespace)).ok()
}

fn annotation(like: &Value) -> Value {
    let api_version = like["apiVersion"].as_str().unwrap();
    let kind = like["kind"].as_str().unwrap();
    object(api_version, kind, name(like), json!({"metadata": {"annotations": {"note": "x"}}}))
}

fn sample(cluster: &Cluster, file: &str) {
    let sample = std::fs::read_to_string(repository().join("config/samples").join(file)).unwrap();
    cluster.write_file("m.yaml", sample.replace("mode: DryRun", &format!("namespaces: [{}]", cluster.namespace)));
}

#[test]
fn an_applier_that_only_adds_a_part_is_offered_nothing() {
    let cluster = Cluster::shared();
    let settings = config_map("settings", &["a", "b"]);
    let web = service("web", 80);
    cluster.kubectl("apply -f -", &settings).ok();
    cluster.kubectl("apply -f -", &web).ok();
    let port = object("v1", "Service", "web", json!({"spec": {"ports": [{"name": "extra", "port": 81}]}}));
    cluster.apply_as("annotator", &annotation(&settings));
    cluster.apply_as("add-on", &port);

    assert_eq!(suggestions(&cluster, "cm,svc"), "");
    let shown = cluster.cli(&format!("audit cm,svc -n {} --exit-code -v", cluster.namespace)).ok();
    assert_mentions(shown, &["shares no field with annotator", "shares no field with add-on"]);

    let by_hand =
        |like, target| spec(like, json!({"legacyManagers": [{"name": CLIENT_SIDE}], "targetManager": target}));
    let told = cluster.assert_held(&settings, &by_hand(&settings, "annotator"), "DeletesMostFields");
    assert_mentions(told, &[".data.a", ".data.b"]);
    let plan = cluster.cli_with("plan", &by_hand(&web, "add-on")).ok();
    assert_mentions(plan, &["more would go than the target applies", ".spec.selector", ".spec.ports[port=80"]);
    assert_eq!(keys(&cluster.apply_as("annotator", &annotation(&settings))), ["a", "b"]);
}

#[test]
fn an_annotator_that_shares_a_field_gets_only_that_field() {
    let cluster = Cluster::shared();
    let settings = config_map("settings", &["a", "b"]);
    cluster.create_as("old", &with(settings.clone(), annotation(&settings)));
    cluster.apply_as("annotator", &annotation(&settings));

    cluster.write_file("m.yaml", suggestions(&cluster, "cm").replace("DryRun", "Migrate"));
    assert_mentions(cluster.cli("migrate -f m.yaml").ok(), &["1 migrated"]);

    assert_eq!(keys(&cluster.apply_as("annotator", &annotation(&settings))), ["a", "b"]);
}

fn scaled_and_finalized() -> Value {
    with(with_replicas(deployment("web"), 5), json!({"metadata": {"finalizers": ["example.io/x"]}}))
}

#[test]
fn after_the_kubectl_sample_kubectl_leaves_what_was_kept() {
    let cluster = Cluster::shared();
    cluster.kubectl("apply -f -", scaled_and_finalized()).ok();
    sample(&cluster, "kubectl.yaml");
    let waiting = cluster.cli("plan -f m.yaml").ok();
    assert_mentions(waiting, &["Let it apply", "takes each entry that owns the last-applied annotation by itself"]);
    cluster.apply_as("kubectl", &deployment("web"));

    assert_mentions(cluster.cli("plan -f m.yaml").ok(), &["It keeps .metadata.finalizers", "a revert won't protect"]);
    cluster.cli("migrate -f m.yaml").ok();

    cluster.kubectl("apply --server-side -f -", deployment("web")).ok();
    let web = cluster.get(&deployment("web"));
    assert_eq!((&web["spec"]["replicas"], &web["metadata"]["finalizers"]), (&json!(5), &json!(["example.io/x"])));
}

#[test]
fn that_the_target_migrates_by_itself_is_said_once_for_all_objects() {
    let cluster = Cluster::shared();
    for name in ["a", "b"] {
        cluster.create_as("helm", &config_map(name, &["keep", name]));
        cluster.apply_as("helm", &config_map(name, &["keep"]));
    }
    let to_apply = json!({"legacyManagers": [{"name": "helm"}], "targetManager": "helm"});

    let plan = cluster.cli_with("plan", &spec(&config_map("any", &[]), to_apply)).ok();

    assert_mentions(&plan, &["- .data.a", "- .data.b", "Warning for 2 objects: Helm 4 takes the old entry"]);
    assert_eq!(plan.matches("Helm 4 takes").count(), 1, "{plan}");
}

#[test]
fn keeping_the_annotation_by_which_kubectl_migrates_is_warned_of() {
    let cluster = Cluster::shared();
    cluster.kubectl("apply -f -", scaled_and_finalized()).ok();
    cluster.apply_as("app", &deployment("web"));
    let keep = json!([".spec.replicas", ".metadata.annotations"]);
    let spec = spec(&deployment("web"), json!({"legacyManagers": [{"name": CLIENT_SIDE}], "keep": keep}));

    let warning = &cluster.plan(&spec)["objects"][0]["warnings"][0];
    assert_eq!(warning["type"], "KeepIgnored");
    assert_mentions(&warning["paths"], &[".spec.replicas"]);
    let status = cluster.operate(&with(spec.clone(), json!({"mode": "DryRun"})), "DryRunComplete");
    assert_mentions(&status["ready"]["message"], &["neither spec.keep nor a revert protects", ".spec.replicas"]);

    cluster.cli_with("migrate", &spec).ok();
    cluster.kubectl("apply --server-side --field-manager app -f -", deployment("web")).ok();
    assert_eq!(cluster.get(&deployment("web"))["spec"]["replicas"], 1);
}

#[test]
fn the_helm_sample_warns_that_helm_4_takes_what_is_kept() {
    let cluster = Cluster::shared();
    write_chart(&cluster);
    cluster.helm(3, "install web ./chart --set image=app:1").ok();
    sample(&cluster, "helm.yaml");

    let plan = cluster.cli("plan -f m.yaml").ok();
    assert_mentions(&plan, &["Helm 4 takes the old entry of helm by itself", "protects .spec.replicas"]);
    assert!(!plan.contains("It keeps"), "{plan}");

    cluster.cli("migrate -f m.yaml").ok();
    cluster.write_file("chart/templates/web.yaml", deployment("web").to_string());
    cluster.helm(4, "upgrade web ./chart --server-side=true").ok();
    assert_eq!(cluster.get(&deployment("web"))["spec"]["replicas"], 1);
}

#[test]
fn an_object_that_asks_flux_to_merge_is_left_alone() {
    const FLUX: &str = "kustomize-controller";
    let cluster = Cluster::shared();
    let manifests = [("labels", "Merge"), ("annotations", "merge")].map(|(place, policy)| {
        cluster.create_as(CLIENT_SIDE, &config_map(place, &["keep", "theirs"]));
        let manifest = with(
            config_map(place, &["keep"]),
            json!({"metadata": {place: {"kustomize.toolkit.fluxcd.io/ssa": policy}}}),
        );
        cluster.apply_as(FLUX, &manifest);
        manifest
    });
    assert_eq!(suggestions(&cluster, "cm"), "");

    sample(&cluster, "flux.yaml");
    assert_mentions(cluster.cli("migrate -f m.yaml").ok(), &["asks Flux to keep", "0 migrated", "2 retained"]);

    assert!(manifests.iter().all(|manifest| keys(&cluster.apply_as(FLUX, manifest)) == ["keep", "theirs"]));
}

#[test]
fn dropping_a_scale_entry_warns_that_the_next_apply_can_overwrite_it() {
    let cluster = Cluster::shared();
    let web = with_replicas(deployment("web"), 2);
    cluster.apply_as("app", &web);
    cluster.kubectl("scale deploy/web --replicas 40", "").ok();
    let suggested = suggestions(&cluster, "deploy");
    cluster.write_file("m.yaml", &suggested);

    let plan = cluster.cli("plan -f m.yaml").ok();
    assert_mentions(&plan, &["~ 1 Deployment", "the next apply can now overwrite .spec.replicas"]);
    assert!(!plan.contains("removes nothing"), "{plan}");
    let _operator = cluster.operator("");
    cluster.kubectl("apply -f m.yaml", "").ok();
    let migration = cluster.migration(&suggested_names(&suggested)[0]);
    assert_mentions(&migration.until("DryRunComplete")["ready"]["message"], &["overwrite .spec.replicas"]);
    migration.edit(json!({"mode": "Migrate"})).until_migrated(1);

    assert_eq!(cluster.apply_as("app", &web)["spec"]["replicas"], 2);
    migration.until("Finished");
}

fn made_client_side(cluster: &Cluster, name: &str, stale: &[String]) {
    let keys: Vec<_> = ["keep"].into_iter().chain(stale.iter().map(String::as_str)).collect();
    let copy = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}});
    cluster.create_as(CLIENT_SIDE, &with(config_map(name, &keys), copy));
    cluster.apply_as("app", &config_map(name, &["keep"]));
}

#[test]
fn the_table_shows_every_real_removal_and_counts_no_bookkeeping() {
    let cluster = Cluster::shared();
    let stale = |number: usize| Vec::from_iter((number < 23).then(|| format!("stale-{number:02}")));
    in_parallel(60, |number| made_client_side(&cluster, &format!("c{number}"), &stale(number)));
    let spec = config_maps(json!({"legacyManagers": [{"name": CLIENT_SIDE}], "accept": ["DeletesMostFields"]}));

    let table = cluster.cli_with("plan", &spec).ok();

    for number in 0..23 {
        assert_mentions(&table, &[&format!("- .data.stale-{number:02}")]);
    }
    assert_mentions(&table, &["The next apply removes fields from 23 objects."]);
    assert!(!table.contains("last-applied-configuration"), "{table}");
    let objects = cluster.plan(&spec)["objects"].as_array().unwrap().clone();
    assert!(objects.iter().all(|object| object["nextApply"].to_string().contains("last-applied-configuration")));

    made_client_side(&cluster, "huge", &(0..600).map(|number| format!("many-{number}")).collect::<Vec<_>>());
    let table = cluster.cli_with("plan", &spec).ok();
    for number in 0..23 {
        assert_mentions(&table, &[&format!("- .data.stale-{number:02}")]);
    }
    let listed = table.lines().filter(|line| line.trim_start().starts_with("- .data.")).count();
    assert_mentions(&table, &[&format!("and {} more paths, past the limit of 500", 623 - listed)]);
}

#[test]
fn a_field_with_no_type_is_forecast_key_by_key() {
    let cluster = Cluster::shared();
    let either =
        json!({"x-kubernetes-preserve-unknown-fields": true, "oneOf": [{"required": ["a"]}, {"required": ["z"]}]});
    cluster.install(&widget_crd(&cluster.group(), &[("v1", struct_of(json!({"free": either})))]));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"free": {"a": 1}}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"free": {"b": 2}}})));
    cluster.apply_as("app", &manifest);

    assert_eq!(paths(&cluster.plan(&spec(&manifest, json!({})))["objects"][0], "Removed"), [".spec.free.b"]);

    cluster.cli_with("migrate", &spec(&manifest, json!({}))).ok();
    assert_eq!(cluster.apply_as("app", &manifest)["spec"]["free"], json!({"a": 1}));
}
