//! Leader election between real processes.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::harness::*;

fn leads(operator: &Operator) -> bool {
    operator.metric("ssa_migrator_leader", &[]) == 1.0
}

fn lease(cluster: &Cluster) -> Value {
    cluster.get(&object(
        "coordination.k8s.io/v1",
        "Lease",
        "ssa-migrator",
        json!({"metadata": {"namespace": cluster.state_namespace()}}),
    ))
}

#[test]
fn a_standby_writes_nothing_and_takes_over_in_mid_run() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(200);
    let before = cluster.config_maps();
    let proxy = cluster.proxy();
    let first = cluster.candidate("--writes-per-second 3");
    wait_until("the first leads", || leads(&first));
    let mut second = cluster.candidate(&format!("--writes-per-second 3 {}", proxy.flag));
    wait_until("the standby is ready", || second.get("/readyz").0 == 200);
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until_count("migrated", 3);
    assert_eq!(proxy.count(|seen| seen.method != "GET"), 0);

    drop(first);
    wait_until("the second writes", || proxy.writes() >= 3);

    second.process.signal("TERM");
    assert_eq!(second.process.exit_code(), Some(0));
    // With no holder, no one has to wait for the Lease to run out.
    assert_eq!(lease(&cluster)["spec"]["holderIdentity"], Value::Null);
    let _third = cluster.candidate("--writes-per-second 0");
    migration.until_migrated(200);
    migration.edit(json!({"mode": "Revert"})).until("Reverted");
    assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
}

#[test]
fn a_leader_that_cannot_renew_stops_before_another_starts_and_later_stands_by() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(200);
    let cut_off = cluster.proxy();
    let healthy = cluster.proxy();
    let first = cluster.candidate(&format!("--writes-per-second 3 {}", cut_off.flag));
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until_count("migrated", 1);
    let [succeeded, overlapped] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let flag = succeeded.clone();
    let seen_flag = succeeded.clone();
    let overlap = overlapped.clone();
    healthy.inject(move |seen| {
        flag.fetch_or(seen.method == "PUT", SeqCst);
        Fault::None
    });
    let second = cluster.candidate(&format!("--writes-per-second 0 {}", healthy.flag));

    cut_off.inject(move |seen| {
        overlap.fetch_or(seen.method != "GET" && seen_flag.load(SeqCst), SeqCst);
        if seen.url.contains("/leases") { Fault::Hang } else { Fault::None }
    });

    migration.until_migrated(200);
    assert!(leads(&second) && !leads(&first) && !overlapped.load(SeqCst));
    assert_eq!((first.get("/healthz").0, first.get("/readyz").0), (200, 503));
    cut_off.heal();
    wait_until("it is a standby again", || first.get("/readyz").0 == 200);
}
