//! Helm, which updates up to version 3, and can apply from version 4.

use super::{
    Added::{Annotation, Label},
    Takeover, TakeoverRule, Tool,
};

pub const MANAGER: &str = "helm";

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(super) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub(super) const TOOL: Tool = Tool {
    name: "Helm",
    manager: MANAGER,
    succeeds: &[],
    adds: &[Label(MANAGED_BY), Annotation(RELEASE_NAME), Annotation(RELEASE_NAMESPACE)],
    takeover: Some(Takeover::Helm),
};

pub(super) const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Helm 4 takes the old entry of helm by itself, in the upgrade to --server-side=true",
    takes: |entry| !entry.is_apply() && entry.manager == MANAGER,
};

/// What to tell someone who waits for `target` to apply, if that is Helm.
pub fn how_to_apply(target: &str) -> Option<&'static str> {
    let advice =
        "Helm applies only with --server-side=true: a plain upgrade of a client-side release stays client-side.";
    (target == MANAGER).then_some(advice)
}

/// What to do after a migration to `target`, if that is Helm.
pub fn next_step(target: &str) -> Option<&'static str> {
    (target == MANAGER).then_some("Then upgrade with --server-side=true, or a client-side release stays so.")
}

/// For a release that was edited by hand before Helm's first apply. `audit` is the command that takes the manifests.
pub fn advice_on_edits(audit: &str) -> String {
    format!(
        "Helm 4's upgrade with --server-side=true conflicts wherever such an edit differs from the chart. Its \
         --force-conflicts overwrites those. Or, with the output of `helm template`, {audit} cures that, and lists the \
         other edits. The sample helm-by-hand.yaml gives Helm all edits to four common kinds, and its next upgrade then \
         removes those that the chart lacks."
    )
}

/// For an object that Helm has updated and never applied.
pub fn advice_on_updates(audit: &str) -> String {
    format!(
        "That is normal for a client-side release. In a server-side one, an upgrade conflicts with \"helm\" itself. \
         With the output of `helm template`, {audit} cures that."
    )
}
