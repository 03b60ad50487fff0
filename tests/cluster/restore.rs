//! Putting values back after an apply has removed them.

use std::sync::Mutex;

use fastrand::Rng;

use crate::harness::*;

pub fn migrate(cluster: &Cluster, like: &Value, extra: Value) {
    let spec = spec(like, with(json!({"accept": ["DeletesMostFields", "DeletesForeignFields"], "keep": []}), extra));
    cluster.cli_with("migrate --backup --writes-per-second 0", &spec).ok();
}

fn comparable(object: &Value) -> Value {
    with(values(object), json!({"metadata": {"generation": null}}))
}

/// `old` made each object, and `app` applies a part of it. Returns how many lost something.
fn round_trip(cluster: &Cluster, objects: usize, base: &(dyn Fn(&str) -> Value + Sync), parts: &Value) -> usize {
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 1000);
    let all = Mutex::new(Vec::new());
    in_parallel(objects, |number| {
        let mut rng = Rng::with_seed(seed + number as u64);
        let name = format!("o{number}");
        let made = loop {
            let made = part(&mut rng, parts, 0.85, "old");
            if cluster.try_create_as("old", &with(base(&name), made.clone())).is_ok() {
                break made;
            }
        };
        let manifest = with(base(&name), part(&mut rng, &made, 0.6, "x"));
        if let Ok(before) = cluster.try_apply_as("app", &manifest, "?force=true") {
            all.lock().unwrap().push((manifest, before));
        }
    });
    let mut all = all.into_inner().unwrap();
    migrate(cluster, &base("any"), json!({}));
    // An apply that the server refuses takes nothing.
    all.retain(|(manifest, before)| {
        cluster.try_apply_as("app", manifest, "").is_ok_and(|after| comparable(&after) != comparable(before))
    });

    assert_eq!(cluster.cli("restore m -o json").exits(0).json()["summary"]["restored"], all.len());

    for (manifest, before) in &all {
        assert_eq!(comparable(&cluster.get(manifest)), comparable(before), "{manifest}");
        assert_eq!(comparable(&cluster.apply_as("app", manifest)), comparable(before), "applied again: {manifest}");
    }
    assert_eq!(cluster.cli("restore m -o json").exits(0).json()["objects"], json!([]));
    all.len()
}

#[test]
fn random_objects_of_the_awkward_crd_get_exactly_their_values_back() {
    let cluster = Cluster::shared();
    let parts = install_awkward_crd(&cluster);
    let base = |name: &str| widget(&cluster.group(), "v1", name, json!({"scalar": "x"}));
    assert!(round_trip(&cluster, 60, &base, &parts) >= 48);
}

#[test]
fn random_deployments_get_exactly_their_values_back() {
    assert!(round_trip(&Cluster::shared(), 50, &deployment, &deployment_parts()) >= 43);
}

#[test]
fn the_person_on_call_gets_from_an_audit_to_the_values_with_defaults_replaced_and_pods_warned_of() {
    let cluster = Cluster::shared();
    let probe = json!({"livenessProbe": {"exec": {"command": ["hunter2"]}}, "imagePullPolicy": "Always"});
    cluster
        .kubectl(
            "apply -f -",
            with(app_with("web", probe), json!({"spec": {"replicas": 4, "strategy": {"type": "Recreate"}}})),
        )
        .ok();
    let before = cluster.apply_as("app", &deployment("web"));
    migrate(&cluster, &before, json!({"legacyManagers": [{"name": "kubectl-client-side-apply"}]}));
    let pruned = cluster.apply_as("app", &deployment("web"));
    let audit = || cluster.cli(&format!("audit deploy/web -n {}", cluster.namespace)).ok();
    assert_mentions(audit(), &["After migration m, an apply has removed these:", "livenessProbe"]);

    let planned = cluster.cli("restore m --dry-run").ok();
    assert_mentions(&planned, &["~ .spec.replicas: 1 → 4", "pods will be replaced", "1 to restore"]);
    assert_eq!(cluster.get(&before), pruned);
    assert!(!cluster.cli("restore m --path .spec.replicas").ok().contains("pods"));
    assert_eq!((&cluster.get(&before)["spec"]["replicas"], pod(&cluster.get(&before))), (&json!(4), pod(&pruned)));
    assert!(!cluster.follow(&audit(), &["restore"]).ok().contains("hunter2"));

    assert!(!audit().contains("has removed"));
    cluster.cli_with_named("migrate", "all", &spec(&before, json!({"legacyManagers": [{"name": "*"}]}))).ok();
    cluster.kubectl("apply --server-side --field-manager app -f -", deployment("web")).ok();
    assert_eq!(cluster.get(&before)["spec"], before["spec"]);
    assert_eq!(managers(&cluster.get(&before)), ["app/Apply", "ssa-migrator-restore/Update"]);
}

