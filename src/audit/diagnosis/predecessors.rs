//! Tells the manager that deployed an object before the applier from one that only adds to it.

use crate::{
    migration::forecast::is_only_metadata,
    probe::looks_defaulted,
    ssa::{Entries, Entry, FieldSet, KindModel, Path},
    tools::{self, is_system_name},
};

/// `sent` is what the applier's manifest sends, as it is stored.
pub fn predecessors<'a>(entries: &'a Entries, applier: &str, sent: &FieldSet, kind: &KindModel) -> Vec<&'a Entry> {
    // Metadata and defaults don't show who deployed the object: tools add labels of their own, and its creator owns the
    // defaults. So compare the other fields, and metadata only if the manifest has nothing else.
    let tells = |path: &Path| (is_only_metadata(sent) || !path.is_metadata()) && !looks_defaulted(kind, path);
    let mut content = sent.leaves();
    content.retain(|path| tells(path) && !kind.is_write_only(path));
    let last_apply = entries.applied_by(applier, "").and_then(|entry| entry.time);
    let is_predecessor = |entry: &&Entry| {
        let owned = kind.as_stored(&entry.fields);
        let shared = content.iter().filter(|path| owned.at(path).is_member()).count();
        let is_known =
            entry.manager == applier || tools::known_succession(&entry.manager, entry.operation, applier).is_some();
        let deploys = tools::is_deployer(&entry.manager);
        // A manifest that only labels or annotates is no heir to anyone's content.
        let could_inherit = !is_only_metadata(sent) || is_only_metadata(&entry.fields);
        let still_writes = last_apply.is_some() && entry.time > last_apply;
        could_inherit && (is_known || (deploys && shared > 0) || (shared * 2 > content.len() && !still_writes))
    };
    let others = entries.iter().filter(|entry| entry.subresource.is_empty() && !entry.is_applied_by(applier));
    others.filter(|entry| !is_system_name(&entry.manager)).filter(is_predecessor).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ssa::Operation;
    use crate::tools::kubectl::CLIENT_SIDE_APPLY;

    #[test]
    fn a_predecessor_is_known_or_owns_most_of_what_is_sent() {
        let fields = |paths: &[&str]| -> FieldSet {
            paths.iter().map(|path| Path::of_fields(&Vec::from_iter(path.split('.')))).collect()
        };
        let (whole, label): (&[&str], &[&str]) =
            (&["data.a", "data.b", "data.c", "metadata.labels.l"], &["metadata.labels.l"]);
        for (manager, owned, applier, sent, expected) in [
            ("old", &["data.a", "data.b"][..], "app", whole, true),
            ("controller", &["data.a", "data.z", "metadata.labels.l"], "app", whole, false),
            ("app", &["data.z"], "app", whole, true),
            (CLIENT_SIDE_APPLY, &["data.z"], "argocd-controller", whole, true),
            (CLIENT_SIDE_APPLY, &["data.z"], "add-on", whole, false),
            ("helm", &["data.a"], "app", whole, true),
            ("kube-controller-manager", whole, "app", whole, false),
            (CLIENT_SIDE_APPLY, whole, "kubectl", label, false),
            ("old", label, "app", label, true),
            ("controller", &["type", "data.key"], "app", &["type"], false),
        ] {
            let (api_version, subresource, time) = Default::default();
            let entry = Entry {
                manager: manager.into(),
                operation: Operation::Update,
                api_version,
                subresource,
                time,
                fields: fields(owned),
            };
            let entries = [entry].into_iter().collect();
            let kind = KindModel::by_name("", "Thing", "v1");
            assert_eq!(
                predecessors(&entries, applier, &fields(sent), &kind).len() == 1,
                expected,
                "{manager} {owned:?}"
            );
        }
    }
}
