//! Runs the commands of a page of the manual, and holds their output against what the page shows.

use super::*;

/// A comment that stands for a step by the reader's own tool.
const OWN_STEP: &str = "# Now let your tool apply";

/// The fenced blocks of a page, each with its language, and without the indentation of a list.
pub fn fenced_blocks(page: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    let mut open: Option<(usize, String, String)> = None;
    for line in page.lines() {
        match (line.trim_start().strip_prefix("```"), &mut open) {
            (Some(language), None) => open = Some((line.find('`').unwrap(), language.into(), String::new())),
            (Some(_), Some(_)) => blocks.extend(open.take().map(|(_, language, text)| (language, text))),
            (None, Some((indent, _, text))) => *text += &format!("{}\n", line.get(*indent..).unwrap_or_default()),
            (None, None) => {}
        }
    }
    blocks
}

/// Each command of a `console` block, with the lines that it is shown to print.
fn shown_commands(block: &str) -> Vec<(String, Vec<&str>)> {
    let mut commands = Vec::<(String, Vec<&str>)>::new();
    for line in block.lines() {
        match (line.strip_prefix("$ "), commands.last_mut()) {
            (Some(command), _) => commands.push((command.into(), Vec::new())),
            (None, Some((command, _))) if command.ends_with(['\\', '|']) => *command += &format!("\n{line}"),
            (None, Some((_, output))) => output.push(line),
            (None, None) => panic!("{line:?} follows no command"),
        }
    }
    commands
}

/// Columns may differ in width, and `...` stands for any text within a line, or for any lines.
fn is_shown_as(printed: &str, shown: &[&str]) -> bool {
    let squeeze = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let printed = Vec::from_iter(printed.lines().map(squeeze)).join("\n");
    let shown = Vec::from_iter(shown.iter().map(|line| squeeze(line))).join("\n");
    let mut parts = shown.split("...").map(|part| part.trim());
    let Some(mut rest) = printed.trim().strip_prefix(parts.next().unwrap()) else { return false };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = if part.is_empty() { "" } else { after };
    }
    rest.is_empty()
}

/// Holds each `console` block of a page against a transcript in which the same commands have run in that order.
#[track_caller]
pub fn assert_shown_in(transcript: &str, page: &str) {
    let mut rest = transcript;
    for (_, block) in fenced_blocks(page).iter().filter(|(language, _)| language == "console") {
        for (command, shown) in shown_commands(block) {
            rest = rest.split_once(&format!("$ {command}\n")).unwrap_or_else(|| panic!("{command} was not run")).1;
            let is_output = |line: &&str| !line.starts_with("$ ") && !line.starts_with("# ");
            let output = Vec::from_iter(rest.lines().take_while(is_output)).join("\n");
            assert!(is_shown_as(&output, &shown), "$ {command}\n{output}\nbut the page shows\n{}", shown.join("\n"));
        }
    }
}

impl Cluster {
    /// Runs a line in bash, with the binary, kubectl and Helm 4 on the path. Standard error is part of the output.
    pub fn shell(&self, script: &str) -> Output {
        let programs = [BINARY.into(), self.kubectl_program(), tool("helm-4", "helm")];
        let folders = programs.map(|program| program.parent().unwrap().display().to_string()).join(":");
        let mut bash = self.command("bash");
        bash.env("PATH", format!("{folders}:{}", std::env::var("PATH").unwrap()));
        run(bash.args(["-eo", "pipefail", "-c", &format!("exec 2>&1\n{script}")]), "")
    }

    /// An `sh` block must succeed, and a `console` block must print what it shows. Returns all that was printed.
    #[track_caller]
    pub fn run_as_shown(&self, page: &str, own_step: &dyn Fn()) -> String {
        let mut printed = String::new();
        for (language, block) in fenced_blocks(page) {
            if language == "sh" {
                for (number, script) in block.split(OWN_STEP).enumerate() {
                    if number > 0 {
                        own_step();
                    }
                    printed += &self.shell(&format!("{}{script}", if number > 0 { "#" } else { "" })).ok();
                }
            } else if language == "console" {
                for (command, shown) in shown_commands(&block) {
                    let output = self.shell(&command).stdout;
                    assert!(
                        is_shown_as(&output, &shown),
                        "$ {command}\n{output}\nbut the page shows\n{}",
                        shown.join("\n")
                    );
                    printed += &output;
                }
            }
        }
        assert!(page.contains("```sh") || page.contains("```console"), "the page has no command");
        printed
    }
}