#[test]
fn what_can_not_be_restored_is_listed_and_the_rest_goes_on() {
    let cluster = Cluster::shared();
    let names = ["deleted", "recreated", "refused", "set-since"];
    for name in names {
        cluster.create_as("old", &config_map(name, &["keep", "a", "b"]));
        cluster.apply_as("app", &config_map(name, &["keep"]));
    }
    migrate(&cluster, &config_map("any", &[]), json!({}));
    let [deleted, recreated, refused, set_since] =
        names.map(|name| cluster.apply_as("app", &config_map(name, &["keep"])));
    cluster.delete(&deleted);
    cluster.delete(&recreated);
    cluster.apply_as("app", &config_map("recreated", &["keep"]));
    cluster.patch_as("editor", &set_since, json!({"data": {"a": "theirs"}}));
    let _webhook =
        cluster.admission("Validating", |request| match (&request["name"], &request["object"]["data"]["a"]) {
            (name, Value::String(_)) if name == "refused" => Verdict::Deny(403, "no".into()),
            _ => Verdict::Allow,
        });

    let report = cluster.cli("restore m -o json").exits(3).json();

    let first = |object: &Value| {
        format!("{} {} {}", object["notRestored"][0]["reason"], object["notRestored"][0]["path"], object["restored"])
            .replace('"', "")
    };
    let told: Vec<_> = report["objects"].as_array().unwrap().iter().map(first).collect();
    assert_eq!(
        told,
        ["Deleted .data.a []", "Recreated .data.a []", "Refused .data.a [.data.b]", "SetSince .data.a [.data.b]"]
    );
    assert_eq!(
        (keys(&cluster.get(&refused)), &cluster.get(&set_since)["data"]["a"]),
        (vec!["b", "keep"], &json!("theirs"))
    );
    assert_eq!(keys(&cluster.get(&recreated)), ["keep"]);
    cluster.remove_admission("Validating");
}

#[test]
fn a_value_that_is_set_between_the_read_and_the_write_is_not_overwritten() {
    let cluster = Cluster::shared();
    let web = cluster.stuck_config_map("web");
    let proxy = cluster.proxy();
    migrate(&cluster, &web, json!({}));
    cluster.apply_as("app", &web);
    let (arrived, release) = proxy.catch(|seen| seen.url.contains("ssa-migrator-restore"));

    let told = std::thread::scope(|scope| {
        let restore = scope.spawn(|| cluster.cli(&format!("restore m {}", proxy.flag)));
        arrived();
        cluster.patch_as("editor", &web, json!({"data": {"stale": "theirs"}}));
        release();
        restore.join().unwrap()
    });

    assert_mentions(told.exits(3).stdout, &["editor (Update) has set it since"]);
    assert_eq!((&cluster.get(&web)["data"]["stale"], proxy.count(Seen::is_probe)), (&json!("theirs"), 1));
}

#[test]
fn a_value_whose_owner_is_erased_or_at_another_version_is_not_taken_for_a_default() {
    let cluster = Cluster::shared();
    let cpu = |percent: u8| autoscaler("autoscaling/v1", json!({"targetCPUUtilizationPercentage": percent}));
    let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}});
    let web = cluster.stuck_config_map("web");
    let scaler = autoscaler("autoscaling/v2", json!({}));
    cluster.create_as("old", &autoscaler("autoscaling/v2", json!({"metrics": [metric]})));
    cluster.apply_as("app", &scaler);
    migrate(
        &cluster,
        &web,
        json!({"targets": [{"kind": "ConfigMap"}, {"group": "autoscaling", "kind": "HorizontalPodAutoscaler"}]}),
    );
    for manifest in [&web, &scaler].into_iter() {
        cluster.apply_as("app", manifest);
    }
    cluster.apply_as("editor", &cpu(33));
    cluster.patch_as("editor", &web, json!({"data": {"stale": "theirs"}}));
    cluster.patch_as("editor", &web, json!({"metadata": {"managedFields": [{}]}}));
    let before = [&web, &scaler].map(|manifest| cluster.get(manifest));

    let report = cluster.cli("restore m -o json").exits(3).json();

    assert_eq!([0, 1].map(|row| &report["objects"][row]["notRestored"][0]["reason"]), ["SetSince"; 2]);
    assert_eq!([&web, &scaler].map(|manifest| cluster.get(manifest)), before);
}

