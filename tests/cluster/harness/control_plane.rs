//! Drives `hack/control-plane.sh`, which cleans up when its standard input closes, however we end.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::Mutex,
    time::Duration,
};

use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::client::ConfigExt;
use tower::{BoxError, ServiceBuilder};

use super::{RUNTIME, repository};

pub struct ControlPlane {
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    pub kubeconfig: PathBuf,
    pub client: kube::Client,
}

impl ControlPlane {
    pub fn start(apiserver_arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let mut script = Command::new(repository().join("hack/control-plane.sh"));
        script.args(apiserver_arguments).envs(environment.iter().copied());
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(script.stdout.take().unwrap());
        let mut kubeconfig = String::new();
        answers.read_line(&mut kubeconfig).unwrap();
        assert!(!kubeconfig.is_empty(), "the control plane did not start");
        let kubeconfig = PathBuf::from(kubeconfig.trim());
        let client = RUNTIME.block_on(async {
            let file = kube::config::Kubeconfig::read_from(&kubeconfig).unwrap();
            client(&kube::Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap())
        });
        Self { script: Mutex::new((script, answers)), kubeconfig, client }
    }

    pub fn command(&self, command: &str) {
        let (script, answers) = &mut *self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut answer = String::new();
        answers.read_line(&mut answer).unwrap();
        assert_eq!(answer, "done\n", "{command} failed");
    }

    pub fn url(&self) -> String {
        let file = kube::config::Kubeconfig::read_from(&self.kubeconfig).unwrap();
        file.clusters[0].cluster.as_ref().unwrap().server.clone().unwrap()
    }

    pub fn certificate(&self) -> PathBuf {
        self.kubeconfig.with_file_name("apiserver.crt")
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        self.script.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()).0.wait().ok();
    }
}

/// kube's own would keep an idle connection for 90 s, just as long as the server does, and so now and then send a
/// request into one that is closing. This one also has no retries, and takes no proxy from the environment.
fn client(config: &kube::Config) -> kube::Client {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let http = Client::builder(TokioExecutor::new())
        .pool_idle_timeout(Duration::from_secs(30))
        .build(config.rustls_https_connector_with_connector(tcp).unwrap());
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).layer(config.auth_layer().unwrap().unwrap());
    kube::Client::new(layers.map_err(BoxError::from).service(http), "default")
}
