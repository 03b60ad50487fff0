//! Sums up one kind's objects as they stream past.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use jiff::Timestamp;

use super::{
    Remark, edits_under_helm_3,
    findings::{Concern, Finding, KindSurvey, ManagerUse, Note, PathCount, Writer},
    replica_keepers, shadows, tools, unrelated_appliers,
};
use crate::{
    api::{Operation, is_shared_name},
    fieldset::{Element, Path},
    object::{GroupKind, Metadata},
    ownership::{Entries, Takeover, WireEntry},
    schema::KindModel,
};

/// Past ten Update entries the server starts merging the oldest.
const MANY_ENTRIES: usize = 10;
const MANY_BYTES: usize = 32 << 10;
const EXAMPLES: usize = 3;
const COMMONEST_PATHS: usize = 5;
/// Bounds memory where every object has keys of its own.
pub const PATHS_COUNTED: usize = 2000;

/// A creator owns what the server filled in for it. Those fields are stuck too, but harmless, so they rank last.
const USUALLY_DEFAULTED: [&str; 22] = [
    "dnsPolicy",
    "imagePullPolicy",
    "internalTrafficPolicy",
    "kubectl.kubernetes.io/last-applied-configuration",
    "maxSurge",
    "maxUnavailable",
    "partition",
    "podManagementPolicy",
    "progressDeadlineSeconds",
    "protocol",
    "resources",
    "restartPolicy",
    "revisionHistoryLimit",
    "schedulerName",
    "securityContext",
    "sessionAffinity",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "type",
    "whenDeleted",
    "whenScaled",
];

pub struct Surveyor {
    model: KindModel,
    objects: u64,
    managers: BTreeMap<Writer, Tally>,
    findings: BTreeMap<Concern, Tally>,
    notes: BTreeMap<Remark, (Tally, BTreeSet<String>)>,
}

#[derive(Default)]
struct Tally {
    objects: u64,
    /// The number of the object that was counted last, so that an object with the same finding twice counts once.
    latest: u64,
    last_write: Option<Timestamp>,
    examples: Vec<String>,
    stuck: HashMap<Path, u64>,
    shared: HashMap<Path, u64>,
    only_annotated: u64,
    takeover: Option<Takeover>,
}

impl Tally {
    fn count(&mut self, number: u64, object: &Metadata) -> &mut Self {
        if std::mem::replace(&mut self.latest, number) != number {
            self.objects += 1;
            if self.examples.len() < EXAMPLES {
                self.examples.push(object.key().to_string());
            }
        }
        self
    }
}

impl Surveyor {
    pub fn new(model: KindModel) -> Self {
        Self { model, objects: 0, managers: BTreeMap::new(), findings: BTreeMap::new(), notes: BTreeMap::new() }
    }

    pub fn add(&mut self, object: &Metadata) {
        self.objects += 1;
        let entries = &object.managed_fields;
        for entry in entries {
            let writer = Writer::new(&entry.manager, entry.operation, &entry.subresource);
            let tally = self.managers.entry(writer).or_default().count(self.objects, object);
            tally.last_write = tally.last_write.max(entry.time);
            if is_shared_name(&entry.manager) {
                self.find(Concern::SharedName { manager: entry.manager.clone() }, object);
            }
            if self.model.is_stale(&entry.api_version) {
                if self.model.origin.has_known_versions() {
                    self.find(Concern::RemovedVersion { api_version: entry.api_version.clone() }, object);
                } else {
                    self.note(Remark::UncheckedVersion, &entry.manager, object);
                }
            }
        }
        // Each namespace's default ServiceAccount has no fields, and so no entries.
        if entries.is_empty() && !(self.model.kind == "ServiceAccount" && object.name == "default") {
            self.find(Concern::Untracked, object);
        }
        if entries.len() >= MANY_ENTRIES || entries.iter().map(WireEntry::size).sum::<usize>() >= MANY_BYTES {
            self.find(Concern::Bloat, object);
        }
        edits_under_helm_3(entries).for_each(|edit| self.note(Remark::EditedHelm3Release, &edit.manager, object));
        if entries.len() > 1 && entries.iter().any(|entry| entry.operation == Operation::Apply) {
            self.find_shadows(object);
        }
    }