/// Both managers have a port and a working directory, and only `old` has the arguments.
fn shared_fields(cluster: &Cluster) -> Value {
    let shared = json!({"ports": [{"name": "http", "containerPort": 80}], "workingDir": "/both"});
    cluster.create_as("old", &app_with("web", with(shared.clone(), json!({"args": ["old"]}))));
    cluster.apply_as("app", &app_with("web", shared))
}

#[test]
fn what_the_target_had_applied_and_then_dropped_is_listed_and_no_half_item_comes_back() {
    let cluster = Cluster::shared();
    migrate(&cluster, &shared_fields(&cluster), json!({}));
    cluster.apply_as("app", &deployment("web"));

    let told = cluster.cli("restore m").exits(3).stdout;

    assert_mentions(
        told,
        &[
            ".workingDir is not restored: no readable backup has it; if the target had",
            "] is not restored: it has gone as a whole",
        ],
    );
    let container = pod(&cluster.get(&deployment("web")))["containers"][0].clone();
    assert_eq!((&container["args"], &container["ports"]), (&json!(["old"]), &Value::Null));
    assert_mentions(cluster.cli("restore m --path .spec.nope").exits(1).stderr, &["has nothing at .spec.nope"]);
}

#[test]
fn what_the_target_has_applied_is_backed_up_if_its_manifest_drops_it_or_a_fix_names_it() {
    let cluster = Cluster::shared();
    let next = deployment("web");
    let before = shared_fields(&cluster);
    let both = config_map("both", &["keep", "shared"]);
    cluster.create_as("old", &both);
    cluster.apply_as("app", &both);
    cluster.write_file("next.json", next.to_string());
    let run = format!("migrate --backup --manifests next.json -n {}", cluster.namespace);
    cluster.cli_with(&run, &spec(&next, json!({}))).ok();
    let done = cluster.cli(&format!("fix cm/both --path .data.shared -n {}", cluster.namespace)).ok();
    assert_eq!(keys(&cluster.apply_as("app", &config_map("both", &["keep"]))), ["keep"]);
    assert_ne!(cluster.apply_as("app", &next)["spec"], before["spec"]);

    cluster.cli("restore m").ok();
    cluster.follow(&done, &["restore"]).ok();

    assert_eq!((&cluster.get(&next)["spec"], keys(&cluster.get(&both))), (&before["spec"], vec!["keep", "shared"]));
}

#[test]
fn what_a_manifest_changed_or_a_controller_wrote_is_no_loss_and_a_parent_comes_back() {
    let cluster = Cluster::shared();
    let note = |notes: Value| json!({"metadata": {"annotations": notes}});
    cluster.create_as("old", &with(app_with("web", json!({"workingDir": "/old"})), note(json!({"old": "x"}))));
    cluster.patch_as("controller", &deployment("web"), note(json!({"revision": "1"})));
    let next = app_with("web", json!({"image": "app:2"}));
    cluster.write_file("next.json", next.to_string());
    cluster
        .cli_with(&format!("migrate --backup --manifests next.json -n {}", cluster.namespace), &spec(&next, json!({})))
        .ok();
    cluster.apply_as("app", &next);
    cluster.patch_as("controller", &next, note(json!({"revision": null})));

    cluster.cli("restore m").ok();

    let after = cluster.apply_as("app", &next);
    assert_eq!(after["metadata"]["annotations"], json!({"old": "x"}));
    assert_eq!(["image", "workingDir"].map(|field| &pod(&after)["containers"][0][field]), ["app:2", "/old"]);
}

