//! A restore changes the paths that it lists, and nothing else.

use std::{collections::BTreeMap, sync::Mutex};

use fastrand::Rng;

use crate::{harness::*, restore::migrate};

/// `old` made `whole`, and after the migration `app` applies `manifest`. Returns the object from before that apply.
fn lose(cluster: &Cluster, whole: &Value, manifest: &Value) -> Value {
    let before = cluster.create_as("old", whole);
    migrate(cluster, manifest, json!({"requireTargetApplied": false}));
    cluster.apply_as("app", manifest);
    before
}

fn only_row(cluster: &Cluster, flags: &str, exit: i32) -> Value {
    let report = cluster.cli(&format!("restore m -o json {flags}")).exits(exit).json();
    assert_eq!(report["objects"].as_array().unwrap().len(), 1, "{report}");
    report["objects"][0].clone()
}

fn missed(row: &Value) -> Vec<String> {
    let describe =
        |missed: &Value| format!("{} {}", missed["reason"].as_str().unwrap(), missed["path"].as_str().unwrap());
    row["notRestored"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn values_with_no_owner_beside_a_restored_default_stay() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    let grace = json!({"terminationGracePeriodSeconds": 300});
    lose(&cluster, &with_pod(web.clone(), grace.clone()), &web);
    let later =
        json!({"volumes": [{"name": "v", "emptyDir": {}}], "nodeSelector": {"a": "b"}, "serviceAccountName": "x"});
    cluster.patch_as("editor", &web, with_pod(json!({}), later));
    remove_entry(&cluster, &web, "editor");
    let expected = with_pod(cluster.get(&web), grace);

    let row = only_row(&cluster, "--path .spec.template.spec.terminationGracePeriodSeconds", 0);

    assert_eq!(row["dependentDefaults"], json!([]));
    assert_eq!(cluster.apply_as("app", &web)["spec"], expected["spec"]);
}

#[test]
fn a_service_account_that_was_set_since_is_not_taken_for_a_default() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    lose(&cluster, &with_pod(web.clone(), json!({"serviceAccountName": "first", "serviceAccount": "first"})), &web);
    cluster.patch_as("editor", &web, with_pod(json!({}), json!({"serviceAccountName": "later"})));
    remove_entry(&cluster, &web, "editor");

    let row = only_row(&cluster, "", 3);

    assert_eq!(missed(&row), ["SetSince .spec.template.spec.serviceAccountName"]);
    assert_eq!(pod(&cluster.apply_as("app", &web))["serviceAccountName"], "later");
}

