//! Every sample, run on objects written under its names.

use crate::harness::*;

#[test]
fn each_sample_cures_objects_written_under_its_names() {
    let cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    let samples = repository().join("config/samples");
    let _operator = cluster.operator("");
    let hands = ["create", "edit", "patch", "replace", "label", "annotate", "set", "rollout", "run", "expose"]
        .map(|verb| format!("kubectl-{verb}"));
    let hands = hands.each_ref().map(String::as_str);
    let client_side = "kubectl-client-side-apply";
    let cases: [(&str, &str, &[&str], &str); 11] = [
        ("kubectl", "kubectl", &[client_side, "kubectl"], "kubectl"),
        ("kubectl-by-hand", "kubectl-by-hand", &hands, "my-deployer"),
        ("helm", "helm", &["helm"], "helm"),
        ("argo-cd", "argo-cd", &["argocd-controller", client_side], "argocd-controller"),
        ("flux", "flux-kustomize", &["kustomize-controller", client_side], "kustomize-controller"),
        ("flux", "flux-helm", &["helm-controller"], "helm-controller"),
        ("cert-manager", "cert-manager", &["cert-manager-certificates-issuing"], "cert-manager-certificates-issuing"),
        ("trust-manager", "trust-manager", &["trust-manager", "Go-http-client"], "trust-manager"),
        ("sveltos", "sveltos", &["application/apply-patch"], "kubectl"),
        ("terraform", "terraform", &["HashiCorp"], "Terraform"),
        ("pulumi", "pulumi", &["pulumi-kubernetes", "pulumi-resource-kubernetes"], "pulumi-kubernetes-3f9a"),
    ];
    cluster.install(&widget_crd("cert-manager.io", &[("v1", schemaless())]));
    assert_eq!(std::fs::read_dir(&samples).unwrap().count(), 12, "a new sample needs a case here");

    for (file, name, legacy, target) in cases {
        let manifest = |number: usize| match name {
            "cert-manager" => widget("cert-manager.io", "v1", name, json!({"a": "x"})),
            "sveltos" => widget_crd("sveltos.example.com", &[("v1", schemaless())]),
            _ => with(
                config_map(&format!("{name}-{number}"), &["keep"]),
                json!({"metadata": {"labels": {"trust.cert-manager.io/bundle": "b"}}}),
            ),
        };
        let has_stale_label = |object: Value| object["metadata"]["labels"]["stale"].is_string();
        for (number, legacy) in legacy.iter().enumerate() {
            let old = with(manifest(number), json!({"metadata": {"labels": {"stale": "x"}}}));
            let write = if name == "sveltos" { Cluster::apply_as } else { Cluster::create_as };
            write(&cluster, legacy, &old);
            backdate(&cluster, &old);
            assert!(has_stale_label(cluster.apply_as(target, &manifest(number))), "{name}");
        }

        let path = samples.join(format!("{file}.yaml"));
        cluster.cli(&format!("plan -f {}", path.display())).ok();
        cluster.kubectl(&format!("apply -f {}", path.display()), "").ok();
        let migration = cluster.migration(name);
        assert_eq!(migration.until("DryRunComplete")["summary"]["pending"], legacy.len(), "{name}");
        migration.edit(json!({"mode": "Migrate"})).until_migrated(legacy.len());
        migration.delete();

        assert!(
            (0..legacy.len()).all(|number| !has_stale_label(cluster.apply_as(target, &manifest(number)))),
            "{name}"
        );
    }
}

#[test]
fn the_sample_for_removed_versions_makes_applies_work_again() {
    let cluster = Cluster::shared();
    let manifest = widget_at_removed_version(&cluster);
    let sample = include_str!("../../config/samples/removed-versions.yaml").replace("example.com", &cluster.group());
    let _operator = cluster.operator("");

    cluster.kubectl("apply -f -", sample).ok();
    cluster.migration("removed-versions").edit(json!({"mode": "Migrate"})).until_migrated(1);

    assert_eq!(cluster.apply_as("app", &manifest)["spec"], json!({"a": "x", "b": "x"}));
}

#[test]
fn the_sample_for_edits_by_hand_lets_helm_4_upgrade_and_announces_what_that_takes() {
    let cluster = Cluster::shared();
    write_chart(&cluster);
    cluster.helm(3, "install web ./chart --set image=app:1").ok();
    for edit in ["set image deploy/web app=app:hotfix", "scale deploy/web --replicas 4", "label deploy/web by=hand"] {
        cluster.kubectl(edit, "").ok();
    }
    let audit = |what: &str| cluster.cli(&format!("audit {what} -n {} --exit-code", cluster.namespace)).ok();
    assert_mentions(audit("deploy"), &["kubectl, kubectl-label, kubectl-set", "helm-by-hand.yaml"]);
    assert_mentions(audit("deploy/web"), &["helm-by-hand.yaml"]);
    let sample = include_str!("../../config/samples/helm-by-hand.yaml");
    cluster.kubectl("apply --dry-run=server -f -", sample).ok();
    cluster.write_file("m.yaml", sample.replace("mode: DryRun", &format!("namespaces: [{}]", cluster.namespace)));
    let upgrade = "upgrade web ./chart --server-side=true --set image=app:2";
    assert_mentions(cluster.helm(4, upgrade).exits(1).stderr, &["conflict"]);

    assert_mentions(cluster.cli("plan -f m.yaml").ok(), &["- .metadata.labels.by"]);
    cluster.cli("migrate -f m.yaml").ok();

    cluster.helm(4, upgrade).ok();
    let web = cluster.get(&deployment("web"));
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["image"], "app:2");
    assert_eq!((&web["spec"]["replicas"], &web["metadata"]["labels"]["by"]), (&json!(2), &Value::Null));
}