#[test]
fn the_alias_of_a_service_account_that_the_manifest_changes_is_no_loss() {
    let cluster = Cluster::shared();
    let running_as = |name, account| with_pod(deployment(name), json!({"serviceAccountName": account}));
    for name in ["changed", "dropped"] {
        cluster.create_as("old", &running_as(name, "before"));
    }
    let next = [running_as("changed", "after"), deployment("dropped")];
    cluster.write_file("next.json", json!(next).to_string());
    let approved = spec(&next[0], json!({"allowRemovals": []}));
    let run = |verb| cluster.cli_with(&format!("{verb} --manifests next.json -n {}", cluster.namespace), &approved);

    let held = run("migrate --backup").exits(3).stdout;

    assert_mentions(held, &["1 migrated", "1 held", "/dropped", ".serviceAccountName"]);
    assert_eq!(pod(&cluster.apply_as("app", &next[0]))["serviceAccount"], "after");
    let summary = &cluster.cli("status m -o json").json()["summary"];
    assert_eq!(["awaitingApply", "pruned", "unexpected"].map(|count| &summary[count]), [0, 0, 0]);
    assert_mentions(cluster.cli("restore m").ok(), &["0 restored, 0 incomplete"]);
}

#[test]
fn of_several_backups_the_newest_value_wins_and_older_losses_come_back_too() {
    let cluster = Cluster::shared();
    let web = config_map("web", &["keep"]);
    cluster.apply_as("app", &web);
    for data in [json!({"a": "first", "b": "first"}), json!({"a": "second"})] {
        cluster.patch_as("old", &web, json!({"data": data}));
        migrate(&cluster, &web, json!({}));
        assert_eq!(keys(&cluster.apply_as("app", &web)), ["keep"]);
    }

    cluster.cli("restore m").ok();

    assert_eq!(["a", "b"].map(|key| cluster.get(&web)["data"][key].clone()), ["second", "first"]);
    assert_mentions(cluster.cli("restore m").ok(), &["0 restored, 0 incomplete"]);
}

#[test]
fn a_restore_or_a_revert_can_be_for_chosen_objects() {
    let cluster = Cluster::shared();
    let [restored, reverted, other] = ["restored", "reverted", "other"].map(|name| cluster.stuck_config_map(name));
    migrate(&cluster, &other, json!({}));
    let run = |line: &str| cluster.cli(&format!("{line} -n {}", cluster.namespace));
    for verb in ["revert", "restore"] {
        assert_mentions(run(&format!("{verb} m cm/othre")).exits(1).stderr, &["has nothing of ConfigMap"]);
        assert_mentions(
            cluster.cli(&format!("{verb} m -n elsewhere")).exits(1).stderr,
            &["has nothing of namespace elsewhere"],
        );
    }
    assert_mentions(cluster.cli("restore none").exits(1).stderr, &["has no backup of a migration none"]);

    assert_mentions(run("revert m cm/reverted").ok(), &["1 reverted"]);
    for manifest in [&restored, &reverted, &other].into_iter() {
        cluster.apply_as("app", manifest);
    }
    run("restore m configmaps/restored").ok();

    assert_eq!([restored, reverted, other].map(|manifest| keys(&cluster.apply_as("app", &manifest)).len()), [2, 2, 1]);
    assert_mentions(run("revert m").ok(), &["2 reverted"]);
}

#[test]
fn fix_backs_up_unless_told_not_to_and_a_plan_says_when_there_is_none() {
    let cluster = Cluster::shared();
    let [saved, unsaved] = ["saved", "unsaved"].map(|name| cluster.stuck_config_map(name));
    let line = "Values could go from 2 objects with no backup";
    assert_mentions(cluster.cli_with("plan", &config_maps(json!({"backup": "None"}))).ok(), &[line]);
    assert!(!cluster.cli_with("plan", &config_maps(json!({}))).ok().contains("no backup"));
    let fix = |rest: &str| cluster.cli(&format!("fix {rest} --path .data.stale -n {}", cluster.namespace)).ok();

    let done = fix("cm/saved");
    assert_mentions(fix("cm/unsaved --no-backup"), &["go with no backup"]);
    for manifest in [&saved, &unsaved].into_iter() {
        assert_eq!(keys(&cluster.apply_as("app", manifest)), ["keep"]);
    }
    cluster.follow(&done, &["restore"]).ok();

    assert_eq!((keys(&cluster.apply_as("app", &saved)), cluster.backups().len()), (vec!["keep", "stale"], 1));
    assert_mentions(
        cluster.cli(&format!("audit cm/unsaved -n {}", cluster.namespace)).ok(),
        &["That migration has no backup"],
    );
}
