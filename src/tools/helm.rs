//! Helm, which updates up to version 3, and can apply from version 4.

use serde::Serialize;

use super::{
    Added::{Annotation, Label},
    Exception, Live, Marks, PLAIN, Takeover, Tool,
    takeover::{TakeoverRule, When, upgrade},
};
use crate::ssa::{Entries, Entry, Path};

pub const MANAGER: &str = "helm";
pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(super) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub(super) const HOOK: &str = "helm.sh/hook";
pub(super) const HOOK_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
pub(super) const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// What a release stands for where no other manifests are given.
pub const APPLIED_AGAIN: &str = "This is for applying each release's last manifest again, with --server-side=true. For a new version, add its --manifests.";

pub(super) const TOOL: Tool = Tool {
    name: "Helm",
    manager: MANAGER,
    adds: &[Label(MANAGED_BY, Some("Helm")), Annotation(RELEASE_NAME), Annotation(RELEASE_NAMESPACE)],
    exception,
    keeps,
    takeover: Some(Takeover(&TAKEOVER)),
    has_releases: true,
    checks_ownership: true,
    ..PLAIN
};

pub(super) const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Helm 4 takes the old entry of helm by itself, in the upgrade to --server-side=true",
    takes: |entry| !entry.is_apply() && entry.manager == MANAGER,
    when: When::ReleaseTurnsServerSide,
    before_applying: Some(|entries, manager| upgrade(entries, manager, manager)),
    second_apply: None,
    goes_by_last_applied: false,
};

/// What Helm's record tells of the next upgrade, besides the manifests.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub name: String,
    /// Where its record is.
    pub stored_in: String,
    /// That of manifests that name none. With Flux it can differ from `stored_in`.
    pub namespace: String,
    pub manager: &'static str,
    /// How the revision that the next upgrade starts from was applied.
    pub base_method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Csa,
    Ssa,
}

impl Release {
    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        match key {
            RELEASE_NAME => Some(&self.name),
            RELEASE_NAMESPACE => Some(&self.namespace),
            _ => None,
        }
    }
}

/// Why it refuses an object that is new to a release.
pub const NOT_THE_RELEASES: &str =
    "it exists, and is not marked as this release's. If nothing else deploys it, Helm's --take-ownership lets it in";

/// Whether Helm goes by this path to tell whose an object is.
pub fn is_ownership_mark(path: &Path) -> bool {
    let marks = [("labels", MANAGED_BY), ("annotations", RELEASE_NAME), ("annotations", RELEASE_NAMESPACE)];
    marks.iter().any(|(map, key)| Path::of_fields(&["metadata", map, key]).elements().starts_with(path.elements()))
}

/// Helm does not mark what comes from a chart's `crds/`, and never deletes it.
pub fn is_marked(live: &Marks) -> bool {
    live.get(RELEASE_NAME).is_some()
}

/// An upgrade applies a hook to a live object only if the hook's policy is to leave that in place.
fn exception(manifest: &Marks, live: Option<&Marks>) -> Option<Exception> {
    manifest.get(HOOK)?;
    let is_made_anew =
        manifest.get(HOOK_DELETE_POLICY).is_none() || manifest.says(HOOK_DELETE_POLICY, "before-hook-creation");
    let runs_in_upgrade = manifest.says(HOOK, "pre-upgrade") || manifest.says(HOOK, "post-upgrade");
    let is_applied = live.is_some() && runs_in_upgrade && !is_made_anew;
    (!is_applied).then_some(Exception::Skipped("it is a hook, which Helm makes anew when it runs"))
}

fn keeps(live: &Marks) -> Option<&'static str> {
    if live.get(HOOK).is_some() {
        return Some("it is a hook, which is no part of the release");
    }
    live.says(RESOURCE_POLICY, "keep").then_some("it is annotated helm.sh/resource-policy: keep")
}

/// Helm takes its old entry only when a release goes from client-side to server-side, and only its record says which
/// the release is. With no record at hand, an object shows a server-side one if Helm has applied it and has not updated it since.
pub(super) fn is_client_side(live: &Live<'_>, is_helm: impl Fn(&str) -> bool) -> bool {
    let entries = Entries::parse(live.entries).unwrap_or_default();
    let own = || entries.iter().filter(|entry| entry.subresource.is_empty() && is_helm(&entry.manager));
    let apply = own().find(|entry| entry.is_apply());
    let update = own().filter(|entry| !entry.is_apply()).max_by_key(|entry| entry.time);
    let (Some(apply), Some(update)) = (apply, update) else { return true };

    // A migration makes an Apply entry too, but it moves the mark there, where an apply shares it.
    let mark = Path::of_fields(&["metadata", "annotations", RELEASE_NAME]);
    let owns_mark = |entry: &Entry| entry.fields.at(&mark).is_member();
    let has_applied = live.has_applied || (owns_mark(apply) && owns_mark(update));
    !has_applied || update.time > apply.time
}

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

/// For a release that was edited by hand before Helm's first apply.
pub const ADVICE_ON_EDITS: &str = "Helm 4's upgrade with --server-side=true conflicts wherever such an edit differs from \
    the chart. Its --force-conflicts overwrites those. `ssa-migrator audit --helm-release '*' -A` shows both values, and \
    its --suggest hands over only what conflicts. The sample helm-by-hand.yaml gives Helm all edits to four common kinds, \
    and its next upgrade then removes those that the chart lacks.";

/// For an object that Helm has updated and never applied.
pub const ADVICE_ON_UPDATES: &str = "That is normal for a client-side release. In a server-side one, an upgrade conflicts \
    with \"helm\" itself. `ssa-migrator audit --helm-release '*' -A` tells which it is, and its --suggest writes the cure.";
