//! The parts of the CRDs that the types can't say: CEL rules and printer columns.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
    JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    ManagedFieldsAudit, ManagedFieldsMigration,
    audit::INTERVAL_RULE,
    sources::{ONE_SOURCE_RULE, RELEASE_NAMESPACE_RULE},
    validate::{NO_KINDS_RULE, NO_SOURCE_RULE, SCALE_RULE, SHARED_NAME_RULE, UNOWNED_RULE},
    widening::{LIMITS, MATCH_LABELS},
};
use crate::tools::SHARED_NAMES;

/// A name, a type, a path, and the priority that hides it unless the output is wide.
type Column = (&'static str, &'static str, String, Option<i32>);

const ALWAYS: Option<i32> = None;
const WIDE: Option<i32> = Some(1);

pub fn crd() -> CustomResourceDefinition {
    let mut crd = finish(ManagedFieldsMigration::crd(), &migration_columns());
    for version in &mut crd.spec.versions {
        let schema = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut());
        if let Some(spec) = schema.and_then(|schema| schema.properties.as_mut()?.get_mut("spec")) {
            keep_null_limits(spec);
        }
    }
    crd
}

pub fn audit_crd() -> CustomResourceDefinition {
    let mut crd = finish(ManagedFieldsAudit::crd(), &audit_columns());
    // Every field of its spec has a default, so the spec may be left out.
    for schema in
        crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        schema.required = None;
        if let Some(spec) = schema.properties.as_mut().and_then(|properties| properties.get_mut("spec")) {
            spec.default = Some(JSON(json!({})));
        }
    }
    crd
}

fn finish(mut crd: CustomResourceDefinition, columns: &[Column]) -> CustomResourceDefinition {
    let column = |(name, type_, json_path, priority): &Column| CustomResourceColumnDefinition {
        name: (*name).into(),
        type_: (*type_).into(),
        json_path: json_path.clone(),
        priority: *priority,
        ..Default::default()
    };
    for version in &mut crd.spec.versions {
        version.additional_printer_columns = Some(columns.iter().map(column).collect());
        if let Some(schema) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) {
            normalise(schema);
        }
    }
    crd
}

/// CEL knows no days.
pub(super) fn audit_rules() -> Value {
    json!([{
        "rule": "!has(self.interval) || self.interval.contains('d') || duration(self.interval) >= duration('5s')",
        "message": INTERVAL_RULE,
        "fieldPath": ".interval",
    }])
}

pub(super) fn spec_rules() -> Value {
    json!([{
        "rule": "(has(self.legacyManagers) && size(self.legacyManagers) > 0) || has(self.adoptUnowned) || self.staleVersions != 'Hold'",
        "message": NO_SOURCE_RULE,
        "fieldPath": ".legacyManagers",
    }, {
        "rule": "!has(self.adoptUnowned) || has(self.targetManager)",
        "message": UNOWNED_RULE,
        "fieldPath": ".targetManager",
    }, {
        "rule": "has(self.targets) || has(self.manifests) || has(self.inventories)",
        "message": NO_KINDS_RULE,
        "fieldPath": ".targets",
    }])
}

pub(super) fn manifest_source_rules() -> Value {
    json!([{
        "rule": "[has(self.configMap), has(self.secret), has(self.helmRelease)].exists_one(given, given)",
        "message": ONE_SOURCE_RULE,
    }, {
        "rule": "!has(self.helmRelease) || !has(self.defaultNamespace)",
        "message": RELEASE_NAMESPACE_RULE,
        "fieldPath": ".defaultNamespace",
    }])
}

pub(super) fn legacy_manager_rules() -> Value {
    json!([
        {
            "rule": format!("has(self.action) || !(self.name in {})", json!(SHARED_NAMES)),
            "message": SHARED_NAME_RULE,
        },
        {
            "rule": "!('scale' in self.subresources) || (has(self.action) && self.action != 'Adopt')",
            "message": SCALE_RULE,
        },
    ])
}

fn ready(field: &str) -> String {
    format!(".status.conditions[?(@.type==\"Ready\")].{field}")
}

fn count(name: &str) -> String {
    format!(".status.summary.{name}")
}

fn migration_columns() -> [Column; 13] {
    [
        ("Mode", "string", ".spec.mode".into(), ALWAYS),
        ("Ready", "string", ready("status"), ALWAYS),
        ("Reason", "string", ready("reason"), ALWAYS),
        ("Scanned", "integer", count("scanned"), ALWAYS),
        ("Migrated", "integer", count("migrated"), ALWAYS),
        ("Pending", "integer", count("pending"), ALWAYS),
        ("Waiting", "integer", count("waiting"), ALWAYS),
        ("Retained", "integer", count("retained"), WIDE),
        ("Held", "integer", count("held"), ALWAYS),
        ("Failed", "integer", count("failed"), ALWAYS),
        ("Age", "date", ".metadata.creationTimestamp".into(), ALWAYS),
        ("Message", "string", ready("message"), WIDE),
        ("Settled", "string", ".status.conditions[?(@.type==\"Settled\")].status".into(), ALWAYS),
    ]
}

fn audit_columns() -> [Column; 9] {
    [
        ("Ready", "string", ready("status"), ALWAYS),
        ("Reason", "string", ready("reason"), ALWAYS),
        ("Scanned", "integer", count("scanned"), ALWAYS),
        ("Server-Side", "integer", count("serverSide"), ALWAYS),
        ("With-Findings", "integer", count("withFindings"), ALWAYS),
        ("Hand-Edited", "integer", count("handEdited"), ALWAYS),
        ("Last-Scan", "date", ".status.lastScanTime".into(), ALWAYS),
        ("Age", "date", ".metadata.creationTimestamp".into(), ALWAYS),
        ("Message", "string", ready("message"), WIDE),
    ]
}

/// The server would drop such a null in silence. Once it is stored, the operator can refuse it.
fn keep_null_limits(schema: &mut JSONSchemaProps) {
    for (name, field) in schema.properties.iter_mut().flatten() {
        if LIMITS.contains(&name.as_str()) {
            field.nullable = Some(true);
        }
        if name == MATCH_LABELS
            && let Some(JSONSchemaPropsOrBool::Schema(label)) = &mut field.additional_properties
        {
            label.nullable = Some(true);
        }
        keep_null_limits(field);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        keep_null_limits(items);
    }
}

/// Unwraps the doc comments, and has the server drop a `null` as it does for built-in kinds.
fn normalise(schema: &mut JSONSchemaProps) {
    schema.description = schema.description.take().map(|text| text.replace('\n', " "));
    schema.nullable = None;
    for values in schema.enum_.iter_mut() {
        values.retain(|value| !value.0.is_null());
    }
    if let Some(properties) = &mut schema.properties {
        // The server prunes or refuses unknown fields itself, and forbids saying so.
        schema.additional_properties = None;
        properties.values_mut().for_each(normalise);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        normalise(items);
    }
}
