//! One manifest as a tool sends it, and the applies that the tool makes of it.

use std::{ops::Deref, sync::Arc};

use serde_json::{Value, json};

use super::{
    Added, Exception, Marks, Takeover, Tool, argo_cd, helm,
    takeover::{FirstApply, When},
};
use crate::ssa::{self, Conflict, Entries, FieldSet, KindModel, Path, Refusal, Sent, WireEntry};

/// A tool as the user runs it.
#[derive(Clone, Debug)]
pub struct Applier {
    pub tool: &'static Tool,
    pub forces: bool,
    pub release: Option<Arc<helm::Release>>,
}

/// What a tool's steps depend on in the live object, before any migration. The default is no object.
#[derive(Default)]
pub struct Live<'a> {
    pub marks: Marks,
    pub entries: &'a [WireEntry],
    /// A journal shows that the tool has applied since a migration.
    pub has_applied: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    sent: Sent,
    forces: bool,
    /// `None` also where the tool leaves it out for this object.
    takeover: Option<Takeover>,
}

/// What a tool's applies make of an object, before the server's defaults, validation and admission.
pub struct ToolResult {
    /// The result of the first apply. If the server rejects it, the tool stops, and has taken nothing over.
    pub first: Value,
    /// None if the tool forces.
    pub conflicts: Vec<Conflict>,
    /// The result of a second apply, after a takeover.
    pub second: Option<Value>,
    /// Whether the first apply is stored. The tool then succeeds even if the second is rejected.
    pub first_is_stored: bool,
}

impl Applier {
    /// `live` is `None` if there is no such object yet.
    pub fn exception(&self, manifest: &Marks, live: Option<&Marks>) -> Option<Exception> {
        (self.tool.exception)(manifest, live)
    }

    /// Why the tool leaves an object that is no longer among its manifests. Completes "since ...".
    pub fn keeps(&self, live: &Marks) -> Option<&'static str> {
        (self.tool.keeps)(live)
    }

    /// `is_applier` tells whether a manager is the one that applies.
    pub fn request(
        &self,
        kind: &KindModel,
        api_version: &str,
        mut manifest: Value,
        live: &Live<'_>,
        is_applier: impl Fn(&str) -> bool,
    ) -> Result<Request, Refusal> {
        if kind.is_secret() {
            ssa::check_secret_keys(&manifest)?;
        }
        let marks = Marks::of(&manifest);
        (self.tool.normalise)(kind, api_version, &mut manifest);
        let is_client_side = || match &self.release {
            Some(release) => release.base_method == helm::Method::Csa,
            None => helm::is_client_side(live, &is_applier),
        };
        let takeover = self.tool.takeover.filter(|takeover| match takeover.0.when {
            When::Always => true,
            When::ReleaseTurnsServerSide => !marks.is_hook() && is_client_side(),
            When::UnlessAskedToMerge => ![&marks, &live.marks].into_iter().any(self.tool.keeps_others_fields),
            When::Unknown => false,
        });
        let unknown = if marks.is_hook() { FieldSet::default() } else { self.add_marks(&mut manifest, live) };
        let sent = Sent::new(kind, api_version, manifest)?.also_owning(&unknown);
        Ok(Request { sent, forces: self.forces, takeover })
    }

    /// Returns those whose values are not known.
    fn add_marks(&self, manifest: &mut Value, live: &Live<'_>) -> FieldSet {
        let mut unknown = Vec::new();
        for added in self.tool.adds {
            match added {
                Added::Label(key, Some(value)) => set_mark(manifest, "labels", key, value),
                Added::Label(key, None) => unknown.push(Path::of_fields(&["metadata", "labels", key])),
                Added::Annotation(key) => match self.release.as_ref().and_then(|release| release.annotation(key)) {
                    Some(value) => set_mark(manifest, "annotations", key, value),
                    None => unknown.push(Path::of_fields(&["metadata", "annotations", key])),
                },
                Added::TrackingLabel => {
                    if let Some(value) = argo_cd::tracking_label(live) {
                        set_mark(manifest, "labels", argo_cd::INSTANCE, value);
                    }
                }
            }
        }
        unknown.into_iter().collect()
    }
}

/// A map of a wrong type is left for the schema to refuse.
fn set_mark(manifest: &mut Value, map: &str, key: &str, value: &str) {
    let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let marks = metadata.entry(map).or_insert(Value::Null);
    if marks.is_null() || marks.is_object() {
        marks[key] = json!(value);
    }
}

impl Request {
    /// The takeover that this request makes, if it finds these entries.
    pub fn takeover(&self, entries: &Entries) -> Option<Takeover> {
        self.takeover.filter(|takeover| entries.iter().any(|entry| takeover.takes(entry)))
    }

    /// `live` is the object at the manifest's version.
    pub fn apply(
        &self,
        kind: &KindModel,
        live: &Value,
        entries: &Entries,
        manager: &str,
    ) -> Result<ToolResult, Refusal> {
        let apply = |object: &Value, entries: &Entries| ssa::apply(kind, object, entries, manager, &self.sent);
        let mut entries = entries.clone();
        let rule = self.takeover.map(|takeover| takeover.0);
        if let Some(before_applying) = rule.and_then(|rule| rule.before_applying) {
            before_applying(&mut entries, manager);
        }
        let first = apply(live, &entries)?;
        let mut second = None;
        let mut first_is_stored = true;
        if let Some(second_apply) = rule.and_then(|rule| rule.second_apply.as_ref()) {
            first_is_stored = second_apply.first_is_stored;
            if let Some((object, entries)) =
                (second_apply.start)(FirstApply { manager, live, entries: &entries, result: &first })
            {
                second = Some(apply(&object, &entries)?.object);
            }
        }
        let conflicts = if self.forces { Vec::new() } else { first.conflicts };
        Ok(ToolResult { first: first.object, conflicts, second, first_is_stored })
    }
}

impl Deref for Request {
    type Target = Sent;

    fn deref(&self) -> &Sent {
        &self.sent
    }
}
