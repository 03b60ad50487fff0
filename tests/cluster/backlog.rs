//! A backlog of objects is read by list pages, and singly wherever that does not work.

use crate::harness::*;

fn is_single_read(seen: &Seen) -> bool {
    seen.method == "GET" && seen.url.contains("/configmaps/")
}

fn is_first_whole_page(seen: &Seen) -> bool {
    seen.url.contains("/configmaps?limit=8")
}

fn assert_all_cured(cluster: &Cluster, objects: usize) {
    let all = cluster.list(&config_map("any", &[]));
    assert_eq!(all.iter().filter(|object| managers(object) == ["app/Apply"]).count(), objects);
    assert_eq!(keys(&cluster.apply_as("app", &config_map(name(&all[0]), &["keep"]))), ["keep"]);
}

#[test]
fn a_backlog_needs_no_read_for_each_object() {
    let cluster = Cluster::shared();
    let spec = config_maps(json!({}));
    cluster.stuck_config_maps(120);
    let proxy = cluster.proxy();

    cluster.cli_with(&format!("migrate --writes-per-second 0 {}", proxy.flag), &spec).ok();

    assert_eq!((proxy.count(is_first_whole_page), proxy.count(is_single_read), proxy.writes()), (1, 0, 120));
    assert_all_cured(&cluster, 120);
}

#[test]
fn a_page_that_fails_is_not_tried_again() {
    let cluster = Cluster::shared();
    let spec = config_maps(json!({}));
    cluster.stuck_config_maps(60);
    let proxy = cluster.proxy();
    proxy.inject(|seen| if is_first_whole_page(seen) { Fault::Status(500) } else { Fault::None });

    cluster.cli_with(&format!("migrate --writes-per-second 0 {}", proxy.flag), &spec).ok();

    assert_eq!((proxy.count(is_first_whole_page), proxy.count(is_single_read)), (1, 60));
    assert_all_cured(&cluster, 60);
}

#[test]
fn an_object_that_changes_after_its_page_was_read_is_planned_again() {
    let cluster = Cluster::shared();
    let spec = config_maps(json!({}));
    cluster.stuck_config_maps(60);
    let proxy = cluster.proxy();
    let last = cluster.list(&config_map("any", &[])).pop().unwrap();
    let (arrived, release) = proxy.catch_write();

    std::thread::scope(|scope| {
        scope.spawn(|| cluster.cli_with(&format!("migrate --writes-per-second 0 {}", proxy.flag), &spec).ok());
        arrived();
        cluster.patch_as("old", &last, json!({"data": {"late": "x"}}));
        release();
    });

    assert_all_cured(&cluster, 60);
    assert_eq!(keys(&cluster.apply_as("app", &config_map(name(&last), &["keep"]))), ["keep"]);
}

#[test]
fn a_sparse_backlog_is_read_singly() {
    let cluster = Cluster::shared();
    let spec = config_maps(json!({}));
    in_parallel(700, |number| drop(cluster.create_as("other", &config_map(&format!("a{number}"), &["a"]))));
    cluster.stuck_config_maps(60);
    let proxy = cluster.proxy();

    cluster.cli_with(&format!("plan {}", proxy.flag), &spec).ok();

    assert_eq!((proxy.count(|seen| seen.url.contains("limit=200")), proxy.count(is_single_read)), (1, 60));
}
