//! Named scenarios, by the topics of structured-merge-diff's own tests. Each runs at one version, and with the version
//! changing at every step. Every apply is compared with the server's, and the table says what both must come to.

use super::{Ending, apply_both, chains::install_edition, model_of};
use crate::{harness::*, ssa::LAST_APPLIED_KEY};

/// Each has a manager and a spec.
#[derive(Clone)]
enum Step {
    Apply(&'static str, Value),
    /// It conflicts on this path with this manager, and is then forced.
    Force(&'static str, Value, &'static str),
    Refused(&'static str, Value),
    /// A merge patch.
    Update(&'static str, Value),
}

use Step::*;

/// A name, the steps, and the spec after them.
type Case = (&'static str, Vec<Step>, Value);

fn schema() -> Value {
    let text = json!({"type": "string"});
    let set = json!({"type": "array", "x-kubernetes-list-type": "set", "items": text});
    let named = |more| with(struct_of(with(json!({"name": text}), more)), json!({"required": ["name"]}));
    let port = json!({"port": {"type": "integer"}, "protocol": {"type": "string", "default": "TCP"}, "a": text});
    let atomic = json!({"x-kubernetes-map-type": "atomic"});
    struct_of(json!({
        "a": text, "b": text, "set": set, "list": {"type": "array", "items": text},
        "pair": with(strings(&["a", "b"]), json!({"nullable": true})),
        "atomic": with(strings(&["a", "b"]), atomic),
        "keyed": keyed_list(&["name"], named(json!({"a": text, "b": text, "set": set}))),
        "ports": keyed_list(&["port", "protocol"], with(struct_of(port), json!({"required": ["port"]}))),
        "maps": {"type": "object", "additionalProperties": {"type": "object", "additionalProperties": text}},
        "free": schemaless(),
        "mixed": with(struct_of(json!({"inner": strings(&["a"])})), schemaless()),
    }))
}

fn leaves_and_sets() -> Vec<Case> {
    let [a, b, ab] = [json!({"a": "1"}), json!({"b": "1"}), json!({"a": "1", "b": "1"})];
    let set = |letters: &str| json!({"set": letters.chars().map(String::from).collect::<Vec<_>>()});
    vec![
        ("a second apply changes and adds", vec![Apply("x", json!({"a": "0"})), Apply("x", ab.clone())], ab.clone()),
        ("a dropped field goes", vec![Apply("x", ab.clone()), Apply("x", b.clone())], b.clone()),
        (
            "separate fields coexist",
            vec![Apply("x", a.clone()), Update("u", b.clone()), Apply("x", a.clone())],
            ab.clone(),
        ),
        (
            "an updated value conflicts",
            vec![Apply("x", a.clone()), Update("u", json!({"a": "2"})), Force("x", a.clone(), ".spec.a u")],
            a.clone(),
        ),
        (
            "a field that an update took stays when it is dropped",
            vec![Apply("x", json!({"a": "0"})), Update("u", a.clone()), Apply("x", b.clone())],
            ab.clone(),
        ),
        (
            "an equal value is shared, and stays for the other applier",
            vec![Apply("x", a.clone()), Apply("y", a.clone()), Apply("x", b.clone())],
            ab.clone(),
        ),
        (
            "a manager that loses its last field loses its entry",
            vec![Update("u", json!({"a": "0"})), Force("x", a.clone(), ".spec.a u")],
            a,
        ),
        ("a set takes the manifest's order", vec![Apply("x", set("abc")), Apply("x", set("cab"))], set("cab")),
        (
            "others' members keep their places",
            vec![Apply("x", set("ac")), Update("u", set("abcd")), Apply("x", set("aec"))],
            set("abecd"),
        ),
        (
            "to reorder is not to own",
            vec![Apply("x", set("ab")), Update("u", set("ba")), Apply("x", set("a"))],
            set("a"),
        ),
        ("a shared member stays", vec![Apply("x", set("ab")), Apply("y", set("b")), Apply("x", set("c"))], set("bc")),
        ("a member twice is refused", vec![Apply("x", set("a")), Refused("x", set("aa"))], set("a")),
    ]
}

fn keyed_lists() -> Vec<Case> {
    let keyed = |items: Value| json!({"keyed": items});
    let ports = |items: Value| json!({"ports": items});
    let [p, q] = [json!({"name": "p"}), json!({"name": "q"})];
    vec![
        (
            "a dropped item goes",
            vec![Apply("x", keyed(json!([p, q]))), Apply("x", keyed(json!([q])))],
            keyed(json!([q])),
        ),
        (
            "a shared item loses only the dropping applier's part",
            vec![
                Apply("x", keyed(json!([{"name": "p", "set": ["a"]}]))),
                Apply("y", keyed(json!([{"name": "p", "set": ["b"]}]))),
                Apply("x", keyed(json!([q]))),
            ],
            keyed(json!([{"name": "p", "set": ["b"]}, q])),
        ),
        (
            "an item goes with what an update put into it",
            vec![
                Apply("x", keyed(json!([p]))),
                Update("u", keyed(json!([{"name": "p", "a": "1"}]))),
                Apply("x", keyed(json!([q]))),
            ],
            keyed(json!([q])),
        ),
        (
            "an omitted key field has its default",
            vec![
                Apply("y", ports(json!([{"port": 1, "protocol": "TCP", "a": "1"}]))),
                Force(
                    "x",
                    ports(json!([{"port": 1, "a": "2"}, {"port": 1, "protocol": "UDP"}])),
                    r#".spec.ports[port=1,protocol="TCP"].a y"#,
                ),
            ],
            ports(json!([{"port": 1, "protocol": "TCP", "a": "2"}, {"port": 1, "protocol": "UDP"}])),
        ),
        (
            "keys that are equal by their defaults, or missing, are refused",
            vec![
                Apply("x", json!({"a": "1"})),
                Refused("x", ports(json!([{"port": 1}, {"port": 1, "protocol": "TCP"}]))),
                Refused("x", keyed(json!([{"a": "1"}]))),
            ],
            json!({"a": "1"}),
        ),
    ]
}

fn maps_and_structs() -> Vec<Case> {
    let pair = |fields: Value| json!({"pair": fields});
    let free = |fields: Value| json!({"free": fields});
    let a = json!({"a": "1"});
    vec![
        (
            "a new key replaces the old one with all that is in it",
            vec![
                Apply("x", json!({"maps": {"k": a}})),
                Update("u", json!({"maps": {"k": {"b": "1"}}})),
                Apply("x", json!({"maps": {"l": a}})),
            ],
            json!({"maps": {"l": a}}),
        ),
        ("a struct goes with its last field", vec![Apply("x", pair(a.clone())), Apply("x", a.clone())], a.clone()),
        (
            "a struct that is sent empty is left null",
            vec![Apply("x", pair(a.clone())), Apply("x", pair(json!({})))],
            pair(Value::Null),
        ),
        (
            "an emptied list may not be left null",
            vec![Apply("x", json!({"set": ["a"]})), Refused("x", json!({"set": null}))],
            json!({"set": ["a"]}),
        ),
        (
            "null removes only the applier's own",
            vec![Apply("x", pair(a.clone())), Update("u", pair(json!({"b": "1"}))), Apply("x", pair(Value::Null))],
            pair(json!({"b": "1"})),
        ),
        (
            "to own a struct is not to own what is in it",
            vec![
                Apply("y", pair(json!({}))),
                Apply("x", pair(json!({"a": "1", "b": "1"}))),
                Apply("x", pair(a.clone())),
            ],
            pair(a.clone()),
        ),
        (
            "an atomic struct conflicts and is replaced whole",
            vec![Apply("y", json!({"atomic": {"b": "1"}})), Force("x", json!({"atomic": a}), ".spec.atomic y")],
            json!({"atomic": a}),
        ),
        (
            "so is an atomic list",
            vec![Update("u", json!({"list": ["a", "b"]})), Force("x", json!({"list": ["a"]}), ".spec.list u")],
            json!({"list": ["a"]}),
        ),
        (
            "with no schema, a list is atomic and a map is not",
            vec![
                Update("u", free(json!({"k": {"list": [1], "a": 1}}))),
                Force("x", free(json!({"k": {"list": [2]}})), ".spec.free.k.list u"),
            ],
            free(json!({"k": {"list": [2], "a": 1}})),
        ),
        (
            "with no schema, a map can become a scalar",
            vec![Update("u", free(json!({"k": a}))), Force("x", free(json!({"k": 1})), ".spec.free.k u")],
            free(json!({"k": 1})),
        ),
        (
            "an unshared branch goes, and a shared one stays",
            vec![
                Apply("x", free(json!({"k": {"l": a}, "m": {"l": a}}))),
                Apply("y", free(json!({"m": {"n": 1}}))),
                Apply("x", a.clone()),
            ],
            json!({"a": "1", "free": {"m": {"n": 1}}}),
        ),
        (
            "an unknown field is accepted inside what preserves them, and only there",
            vec![
                Apply("x", json!({"mixed": {"other": 1, "inner": {"a": "1", "unknown": 1}}})),
                Refused("x", pair(json!({"unknown": 1}))),
            ],
            json!({"mixed": {"other": 1, "inner": a}}),
        ),
    ]
}

#[track_caller]
fn assert_ends(ending: Result<Ending, String>, expected: Ending, what: &str) {
    assert_eq!(ending.unwrap_or_else(|disagreement| panic!("{what}: {disagreement}")), expected, "{what}");
}

fn conflicts(all: &[&str]) -> Ending {
    Ending::Conflicts(all.iter().map(|conflict| (*conflict).into()).collect())
}

#[test]
fn each_rule_holds_at_one_version_and_across_two() {
    let cluster = Cluster::shared();
    let kind = install_edition(&cluster, &cluster.group(), &schema(), 0);
    let cases = [leaves_and_sets(), keyed_lists(), maps_and_structs()].concat();

    in_parallel(2 * cases.len(), |number| {
        let (what, steps, expected) = &cases[number / 2];
        let at = |step: usize, spec: &Value| {
            let version = if number % 2 == 1 && step % 2 == 1 { "v1" } else { "v2" };
            let mut object = widget(&cluster.group(), version, &format!("o{number}"), json!({}));
            object["spec"] = spec.clone();
            object
        };
        cluster.create_as("maker", &with(at(0, &json!({})), json!({"spec": null, "metadata": {"labels": {"a": "1"}}})));
        for (position, step) in steps.iter().enumerate() {
            let (manager, spec, ending) = match step {
                Apply(manager, spec) => (manager, spec, Ending::Applied),
                Force(manager, spec, conflict) => (manager, spec, conflicts(&[conflict])),
                Refused(manager, spec) => (manager, spec, Ending::Refused),
                Update(manager, spec) => {
                    cluster.patch_as(manager, &at(position, spec), json!({"spec": spec}));
                    continue;
                }
            };
            assert_ends(apply_both(&cluster, &kind, manager, &at(position, spec), true), ending, what);
        }
        assert_eq!(&cluster.get(&at(0, expected))["spec"], expected, "{what}");
    });
}

#[test]
fn a_new_schema_folds_what_becomes_atomic_and_leaves_unowned_what_stops_being_so() {
    let cluster = Cluster::shared();
    let thing = |spec| widget(&cluster.group(), "v2", "w", spec);
    install_edition(&cluster, &cluster.group(), &schema(), 0);
    cluster.apply_as("y", &thing(json!({"pair": {"a": "1"}, "atomic": {"a": "1"}, "list": ["a"]})));
    let flipped = json!({
        "pair": {"x-kubernetes-map-type": "atomic"}, "atomic": {"x-kubernetes-map-type": null},
        "list": {"x-kubernetes-list-type": "set"},
    });
    let kind = install_edition(&cluster, &cluster.group(), &with(schema(), json!({"properties": flipped})), 1);
    let next = thing(json!({"pair": {"b": "1"}, "atomic": {"a": "2"}, "list": ["b"]}));

    assert_ends(apply_both(&cluster, &kind, "x", &next, true), conflicts(&[".spec.pair y"]), "the first apply");

    assert_eq!(cluster.get(&next)["spec"], json!({"pair": {"b": "1"}, "atomic": {"a": "2"}, "list": ["a", "b"]}));
}

#[test]
fn an_entry_at_a_lost_version_fails_every_apply_to_a_custom_resource_and_is_dropped_from_a_built_in_one() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    let current = widget(&cluster.group(), "v2", "w", json!({"a": "2"}));
    install_edition(&cluster, &cluster.group(), &schema(), 0);
    cluster.create_as("old", &widget(&cluster.group(), "v1", "w", json!({"b": "1"})));
    cluster.install(&widget_crd(&cluster.group(), &[("v2", schema())]));
    wait_until("the version is lost", || cluster.try_apply_as("x", &current, "?dryRun=All").is_err());
    let kind = model_of(&cluster, &current, &[current["apiVersion"].as_str().unwrap()]);
    assert_ends(apply_both(&cluster, &kind, "x", &current, true), Ending::Refused, "a custom resource");

    let mut old = cluster.try_create_as("old", &with_replicas(web.clone(), 5)).unwrap();
    cluster.delete(&web);
    old["metadata"]["managedFields"][0]["apiVersion"] = json!("extensions/v1beta1");
    cluster.seed(
        &format!("deployments/{}/web", cluster.namespace),
        &with(old, json!({"metadata": {"resourceVersion": null}})),
    );
    let kind = model_of(&cluster, &web, &["apps/v1"]);
    assert_ends(apply_both(&cluster, &kind, "x", &with_replicas(web.clone(), 2), false), Ending::Applied, "a built-in");
    assert_eq!(managers(&cluster.get(&web)), ["x/Apply"]);
}

#[test]
fn items_that_share_a_key_are_one_value() {
    let cluster = Cluster::shared();
    let kind = model_of(&cluster, &deployment("web"), &["apps/v1"]);
    let with_env = |name: &str, variables: &[(&str, &str)]| {
        let env: Value = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        with_pod(deployment(name), json!({"containers": [with(container("app"), json!({"env": env}))]}))
    };
    let twice = [("A", "1"), ("A", "2")];
    let conflict = conflicts(&[r#".spec.template.spec.containers[name="app"].env[name="A"] u"#]);
    for (name, next, ending, left) in [
        ("unrelated", &[("B", "1")][..], Ending::Applied, 3),
        ("like-one-copy", &[("A", "2")], conflict, 1),
        ("both-copies", &twice, Ending::Refused, 2),
    ] {
        cluster.apply_as("x", &with_env(name, &[("A", "0")]));
        cluster.patch_as("u", &deployment(name), with_env(name, &twice));

        assert_ends(apply_both(&cluster, &kind, "x", &with_env(name, next), true), ending, name);

        assert_eq!(
            pod(&cluster.get(&deployment(name)))["containers"][0]["env"].as_array().unwrap().len(),
            left,
            "{name}"
        );
    }
}

#[test]
fn kubectl_is_forgiven_its_conflicts_only_by_a_sound_annotation_on_a_sound_object() {
    let cluster = Cluster::shared();
    let kind = model_of(&cluster, &deployment("web"), &["apps/v1"]);
    let twice = json!({"spec": {"template": {"spec": {"imagePullSecrets": [{"name": "p"}, {"name": "p"}]}}}});
    let conflict = || conflicts(&[".spec.replicas old"]);
    for (name, in_object, in_annotation, ending) in [
        ("sound", json!({}), json!({}), Ending::Applied),
        ("changed-since", json!({"spec": {"replicas": 4}}), json!({}), conflict()),
        ("duplicates", twice, json!({}), conflict()),
        ("unknown-field", json!({}), json!({"spec": {"unknown": 1}}), conflict()),
        ("other-version", json!({}), json!({"apiVersion": "apps/v1beta2"}), conflict()),
    ] {
        let old = with_replicas(deployment(name), 5);
        let annotations = json!({LAST_APPLIED_KEY: with(old.clone(), in_annotation).to_string()});
        cluster.create_as("old", &with(with(old, in_object), json!({"metadata": {"annotations": annotations}})));

        assert_ends(apply_both(&cluster, &kind, "kubectl", &with_replicas(deployment(name), 2), true), ending, name);
    }
}

#[test]
fn what_no_one_can_own_is_ignored_or_is_a_precondition() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    let kind = model_of(&cluster, &web, &["apps/v1"]);
    let first = cluster.apply_as("x", &web);
    cluster.try_patch_as("u", &web, "/status", json!({"status": {"observedGeneration": 1}})).unwrap();
    let current = cluster.get(&web)["metadata"]["resourceVersion"].clone();
    for (extra, ending) in [
        (json!({"metadata": {"resourceVersion": current, "uid": first["metadata"]["uid"]}}), Ending::Applied),
        (json!({"status": {"observedGeneration": 2}}), Ending::Applied),
        (json!({"metadata": {"generation": 7, "creationTimestamp": "2020-01-01T00:00:00Z"}}), Ending::Applied),
        (json!({"metadata": {"resourceVersion": first["metadata"]["resourceVersion"]}}), Ending::Refused),
        (json!({"metadata": {"uid": "another"}}), Ending::Refused),
        (json!({"metadata": {"managedFields": entries(&first)}}), Ending::Refused),
        (json!({"metadata": {"managedFields": []}}), Ending::Refused),
    ] {
        assert_ends(
            apply_both(&cluster, &kind, "x", &with(web.clone(), extra.clone()), true),
            ending,
            &extra.to_string(),
        );
    }
}

#[test]
fn a_raw_extension_is_one_value() {
    let cluster = Cluster::shared();
    let revision = |data| object("apps/v1", "ControllerRevision", "r", json!({"revision": 1, "data": data}));
    let kind = model_of(&cluster, &revision(json!({})), &["apps/v1"]);
    cluster.create_as("u", &revision(json!({"a": 1})));

    assert_ends(apply_both(&cluster, &kind, "x", &revision(json!({"a": 2})), true), conflicts(&[".data u"]), "data");
}

#[test]
fn of_the_two_entries_that_an_idle_scale_leaves_the_last_counts() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    let kind = model_of(&cluster, &web, &["apps/v1"]);
    cluster.create_as("old", &web);
    cluster.try_patch_as("u", &web, "/scale", json!({"spec": {"replicas": 1}})).unwrap();
    assert_eq!(managers(&cluster.get(&web)), ["old/Update", "old/Update"]);

    apply_both(&cluster, &kind, "x", &with_replicas(web, 2), true).unwrap();
}
