//! Argo CD, in a sync with `ServerSideApply=true`.

use super::{
    Added::{Annotation, TrackingLabel},
    Exception, Live, Marks, PLAIN, Takeover, Tool, helm,
    kubectl::{CLIENT_SIDE_APPLY, SECOND_APPLY, applies_client_side},
    takeover::{TakeoverRule, When, upgrade},
};
use crate::ssa::{Entry, Operation::Update, Path};

pub const MANAGER: &str = "argocd-controller";
pub(super) const OLD_MANAGER: &str = "argocd-application-controller";
pub(super) const INSTANCE: &str = "app.kubernetes.io/instance";
pub(super) const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub(super) const HOOK: &str = "argocd.argoproj.io/hook";
pub(super) const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

pub(super) const TOOL: Tool = Tool {
    name: "Argo CD",
    manager: MANAGER,
    succeeds: &[(CLIENT_SIDE_APPLY, Update), (OLD_MANAGER, Update)],
    always_forces: true,
    adds: &[TrackingLabel, Annotation(TRACKING_ID), Annotation("argocd.argoproj.io/installation-id")],
    exception,
    keeps: |live| live.says(SYNC_OPTIONS, "Prune=false").then_some("it has the sync option Prune=false"),
    takeover: Some(Takeover(&TAKEOVER)),
    ..PLAIN
};

/// It takes the first before it applies. Then it runs kubectl's code, which takes the second.
const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Argo CD takes the entry of kubectl-client-side-apply, and each that owns the last-applied annotation, by \
           itself, in a server-side sync",
    takes: |entry| (!entry.is_apply() && entry.manager == CLIENT_SIDE_APPLY) || applies_client_side(entry),
    when: When::Always,
    before_applying: Some(|entries, manager| upgrade(entries, CLIENT_SIDE_APPLY, manager)),
    second_apply: Some(SECOND_APPLY),
    goes_by_last_applied: false,
};

fn exception(manifest: &Marks, live: Option<&Marks>) -> Option<Exception> {
    if manifest.says(HOOK, "Skip") {
        return Some(Exception::Skipped("it is annotated argocd.argoproj.io/hook: Skip"));
    }
    if manifest.get(HOOK).is_some() || manifest.get(helm::HOOK).is_some_and(|events| events != "crd-install") {
        return Some(Exception::Skipped("it is a hook, which Argo CD makes anew when it runs"));
    }
    let live = live?;
    if manifest.says(SYNC_OPTIONS, "Replace=true") || live.says(SYNC_OPTIONS, "Replace=true") {
        return Some(Exception::Unforeseeable("it has the sync option Replace=true, so Argo CD replaces it"));
    }
    let why = "it has the sync option ServerSideApply=false, so Argo CD applies it client-side";
    manifest.says(SYNC_OPTIONS, "ServerSideApply=false").then_some(Exception::Unforeseeable(why))
}

/// The value of the instance label, if Argo CD has set that to track the object. Since 3.0 it does so only on request,
/// and charts use the same label.
pub(super) fn tracking_label<'a>(live: &'a Live<'_>) -> Option<&'a str> {
    let label = live.marks.get(INSTANCE)?;
    let path = Path::of_fields(&["metadata", "labels", INSTANCE]);
    let own = live.entries.iter().filter(|entry| [MANAGER, OLD_MANAGER].contains(&entry.manager.as_str()));
    let owns_label = own.filter_map(|entry| Entry::parse(entry).ok()).any(|entry| entry.fields.at(&path).is_member());
    // The ID starts with the application's name, which a label may have to cut short.
    let is_application = live
        .marks
        .get(TRACKING_ID)
        .is_none_or(|id| id.starts_with(&format!("{label}:")) || (label.len() == 63 && id.starts_with(label)));
    (owns_label && is_application).then_some(label)
}
