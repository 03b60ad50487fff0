//! Finding and reaching the cluster.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

/// An HTTP proxy that takes every CONNECT to this test's server, and counts them.
fn tunnel(cluster: &Cluster) -> (String, Arc<AtomicUsize>, AbortOnDropHandle<()>) {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (address, used) = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicUsize::new(0)));
    let (server, count) = (cluster.plane().url().replace("https://", ""), used.clone());
    let task = RUNTIME.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            count.fetch_add(1, SeqCst);
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.unwrap() > 2 {}
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut server = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    (address, used, AbortOnDropHandle::new(task))
}

#[test]
fn a_proxy_is_used_where_kubectl_would_use_it() {
    let cluster = Cluster::shared();
    let (proxy, used, _tunnel) = tunnel(&cluster);
    let (local, with_scheme) = (cluster.plane().url(), format!("http://{proxy}"));
    // Reserved never to resolve, so only the proxy can reach it.
    let remote = "https://cluster.invalid";
    let audit = |server: &str, in_kubeconfig: Option<&str>, in_environment: &str| {
        let server = json!({
            "server": server, "proxy-url": in_kubeconfig, "tls-server-name": "kubernetes",
            "certificate-authority": cluster.plane().certificate(),
        });
        let kubeconfig = cluster.write_kubeconfig("proxied", server, json!({"token": cluster.token("anyone")}));
        run(cluster.binary("audit cm").env("KUBECONFIG", kubeconfig).env("HTTPS_PROXY", in_environment), "")
    };

    for (server, in_kubeconfig, in_environment, is_used) in [
        (remote, None, with_scheme.as_str(), true),
        (remote, None, &proxy, true),
        (&local, Some(with_scheme.as_str()), "", true),
        (&local, None, &with_scheme, false),
    ] {
        audit(server, in_kubeconfig, in_environment).ok();
        assert_eq!(used.swap(0, SeqCst) > 0, is_used, "{server} with {in_kubeconfig:?} and {in_environment}");
    }
    let refused = audit(remote, None, &format!("ftp://me:hunter2@{proxy}")).exits(1).stderr;
    assert!(refused.contains("HTTPS_PROXY") && !refused.contains("hunter2"), "{refused}");
}

#[test]
fn no_cluster_or_no_crd_is_one_clear_line() {
    let cluster = Cluster::fresh(&[]);
    let one_line = |output: Output, parts: &[&str]| {
        assert_eq!((output.code, output.stderr.lines().count()), (1, 1), "{output:?}");
        assert_mentions(output.stderr, parts);
    };
    one_line(cluster.cli("run"), &["CRD is not installed", "ssa-migrator crd"]);
    one_line(cluster.cli("plan m"), &["CRD is not installed"]);
    one_line(cluster.cli("run --context other"), &["other"]);
    one_line(run(isolated(BINARY, cluster.dir.path()).arg("run"), ""), &["--kubeconfig"]);
    cluster.plane().command("kill-apiserver");
    one_line(cluster.cli("run"), &["can't reach the cluster at https://127.0.0.1"]);
}