#[test]
fn a_default_that_goes_or_comes_with_a_value_is_listed_and_a_set_value_is_not_given_up_for_it() {
    let cluster = Cluster::shared();
    let recreate = |name| with(deployment(name), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    cluster.create_as("old", &recreate("tuned"));
    lose(&cluster, &recreate("plain"), &deployment("plain"));
    let tuned = cluster.apply_as("app", &deployment("tuned"));
    cluster.patch_as("editor", &tuned, json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 7}}}}));
    remove_entry(&cluster, &tuned, "editor");
    let tuned = cluster.get(&tuned);

    let told = cluster.cli("restore m").exits(3).stdout;

    assert_mentions(told, &["~ .spec.strategy.rollingUpdate, a default", "! .spec.strategy.type is not restored"]);
    assert_eq!(cluster.get(&deployment("plain"))["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(cluster.get(&tuned), tuned);
}

#[test]
fn what_the_server_allocates_for_a_restored_value_is_listed() {
    let cluster = Cluster::shared();
    let web = service("web", 80);
    lose(&cluster, &with(web.clone(), json!({"spec": {"type": "NodePort"}})), &web);

    let row = only_row(&cluster, "--path .spec.type", 0);

    let allocated = r#".spec.ports[port=80,protocol="TCP"].nodePort"#;
    assert_eq!(row["dependentDefaults"], json!([".spec.externalTrafficPolicy", allocated]));
}

#[test]
fn a_restore_to_which_a_webhook_adds_a_change_is_refused() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    lose(&cluster, &with(web.clone(), json!({"spec": {"minReadySeconds": 5}})), &web);
    let pruned = cluster.get(&web);
    let patch = std::sync::Arc::new(Mutex::new(Value::Null));
    let shared = patch.clone();
    let _webhook = cluster.admission("Mutating", move |_| Verdict::Patch(shared.lock().unwrap().clone()));

    for (pointer, value, named) in [
        ("/spec/template/spec/containers/0/image", json!("other:1"), r#".containers[name="app"].image"#),
        ("/spec/template/spec/containers/1", container("sidecar"), r#".containers[name="sidecar"]"#),
        ("/spec/template/metadata/labels/new", json!("x"), ".labels.new"),
        ("/spec/paused", json!(true), ".spec.paused"),
        ("/spec/revisionHistoryLimit", json!(1), ".spec.revisionHistoryLimit"),
    ] {
        *patch.lock().unwrap() = json!([{"op": "add", "path": pointer, "value": value}]);
        let row = only_row(&cluster, "", 3);
        assert_eq!(missed(&row), ["Refused .spec.minReadySeconds"]);
        assert_mentions(row["notRestored"][0]["message"].as_str().unwrap(), &["would also change", named]);
        assert_eq!(cluster.get(&web), pruned);
    }
    cluster.remove_admission("Mutating");
}

#[test]
fn with_no_dry_run_nothing_is_written_unless_that_is_asked_for() {
    let cluster = Cluster::shared();
    let web = config_map("web", &["keep"]);
    lose(&cluster, &config_map("web", &["keep", "a"]), &web);
    let _webhook = cluster.admission("Validating", |_| Verdict::Allow);
    cluster.give_admission_side_effects();

    assert_eq!(missed(&only_row(&cluster, "", 3)), ["Unchecked .data.a"]);
    assert_eq!(keys(&cluster.get(&web)), ["keep"]);
    assert_mentions(cluster.cli("restore m --allow-unchecked").ok(), &["not tried as a dry run", "1 restored"]);

    assert_eq!(keys(&cluster.get(&web)), ["a", "keep"]);
    cluster.remove_admission("Validating");
}

/// Waits until the server stores the last of these versions.
fn upgrade(cluster: &Cluster, crd: &Value) {
    cluster.install(crd);
    let stored = format!("{}/{}", cluster.group(), name_of_last_version(crd));
    let probe = object(&stored, "Widget", "probe", json!({"spec": {"new": "x"}}));
    wait_until("the new field is stored", || {
        cluster.try_apply_as("test", &probe, "?dryRun=All").is_ok_and(|stored| stored["spec"]["new"] == "x")
    });
}

fn name_of_last_version(crd: &Value) -> &str {
    crd["spec"]["versions"].as_array().unwrap().last().unwrap()["name"].as_str().unwrap()
}

#[test]
fn a_backup_at_an_old_version_is_written_through_the_storage_version() {
    let cluster = Cluster::shared();
    let defaulted = json!({"properties": {"d": {"type": "string", "default": "x"}}});
    let group = cluster.group();
    let old = ("v1alpha1", with(strings(&["a", "b", "legacy"]), defaulted.clone()));
    cluster.install(&widget_crd(&group, std::slice::from_ref(&old)));
    let at_old = |spec| widget(&group, "v1alpha1", "w", spec);
    lose(&cluster, &at_old(json!({"a": "x", "b": "x", "legacy": "x"})), &at_old(json!({"a": "x"})));
    upgrade(&cluster, &widget_crd(&group, &[old, ("v1", with(strings(&["a", "b", "new"]), defaulted))]));
    cluster.apply_as("app", &widget(&group, "v1", "w", json!({"a": "x"})));
    let manifest = widget(&group, "v1", "w", json!({"a": "x", "new": "x"}));
    cluster.apply_as("app", &manifest);

    let row = only_row(&cluster, "", 3);

    assert_eq!((&row["restored"], missed(&row)), (&json!([".spec.b"]), vec!["Refused .spec.legacy".into()]));
    assert_eq!(cluster.apply_as("app", &manifest)["spec"], json!({"a": "x", "b": "x", "d": "x", "new": "x"}));
}

#[test]
fn a_renamed_field_is_written_through_its_old_version_only_if_that_shows_all_that_is_stored() {
    let cluster = Cluster::shared();
    let webhook = Webhook::renaming("legacy", "renamed");
    let group = cluster.group();
    let old = ("v1alpha1", strings(&["a", "legacy"]));
    cluster.install(&widget_crd(&group, std::slice::from_ref(&old)));
    let at = |version, name, spec| widget(&group, version, name, with(json!({"a": "x"}), spec));
    cluster.create_as("old", &at("v1alpha1", "grown", json!({"legacy": "x"})));
    lose(&cluster, &at("v1alpha1", "same", json!({"legacy": "x"})), &at("v1alpha1", "same", json!({})));
    cluster.apply_as("app", &at("v1alpha1", "grown", json!({})));
    let conversion = json!({"conversionReviewVersions": ["v1"], "clientConfig": webhook.client_config});
    let crd = widget_crd(&group, &[old, ("v1", strings(&["a", "renamed", "new"]))]);
    upgrade(
        &cluster,
        &with(crd.clone(), json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": conversion}}})),
    );
    cluster.apply_as("app", &at("v1", "grown", json!({})));
    let grown = cluster.apply_as("app", &at("v1", "grown", json!({"new": "x"})));

    let told = cluster.cli("restore m").exits(3).stdout;

    assert_mentions(told, &["a write through it could change .spec.new", "1 restored, 1 incomplete"]);
    assert_eq!(cluster.get(&grown), grown);
    assert_eq!(cluster.get(&at("v1", "same", json!({})))["spec"], json!({"a": "x", "renamed": "x"}));
    cluster.delete(&crd);
}

#[test]
fn a_restore_that_would_erase_the_entries_is_refused_with_its_cure() {
    let cluster = Cluster::shared();
    let fields = strings(&["a", "b", "new"]);
    let group = cluster.group();
    cluster.install(&widget_crd(&group, &[("v1alpha1", fields.clone()), ("v1", fields.clone())]));
    let manifest = widget(&group, "v1", "w", json!({"a": "x"}));
    lose(&cluster, &with(manifest.clone(), json!({"spec": {"b": "x"}})), &manifest);
    cluster.apply_as("other", &widget(&group, "v1alpha1", "w", json!({"a": "x"})));
    cluster.install(&widget_crd(&group, &[("v1", fields)]));
    let before = cluster.get(&manifest);

    assert_mentions(cluster.cli("restore m").exits(3).stdout, &["would erase", "staleVersions: Relabel"]);
    assert_eq!(cluster.get(&manifest), before);

    cluster.cli_with_named("migrate", "relabel", &spec(&manifest, json!({"staleVersions": "Relabel"}))).ok();
    cluster.cli("restore m").ok();
    assert_eq!(managers(&cluster.get(&manifest)), ["app/Apply", "other/Apply", "ssa-migrator-restore/Update"]);
}

#[test]
fn a_field_that_only_an_old_version_of_a_built_in_kind_has_comes_back() {
    let cluster = Cluster::shared();
    let manifest = autoscaler("autoscaling/v1", json!({}));
    let before =
        lose(&cluster, &autoscaler("autoscaling/v1", json!({"targetCPUUtilizationPercentage": 33})), &manifest);
    assert_ne!(cluster.get(&manifest)["spec"], before["spec"]);

    cluster.cli("restore m").ok();

    assert_eq!(cluster.apply_as("app", &manifest)["spec"], before["spec"]);
}

#[test]
fn items_that_share_a_key_all_come_back_in_their_order() {
    let cluster = Cluster::shared();
    let variable = |name, value| json!({"name": name, "value": value});
    let port = |name, port| json!({"name": name, "containerPort": port});
    let env = json!([variable("DB", "default"), variable("B", "b"), variable("DB", "prod")]);
    let whole = app_with("web", json!({"env": env, "ports": [port("a", 80), port("b", 81), port("c", 80)]}));
    let manifest = app_with("web", json!({"env": [variable("B", "b")], "ports": [port("b", 81)]}));
    let before = lose(&cluster, &whole, &manifest);

    assert_eq!(only_row(&cluster, "", 0)["restored"].as_array().unwrap().len(), 2);

    assert_eq!(cluster.get(&manifest)["spec"], before["spec"]);
    assert_mentions(cluster.cli("restore m").ok(), &["0 restored, 0 incomplete"]);
}

#[test]
fn a_value_on_which_the_server_fails_is_refused_alone() {
    let cluster = Cluster::shared();
    let on_port = |port| with(service("web", port), json!({"spec": {"type": "NodePort"}}));
    lose(&cluster, &with(on_port(80), json!({"metadata": {"annotations": {"note": "x"}}})), &on_port(8080));

    let row = only_row(&cluster, "", 3);

    assert_eq!(missed(&row), [r#"Refused .spec.ports[port=80,protocol="TCP"]"#]);
    assert_eq!(cluster.apply_as("app", &on_port(8080))["metadata"]["annotations"], json!({"note": "x"}));
}

#[test]
fn while_the_server_fails_on_every_write_only_what_is_lost_is_listed() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    lose(&cluster, &with(web.clone(), json!({"spec": {"minReadySeconds": 5}})), &web);
    let proxy = cluster.proxy();
    proxy.inject(|seen| if seen.method == "PATCH" { Fault::Status(500) } else { Fault::None });

    assert_eq!(missed(&only_row(&cluster, &proxy.flag, 3)), ["Failed .spec.minReadySeconds"]);
}

/// As the server writes them. A parser that is only nearly right changes the last digit of the first two.
const ODD_NUMBERS: &str = "[0.38120423768821243,1.0715660391465826e-75,9007199254740993,-9223372036854775808,\
    18446744073709552000,1.2345678901234568e+29,5e-324,-0.1]";

#[test]
fn every_number_survives_beside_a_restored_value_and_in_it() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", schemaless())]));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"a": "x"}));
    let send = |method, url: String, content_type, body: Value| {
        let body = body.to_string().replace(r#""NUMBERS""#, ODD_NUMBERS);
        cluster.request_text(method, &url, Some((content_type, body))).unwrap();
    };
    let whole = with(manifest.clone(), json!({"spec": {"lost": "NUMBERS"}}));
    send("POST", cluster.collection_url(&whole) + "?fieldManager=old", "application/json", whole);
    send("PATCH", cluster.url(&manifest), "application/merge-patch+json", json!({"spec": {"other": "NUMBERS"}}));
    migrate(&cluster, &manifest, json!({"requireTargetApplied": false}));
    cluster.apply_as("app", &manifest);

    cluster.cli("restore m").ok();

    let stored = cluster.request_text("GET", &cluster.url(&manifest), None).unwrap();
    assert_eq!(stored.matches(ODD_NUMBERS).count(), 2, "{stored}");
}

/// Every scalar and empty container by its path, as JSON text. Of items that share a key, each has its own number.
fn flatten(value: &Value, path: String, found: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric());
                flatten(field, if is_plain { format!("{path}.{name}") } else { format!("{path}[{name:?}]") }, found);
            }
        }
        Value::Array(items) => {
            let mut seen = Vec::new();
            for item in items {
                let step = match (&item["containerPort"], &item["name"]) {
                    (Value::Number(port), _) => format!(r#"[containerPort={port},protocol="TCP"]"#),
                    (_, name @ Value::String(_)) => format!("[name={name}]"),
                    _ => format!("[={item}]"),
                };
                let occurrence = seen.iter().filter(|earlier| **earlier == step).count();
                flatten(item, format!("{path}{step}{}", "[again]".repeat(occurrence)), found);
                seen.push(step);
            }
        }
        scalar => drop(found.insert(path, scalar.to_string())),
    }
}

fn flat(object: &Value) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    flatten(
        &with(values(object), json!({"apiVersion": null, "metadata": {"generation": null}})),
        String::new(),
        &mut found,
    );
    found
}

