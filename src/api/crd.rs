//! The parts of the CRD that the types can't say: CEL rules and printer columns.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSONSchemaProps,
};
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    ManagedFieldsMigration,
    sources::{ONE_SOURCE_RULE, RELEASE_NAMESPACE_RULE},
    validate::{NO_KINDS_RULE, NO_SOURCE_RULE, SCALE_RULE, SHARED_NAME_RULE, UNOWNED_RULE},
};
use crate::tools::SHARED_NAMES;

pub fn crd() -> CustomResourceDefinition {
    let mut crd = ManagedFieldsMigration::crd();
    for version in &mut crd.spec.versions {
        version.additional_printer_columns = Some(columns());
        if let Some(schema) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) {
            normalise(schema);
        }
    }
    crd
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

fn columns() -> Vec<CustomResourceColumnDefinition> {
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let count = |state| format!(".status.summary.{state}");
    let always = None;
    let wide = Some(1);
    let columns = [
        ("Mode", "string", ".spec.mode".into(), always),
        ("Ready", "string", ready("status"), always),
        ("Reason", "string", ready("reason"), always),
        ("Scanned", "integer", count("scanned"), always),
        ("Migrated", "integer", count("migrated"), always),
        ("Pending", "integer", count("pending"), always),
        ("Waiting", "integer", count("waiting"), always),
        ("Retained", "integer", count("retained"), wide),
        ("Held", "integer", count("held"), always),
        ("Failed", "integer", count("failed"), always),
        ("Age", "date", ".metadata.creationTimestamp".into(), always),
        ("Message", "string", ready("message"), wide),
        ("Settled", "string", ".status.conditions[?(@.type==\"Settled\")].status".into(), always),
    ];
    let column = |(name, type_, json_path, priority): (&str, &str, String, _)| CustomResourceColumnDefinition {
        name: name.into(),
        type_: type_.into(),
        json_path,
        priority,
        ..Default::default()
    };
    columns.map(column).into()
}

/// Unwraps the doc comments, and has the server drop a `null` as it does for built-in kinds.
fn normalise(schema: &mut JSONSchemaProps) {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaPropsOrArray::Schema;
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
    if let Some(Schema(items)) = &mut schema.items {
        normalise(items);
    }
}
