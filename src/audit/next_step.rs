//! Commands for the user to paste. Each repeats the flags that chose the cluster and the journal.

use std::path::{Path as FilePath, PathBuf};

use crate::{
    common::text::quoted,
    object::{GroupKind, ObjectKey},
    ssa::Path,
    tools::{ToolChoice, helm::Release},
};

#[derive(Clone)]
pub struct NextStep {
    flags: String,
}

fn flag(name: &str, value: &str) -> String {
    // After a space, a value with a leading hyphen would be taken for another flag.
    format!(" --{name}{}{}", if value.starts_with('-') { "=" } else { " " }, quoted(value))
}

/// Such as "deployment.apps/web -n shop".
fn arguments(kind: &GroupKind, key: &ObjectKey) -> String {
    let object = quoted(&format!("{}/{}", kind.to_string().to_lowercase(), key.name()));
    key.namespace().map_or(object.clone(), |namespace| format!("{object} -n {}", quoted(namespace)))
}

impl NextStep {
    pub fn new(flags: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Self {
        Self { flags: flags.into_iter().filter_map(|(name, value)| Some(flag(name, &value?))).collect() }
    }

    pub fn with_switch(self, name: &str) -> Self {
        Self { flags: format!("{} --{name}", self.flags) }
    }

    pub fn with_paths(mut self, paths: &[impl ToString]) -> Self {
        self.flags.extend(paths.iter().map(|path| flag("path", &path.to_string())));
        self
    }

    pub fn with_release(self, release: &Release) -> Self {
        Self { flags: self.flags + &flag("helm-release", &format!("{}/{}", release.stored_in, release.name)) }
    }

    pub fn with_tool(mut self, choice: ToolChoice) -> Self {
        self.flags.extend(choice.tool.map(|tool| flag("tool", &tool.to_string())));
        if choice.force_conflicts { self.with_switch("force-conflicts") } else { self }
    }

    pub fn audit(&self, kind: &GroupKind, object: &ObjectKey) -> String {
        format!("ssa-migrator audit {}{}", arguments(kind, object), self.flags)
    }

    pub fn fix(
        &self,
        kind: &GroupKind,
        object: &ObjectKey,
        to: Option<&str>,
        paths: &[Path],
        manifests: &[PathBuf],
    ) -> String {
        // Standard input is gone by then, so the user must put in a file's name.
        let name = |file: &PathBuf| {
            if file == FilePath::new("-") { "FILE".into() } else { file.to_string_lossy().into_owned() }
        };
        let manifests = manifests.iter().map(|file| flag("manifests", &name(file)));
        let own: String = to
            .map(|to| flag("to", to))
            .into_iter()
            .chain(paths.iter().map(|path| flag("path", &path.to_string())))
            .chain(manifests)
            .collect();
        format!("ssa-migrator fix {}{own}{}", arguments(kind, object), self.flags)
    }

    pub fn restore(&self, migration: &str, kind: &GroupKind, object: &ObjectKey) -> String {
        format!("ssa-migrator restore {} {}{}", quoted(migration), arguments(kind, object), self.flags)
    }

    pub fn revert(&self, migration: &str) -> String {
        format!("ssa-migrator revert {migration}{}", self.flags)
    }
}
