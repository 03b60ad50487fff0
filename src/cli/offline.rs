//! `plan --objects`: the rewrite and its holds for a dump, with no cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::report::{Outcome, Tense};
use crate::{
    api::{Counts, Mode, StaleVersions},
    engine::{Definition, Role, Roster, Row},
    input::DumpedObject,
    rewrite::KindModel,
    text::some_of,
};

pub fn plan(definitions: Vec<Definition>, objects: &[DumpedObject]) -> Vec<Outcome> {
    let definitions: Vec<_> = definitions.into_iter().map(Arc::new).collect();
    let namespaces = objects.iter().filter(|object| object.kind.group.is_empty() && object.kind.kind == "Namespace");
    let namespaces: BTreeMap<_, _> =
        namespaces.map(|namespace| (namespace.metadata.name.as_str(), &namespace.metadata)).collect();
    definitions.iter().for_each(|definition| definition.select_namespaces(namespaces.values().copied()));
    let planned = definitions.iter().filter(|definition| definition.spec.mode != Mode::Revert);
    let mut roster = Roster(planned.map(|definition| (definition.clone(), Role::Planned)).collect());
    let plan_one = |definition: &Arc<Definition>| {
        let (mut summary, mut rows, mut managers) = (Counts::default(), Vec::new(), BTreeSet::new());
        let error = obstacle(definition, objects, |name| namespaces.contains_key(name));
        for object in objects.iter().filter(|_| error.is_none()) {
            let model = KindModel::by_name(&object.kind.group, &object.kind.kind, &object.api_version);
            if definition.selects(&model, &object.metadata) {
                summary.scanned += 1;
                managers.extend(object.metadata.managed_fields.iter().map(|entry| entry.manager.as_str()));
                rows.extend(Row::offline(definition, &roster, &model, &object.metadata));
            }
        }
        rows.iter().for_each(|row| row.state.count_in(&mut summary));
        roster.note_planned(&definition.name, &rows);
        let kinds: BTreeSet<_> = objects.iter().map(|object| &object.kind).collect();
        let hint = match () {
            () if error.is_some() => None,
            () if definition.spec.stale_versions != StaleVersions::Hold => {
                Some("spec.staleVersions is left out of this plan: only a cluster knows which versions it has.".into())
            }
            () if summary.scanned == 0 => {
                Some(format!("No object in the dump is in scope. Its kinds: {}.", some_of(kinds, 20)))
            }
            () if rows.is_empty() => Some(format!("No entry matches. Managers seen: {}.", some_of(managers, 30))),
            () => None,
        };
        Outcome {
            definition: definition.clone(),
            tense: Tense::Planned,
            summary,
            written: 0,
            rows,
            hint,
            warnings: Vec::new(),
            error,
        }
    };
    definitions.iter().map(plan_one).collect()
}

fn obstacle(definition: &Definition, objects: &[DumpedObject], has_namespace: impl Fn(&str) -> bool) -> Option<String> {
    if definition.spec.mode == Mode::Revert {
        return Some("A revert works from the journal, which is in the cluster. Plan it without --objects.".into());
    }
    definition.spec.namespace_selector.as_ref()?;
    let is_target = |object: &&DumpedObject| {
        definition.spec.targets.iter().any(|target| target.covers(&object.kind.group, &object.kind.kind))
    };
    let mut namespaces = objects.iter().filter(is_target).map(|object| &object.metadata.namespace);
    let missing = namespaces.find(|name| !name.is_empty() && !has_namespace(name))?;
    Some(format!(
        "spec.namespaceSelector needs the labels of namespace {missing}. Add `kubectl get namespaces -o yaml` as another --objects."
    ))
}