    pub fn finish(self) -> KindSurvey {
        let managers = self.managers.into_iter();
        let managers =
            managers.map(|(writer, Tally { objects, last_write, .. })| ManagerUse { writer, objects, last_write });
        let findings = self.findings.into_iter().map(|(concern, tally)| Finding {
            concern,
            objects: tally.objects,
            examples: tally.examples,
            only_annotated: tally.only_annotated,
            takeover: tally.takeover,
            more_stuck_paths: tally.stuck.len().saturating_sub(COMMONEST_PATHS),
            more_shared_paths: tally.shared.len().saturating_sub(COMMONEST_PATHS),
            stuck_paths: commonest(tally.stuck),
            shared_paths: commonest(tally.shared),
        });
        let notes = (self.notes.into_iter()).map(|(remark, (Tally { objects, examples, .. }, managers))| Note {
            remark,
            managers,
            objects,
            examples,
        });
        let id = GroupKind { group: self.model.group, kind: self.model.kind };
        KindSurvey {
            id,
            objects: self.objects,
            managers: managers.collect(),
            findings: findings.collect(),
            notes: notes.collect(),
        }
    }

    fn find(&mut self, concern: Concern, object: &Metadata) -> &mut Tally {
        self.findings.entry(concern).or_default().count(self.objects, object)
    }

    fn note(&mut self, remark: Remark, manager: &str, object: &Metadata) {
        let (tally, managers) = self.notes.entry(remark).or_default();
        tally.count(self.objects, object);
        managers.insert(manager.into());
    }

    fn find_shadows(&mut self, object: &Metadata) {
        let Ok(entries) = Entries::parse(&object.managed_fields) else {
            self.find(Concern::Unreadable, object);
            return;
        };
        replica_keepers(&entries).for_each(|keeper| self.note(Remark::KeptReplicas, &keeper.manager, object));
        let shadows: Vec<_> = shadows(object, &entries).collect();
        for applier in unrelated_appliers(&entries, &shadows) {
            self.note(Remark::UnrelatedApplier, &applier.manager, object);
        }
        for shadow in shadows {
            let (legacy, applier) = (shadow.legacy, &shadow.applier.manager);
            // A tool that applies under a new name for each object counts as one.
            let tool = tools::known_succession(&legacy.manager, legacy.operation, applier);
            let apply_manager = tool.map_or(applier.as_str(), |tool| tool.target).into();
            let legacy = Writer::new(&legacy.manager, legacy.operation, &legacy.subresource);
            let tally = self.find(Concern::Shadow { legacy, apply_manager }, object);
            tally.only_annotated += u64::from(shadow.is_beside_an_annotator());
            tally.takeover = tally.takeover.or_else(|| Takeover::known(applier, shadow.legacy));
            for (counts, paths) in [(&mut tally.stuck, shadow.stuck), (&mut tally.shared, shadow.shared)] {
                for path in paths {
                    if counts.len() < PATHS_COUNTED || counts.contains_key(&path) {
                        *counts.entry(path).or_default() += 1;
                    }
                }
            }
        }
    }
}

fn commonest(counts: HashMap<Path, u64>) -> Vec<PathCount> {
    let is_default = |path: &Path| matches!(path.elements().last(), Some(Element::Field(name)) if USUALLY_DEFAULTED.contains(&&**name));
    let mut counts: Vec<_> =
        counts.into_iter().map(|(path, objects)| (is_default(&path), Reverse(objects), path)).collect();
    counts.sort();
    counts.into_iter().take(COMMONEST_PATHS).map(|(_, Reverse(objects), path)| PathCount { path, objects }).collect()
}
