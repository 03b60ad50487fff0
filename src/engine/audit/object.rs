//! Explains one object, and tells what migrations have done to it.

use std::collections::BTreeSet;

use super::JournalsRead;
use crate::{
    api::Notice,
    audit::{Explanation, explain},
    cluster::{ApiError, Reader, Resource},
    migration::{follow::Inherited, ownership::holds},
    object::{Object, ObjectKey},
    probe::{Evidence, Need},
    sources::DumpedObject,
    ssa::{Entries, KindModel, Path},
    store::Store,
};

pub struct ObjectAudit {
    pub kind: KindModel,
    pub object: Object,
    /// Or the entry that can't be read.
    pub explanation: Result<Explanation, Notice>,
    /// Those whose writes to it have not been reverted.
    pub migrations: Vec<String>,
    pub inherited: Vec<Inherited>,
    pub pruned: Vec<Pruned>,
}

/// What an apply has removed after one migration.
pub struct Pruned {
    pub migration: String,
    pub paths: BTreeSet<Path>,
    /// Also if we may not look for backups, since someone else can still restore them.
    pub may_have_backup: bool,
}

impl ObjectAudit {
    pub async fn run(reader: &Reader, store: &Store, resource: &Resource, key: &ObjectKey) -> Result<Self, ApiError> {
        let past = JournalsRead::read(store).await;
        let histories = &past.histories;
        let kind = &resource.model;
        let question =
            |evidence: &Evidence| Self::new(kind, histories.inherited(&evidence.object().metadata, kind), evidence);
        let mut audit = reader.examine(resource, key, question).await?;
        if let Ok(explanation) = &mut audit.explanation {
            explanation.unchecked.extend(past.unchecked());
        }
        let metadata = &audit.object.metadata;
        let entries = Entries::parse(&metadata.managed_fields).unwrap_or_default();
        let written = histories.open_intents(metadata).into_iter().filter(|(_, open)| open.was_written(&entries));
        audit.migrations = written.map(|(name, _)| name).collect();
        audit.migrations.dedup();
        for (migration, paths) in histories.pruned(metadata, kind) {
            let may_have_backup = store.backups().exist(&migration).await != Ok(false);
            audit.pruned.push(Pruned { migration, paths, may_have_backup });
        }
        Ok(audit)
    }

    pub fn of_dumped(dumped: DumpedObject) -> Self {
        let kind = KindModel::by_name(&dumped.kind.group, &dumped.kind.kind, &dumped.api_version);
        let evidence = Evidence::new(dumped.metadata.into());
        let mut audit = evidence.without_server(|evidence| Self::new(&kind, Vec::new(), evidence));
        if let Ok(explanation) = &mut audit.explanation {
            explanation.unchecked.push("which migrations have written it, since that needs a cluster".into());
        }
        audit
    }

    fn new(kind: &KindModel, inherited: Vec<Inherited>, evidence: &Evidence) -> Result<Self, Need> {
        let object = evidence.object().clone();
        let explanation = match Entries::parse(&object.metadata.managed_fields) {
            Ok(entries) => Ok(explain(kind, &entries, &inherited, evidence)?),
            Err(entry) => Err(holds::unreadable(&entry)),
        };
        Ok(Self { kind: kind.clone(), object, explanation, migrations: Vec::new(), inherited, pruned: Vec::new() })
    }
}