fn is_under(leaf: &str, paths: &Value) -> bool {
    let mut paths = paths.as_array().into_iter().flatten().map(|path| path.as_str().unwrap());
    paths.any(|path| leaf.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '['])))
}

struct Story<'a> {
    /// What `old` and `app` write, by the object's name.
    base: &'a (dyn Fn(&str) -> Value + Sync),
    parts: Value,
    /// What happens to the kind after the apply.
    upgrade: &'a dyn Fn(),
    /// What others write from then on.
    later_base: &'a (dyn Fn(&str) -> Value + Sync),
    later_parts: Value,
}

/// Migrates, applies, disturbs and restores random objects. Returns how many got something back.
fn nothing_else_changes(cluster: &Cluster, objects: usize, story: &Story<'_>) -> usize {
    let Story { base, parts, later_base, later_parts, .. } = story;
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 1000);
    let all = Mutex::new(Vec::new());
    in_parallel(objects, |number| {
        let mut rng = Rng::with_seed(seed + number as u64);
        let name = format!("o{number}");
        let made = part(&mut rng, parts, 0.8, "old");
        if let Ok(first) = cluster.try_create_as("old", &with(base(&name), made.clone())) {
            all.lock().unwrap().push((with(base(&name), part(&mut rng, &made, 0.5, "x")), first, rng));
        }
    });
    let all = all.into_inner().unwrap();
    migrate(cluster, &base("any"), json!({"requireTargetApplied": false}));
    in_parallel(all.len(), |number| drop(cluster.try_apply_as("app", &all[number].0, "?force=true")));
    (story.upgrade)();
    in_parallel(all.len(), |number| {
        let target = later_base(name(&all[number].0));
        let mut rng = all[number].2.clone();
        cluster.try_patch_as("editor", &target, "", part(&mut rng, later_parts, 0.55, "later")).ok();
        if rng.bool() {
            remove_entry(cluster, &target, "editor");
        }
    });
    let by_name = |objects: Vec<Value>| BTreeMap::from_iter(objects.iter().map(|it| (name(it).to_owned(), flat(it))));
    let before = by_name(cluster.list(&later_base("any")));

    let report = cluster.cli("restore m -o json").json();

    let after = by_name(cluster.list(&later_base("any")));
    for (manifest, first, _) in &all {
        let name = name(manifest);
        let first = flat(first);
        let row = report["objects"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or(&Value::Null);
        assert!(!row.to_string().contains(r#""Failed""#), "{row}");
        for leaf in before[name].keys().chain(after[name].keys()).chain(first.keys()) {
            let was = before[name].get(leaf);
            let is = after[name].get(leaf);
            if is_under(leaf, &row["restored"]) {
                assert!(is == first.get(leaf) || !first.contains_key(leaf), "{leaf} is {is:?}: {row}");
            } else if !is_under(leaf, &row["dependentDefaults"]) {
                assert_eq!(was, is, "{leaf} of {name}: {row}");
            }
            let was_set = was.is_some_and(|value| value.contains("later"));
            assert!(!was_set || was == is, "{leaf} of {name} had been set since: {row}");
        }
    }
    report["summary"]["restored"].as_u64().unwrap() as usize
}

#[test]
fn of_random_deployments_with_duplicates_and_unowned_fields_nothing_else_changes() {
    let env = ["A", "B", "A", "C", "B"].map(|name| json!({"name": name, "value": "x"}));
    let ports = [80, 81, 80].map(|port| json!({"containerPort": port}));
    let init = with(container("init"), json!({"env": env, "ports": ports, "imagePullPolicy": "Always"}));
    let parts = with_pod(deployment_parts(), json!({"initContainers": [init], "serviceAccountName": "x"}));
    let pod = json!({"volumes": [{"name": "v", "hostPath": {"path": "x"}}], "hostname": "x", "nodeSelector": {"c": "x"}, "serviceAccountName": "x"});
    let later = json!({"metadata": {"labels": {"a": "x", "c": "x"}}, "spec": {"paused": true, "strategy": {"rollingUpdate": {"maxSurge": 9}}}});
    let later_parts = with_pod(later, pod);
    let story = Story { base: &deployment, parts, upgrade: &|| (), later_base: &deployment, later_parts };
    assert!(nothing_else_changes(&Cluster::shared(), 60, &story) >= 45);
}

#[test]
fn of_random_custom_resources_with_a_new_version_and_odd_numbers_nothing_else_changes() {
    let cluster = Cluster::shared();
    let group = cluster.group();
    let numbers = serde_json::from_str::<Value>(ODD_NUMBERS).unwrap();
    let parts = with(install_awkward_crd(&cluster), json!({"spec": {"free": {"numbers": numbers}}}));
    let crd = cluster.get(&widget_crd(&group, &[]));
    let old = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let new = with(old.clone(), json!({"properties": {"new": {"type": "string"}, "map": null}}));
    let later =
        json!({"new": "x", "map": null, "free": {"others": numbers}, "keyed": null, "set": null, "embedded": null});
    let story = Story {
        base: &|name| widget(&group, "v1", name, json!({"scalar": "x"})),
        later_parts: with(parts.clone(), json!({"metadata": {"finalizers": null}, "spec": later})),
        parts: with(parts, json!({"metadata": {"finalizers": null}})),
        upgrade: &|| upgrade(&cluster, &widget_crd(&group, &[("v1", old.clone()), ("v2", new.clone())])),
        later_base: &|name| widget(&group, "v2", name, json!({})),
    };
    assert!(nothing_else_changes(&cluster, 60, &story) >= 45);
}
