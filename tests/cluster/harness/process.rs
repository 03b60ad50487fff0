//! A background process that ends with the test, or with the test process if that is killed.

use std::{
    fs::{
        File, {self},
    },
    process::{Child, Command, Stdio},
};

use super::eventually;

pub struct Process {
    child: Child,
    watchdog: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(log.path()).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let script = format!("trap '' INT TERM; read -r _; kill -9 {}", child.id());
        let mut watchdog = Command::new("sh");
        let watchdog = watchdog.args(["-c", &script]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { child, watchdog, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status().unwrap().success());
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap().ok_or("the process ends")).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            process.kill().ok();
            process.wait().ok();
        }
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- the end of the log of process {}:\n{}",
                self.id(),
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            );
        }
    }
}
