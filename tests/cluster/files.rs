//! Files as people save them. No cluster is needed.

use crate::harness::*;

const MIGRATION: &str = "\
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: m
spec:
  mode: DryRun
  targets:
    - kind: ConfigMap
  legacyManagers:
    - name: old
  targetManager: app
";

fn dumped(name: &str) -> Value {
    let entry = |manager, operation, data| json!({"manager": manager, "operation": operation, "apiVersion": "v1", "time": "2026-01-02T03:04:05Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:data": data}});
    let entries =
        [entry("app", "Apply", json!({"f:é": {}})), entry("old", "Update", json!({".": {}, "f:é": {}, "f:stale": {}}))];
    with(config_map(name, &["é", "stale"]), json!({"metadata": {"namespace": "shop", "managedFields": entries}}))
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn plan(format: &str, migration: impl AsRef<[u8]>, dump: impl AsRef<[u8]>) -> Output {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("m.yaml"), migration).unwrap();
    run(isolated(BINARY, home.path()).args(["plan", "-f", "m.yaml", "--objects", "-", "-o", format]), dump)
}

/// The same objects, laid out and encoded in every way that we know of.
pub fn forms(objects: &[Value]) -> Vec<Vec<u8>> {
    let bare: Vec<_> =
        objects.iter().map(|object| with(object.clone(), json!({"apiVersion": null, "kind": null}))).collect();
    let api_list = json!({"apiVersion": objects[0]["apiVersion"], "kind": format!("{}List", objects[0]["kind"].as_str().unwrap()), "items": bare});
    let texts = [
        yaml(&list(objects)),
        list(objects).to_string(),
        serde_json::to_string_pretty(&api_list).unwrap().replace("  ", "\t"),
        yaml(&api_list),
        json!(objects).to_string(),
        objects.iter().map(|object| format!("{object}\n")).collect(),
        objects.iter().map(|object| format!("---\n# nothing\n---\n{}...\n", yaml(object))).collect::<String>()
            + "---\n",
        objects.iter().map(|object| format!("\u{feff}---\n{}", yaml(object))).collect(),
    ];
    let encoded = |text: &String| {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
        [text.clone().into(), windows.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    };
    texts.iter().flat_map(encoded).collect()
}

#[test]
fn every_form_of_a_file_gives_the_same_plan() {
    let objects = [dumped("a"), dumped("b")];
    let clean = yaml(&list(&objects));
    let expected = plan("json", MIGRATION, &clean).exits(0);
    assert_eq!(
        expected.json()["objects"][1]["managedFields"][0]["fieldsV1"],
        json!({"f:data": {".": {}, "f:é": {}, "f:stale": {}}})
    );

    for form in forms(&objects) {
        assert_eq!(plan("json", MIGRATION, &form), expected, "{}", String::from_utf8_lossy(&form));
    }
    let anchored = MIGRATION
        .replace("  name: m\n", "  name: m\n  annotations: &old {name: old}\n")
        .replace("- name: old", "- <<: *old # merged");
    let nulls = format!("{MIGRATION}  keep:\n  minAge: ~\nstatus: {{}}\n");
    for form in forms(&[serde_saphyr::from_str(MIGRATION).unwrap()]).into_iter().chain([anchored.into(), nulls.into()])
    {
        assert_eq!(plan("json", &form, &clean), expected, "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn a_folder_is_read_and_what_else_is_in_it_is_passed_over() {
    let home = tempfile::tempdir().unwrap();
    let files = [
        ("m.YML", MIGRATION.into()),
        ("a.json", dumped("a").to_string()),
        ("b.yaml", yaml(&dumped("b"))),
        ("notes.txt", "{".into()),
        (".old.yaml", yaml(&dumped("c"))),
    ];
    for (name, text) in files.iter() {
        std::fs::write(home.path().join(name), text).unwrap();
    }

    let output = run(isolated(BINARY, home.path()).args(["plan", "-f", ".", "--objects", "."]), "").exits(0);

    assert_mentions(output.stdout, &["3 to migrate"]);
    assert_mentions(output.stderr, &["a.json: passing over a ConfigMap", ".old.yaml: passing over a hidden file"]);
}

#[test]
fn a_slip_is_refused_with_its_file_line_and_near_miss() {
    for (right, wrong, told) in [
        ("  mode:", "  mdoe:", &["m.yaml:6: spec.mdoe", "did you mean \"mode\"?"][..]),
        ("DryRun", "Dryrun", &["m.yaml:6: spec.mode", "did you mean \"DryRun\"?"]),
        ("spec:\n  mode: DryRun", "mode: DryRun\nspec:", &["m.yaml:5: mode: unknown field"]),
        ("spec:\n  mode: DryRun", "  mode: DryRun\nspec:", &["m.yaml:5: metadata.mode: unknown field"]),
        ("  targetManager: app", "  mode: Migrate", &["m.yaml:11", "duplicate"]),
        ("- name: old", "- nmae: old", &["m.yaml:10: spec.legacyManagers[0].nmae", "\"name\""]),
        ("- kind: ConfigMap", "- kind: ConfigMap\n      labelSelector: {app: web}", &["m.yaml:9", "matchLabels"]),
        ("ManagedFieldsMigration", "ManagedFieldMigration", &["m.yaml:2: kind: must be ManagedFieldsMigration"]),
        ("name: m", "name: My_Migration", &["m.yaml:4: metadata.name"]),
        ("  targets:", "\ttargets:", &["m.yaml:6", "a tab"]),
        ("app\n", "app\n---\nkind: [\n", &["m.yaml:1"]),
    ] {
        assert_mentions(plan("table", MIGRATION.replace(right, wrong), yaml(&dumped("a"))).exits(1).stderr, told);
    }
    assert_mentions(
        plan("table", format!("{MIGRATION}---\n{MIGRATION}"), "").exits(1).stderr,
        &["m.yaml:16", "another migration"],
    );
    assert_mentions(plan("table", b"# a\n# caf\xe9\n", "").exits(1).stderr, &["m.yaml:2", "UTF-8"]);
    let no_mark: Vec<_> = MIGRATION.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_mentions(
        plan("table", no_mark, "").exits(1).stderr,
        &["m.yaml:1", "no byte order mark", "save it as UTF-8"],
    );
}

#[test]
fn a_failed_export_is_an_error_that_quotes_nothing() {
    assert_mentions(plan("table", MIGRATION, "").exits(1).stderr, &["standard input: is empty"]);
    assert!(!plan("table", MIGRATION, "hunter2").exits(1).stderr.contains("hunter2"));
    assert_mentions(plan("table", MIGRATION, list(&[]).to_string()).ok(), &["No object in the dump"]);
}

#[test]
fn files_past_the_limits_are_refused() {
    let laughs: String =
        (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(10))).collect();
    let long_laughs = format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a, ".repeat(10_000));
    for bad in [format!("l0: &l0 x\n{laughs}"), long_laughs, "[".repeat(100_000), "- ".repeat(100_000)] {
        assert_mentions(plan("table", &bad, "").exits(1).stderr, &["limit"]);
        plan("table", MIGRATION, &bad).exits(1);
    }
    assert_mentions(plan("table", " ".repeat(17 << 20), "").exits(1).stderr, &["16 MiB"]);
}

#[test]
fn one_unreadable_object_in_a_dump_is_held_and_its_name_is_made_safe() {
    let mut deep = dumped("deep\u{1b}[2J");
    deep["metadata"]["managedFields"][1]["fieldsV1"] = (0..200).fold(json!({}), |inner, _| json!({"f:a": inner}));
    let dump = list(&[deep, dumped("fine")]).to_string();

    for dump in [dump.clone(), format!("# as YAML\n{dump}")] {
        assert_mentions(
            plan("table", MIGRATION, dump).exits(3).stdout,
            &["held: Unreadable", "deep\\u001b[2J", "1 to migrate"],
        );
    }
}

#[test]
fn a_malformed_time_in_a_dump_is_named() {
    let mut object = dumped("a");
    object["metadata"]["managedFields"][1]["time"] = json!("yesterday");
    assert_mentions(plan("table", MIGRATION, object.to_string()).exits(3).stdout, &["the entry of old has a `time`"]);
}

#[test]
fn ten_thousand_alike_objects_fit_on_one_screen() {
    let objects: Vec<_> = (0..10_000).map(|number| dumped(&format!("c{number}"))).collect();
    let shown = plan("table", MIGRATION, list(&objects).to_string()).ok();
    assert!(shown.lines().count() < 12 && shown.contains("10000 to migrate"), "{shown}");
}
