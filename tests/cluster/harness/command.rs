//! Runs the binary, kubectl and Helm where they can see nothing of the user's own clusters.

use std::{
    ffi::OsStr,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use super::{Cluster, manifest, repository};

pub const BINARY: &str = env!("CARGO_BIN_EXE_ssa-migrator");

#[derive(Debug, PartialEq)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Installs the tool if need be.
pub fn tool(set: &str, program: &str) -> PathBuf {
    let folder = run(Command::new(repository().join("hack/tools.sh")).arg(set), "").ok();
    Path::new(folder.trim()).join(program)
}

pub fn isolated(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home).current_dir(home);
    command
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let input = input.as_ref().to_vec();
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Cluster {
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = isolated(program, self.dir.path());
        command.env("KUBECONFIG", &self.plane().kubeconfig);
        command
    }

    /// `line` is split at spaces. Subcommands that keep state get this test's state namespace.
    pub fn binary(&self, line: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(line.split_whitespace());
        if ["run", "diff", "plan", "migrate", "revert", "audit", "fix", "status", "restore"]
            .iter()
            .any(|verb| line.starts_with(verb))
            && !line.contains("--state-namespace")
        {
            command.args(["--state-namespace", &self.state_namespace()]);
        }
        command
    }

    pub fn cli(&self, line: &str) -> Output {
        run(&mut self.binary(line), "")
    }

    /// Gives the command a migration named `m` on standard input.
    pub fn cli_with(&self, line: &str, spec: &Value) -> Output {
        self.cli_with_named(line, "m", spec)
    }

    pub fn cli_with_named(&self, line: &str, name: &str, spec: &Value) -> Output {
        run(&mut self.binary(&format!("{line} -f -")), self.scoped(manifest(name, spec)).to_string())
    }

    /// Finds the command in our output that has all these words, and pastes it into a shell.
    #[track_caller]
    pub fn follow(&self, output: &str, words: &[&str]) -> Output {
        let mut commands = output.split(['\n', '`']).filter_map(|part| Some(part.split_once("ssa-migrator ")?.1));
        let found = commands.find(|command| words.iter().all(|word| command.contains(word)));
        let line = found.unwrap_or_else(|| panic!("no command with {words:?} in {output}"));
        // What advice leaves to the user: the file's name, and flags that every test needs.
        let mut line = format!("'{BINARY}' {}", line.replace("FILE", "next.json"));
        if !line.contains("--state-namespace") {
            line += &format!(" --state-namespace {}", self.state_namespace());
        }
        if line.contains("--manifests") && !line.contains(" -n ") {
            line += &format!(" -n {}", self.namespace);
        }
        run(self.command("sh").args(["-c", &line]), "")
    }

    /// Runs a subcommand on the manifests in `next.json`.
    pub fn cli_on_next(&self, line: &str) -> Output {
        self.cli(&format!("{line} --manifests next.json -n {}", self.namespace))
    }

    /// Carries out suggestions that are for the manifests in `next.json`.
    #[track_caller]
    pub fn carry_out(&self, suggestions: &str) {
        self.write_file("m.yaml", suggestions);
        self.cli_on_next("migrate -f m.yaml --mode Migrate --writes-per-second 0").ok();
    }

    pub fn plan(&self, spec: &Value) -> Value {
        self.cli_with("plan -o json", spec).json()
    }

    pub fn kubectl_program(&self) -> PathBuf {
        tool(&format!("kubernetes-{}", std::env::var("KUBERNETES_VERSION").unwrap_or("1.34.3".into())), "kubectl")
    }

    pub fn kubectl(&self, line: &str, input: impl ToString) -> Output {
        let mut command = self.command(self.kubectl_program());
        if !line.contains("-n ") {
            command.args(["-n", &self.namespace]);
        }
        run(command.args(line.split_whitespace()), input.to_string())
    }

    pub fn helm(&self, major: u8, line: &str) -> Output {
        let mut command = self.command(tool(&format!("helm-{major}"), "helm"));
        run(command.args(["-n", &self.namespace]).args(line.split_whitespace()), "")
    }
}
