//! Reads a spec from JSON as the server would admit it: against the CRD's own schema, with its defaults.

use std::sync::LazyLock;

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Map, Value};

use super::{InvalidSpec, Spec, crd, refuse_null_limits};
use crate::common::text;

static SPEC_SCHEMA: LazyLock<JSONSchemaProps> = LazyLock::new(|| {
    let version = crd().spec.versions.pop();
    version.and_then(|version| version.schema?.open_api_v3_schema?.properties?.remove("spec")).unwrap_or_default()
});

impl Spec {
    pub fn read(mut json: Value) -> Result<Self, InvalidSpec> {
        refuse_null_limits(&json, &json, "spec")?;
        check(&mut json, &SPEC_SCHEMA, "spec")?;
        let spec: Self = serde_json::from_value(json).map_err(|error| InvalidSpec::new("spec", error))?;
        spec.validate().map(|()| spec)
    }
}

impl InvalidSpec {
    pub fn new(field: &str, problem: impl ToString) -> Self {
        let safe = |text: &str| text::clip(&text::printable(text), 1000);
        Self { field: safe(field), problem: safe(&problem.to_string()) }
    }

    pub fn unknown_field(field: &str, name: &str, known: &[&str]) -> Self {
        match text::near_miss(name, known.iter().copied()) {
            Some(meant) => Self::new(field, format!("unknown field {name:?}; did you mean {meant:?}?")),
            None => Self::new(field, format!("unknown field {name:?}; the fields here are {}", known.join(", "))),
        }
    }
}

fn check(value: &mut Value, schema: &JSONSchemaProps, field: &str) -> Result<(), InvalidSpec> {
    let refuse = |problem: &str| Err(InvalidSpec::new(field, problem));
    let fits = |size: usize, min: Option<i64>, max: Option<i64>, unit: &str| match i64::try_from(size) {
        Ok(0) if min > Some(0) => refuse("must not be empty"),
        Ok(size) if min > Some(size) => refuse("is too short"),
        Ok(size) if max.is_none_or(|max| size <= max) => Ok(()),
        _ => refuse(&format!("may have at most {} {unit}", max.unwrap_or_default())),
    };
    match (schema.type_.as_deref(), value) {
        (Some("object"), Value::Object(fields)) => check_fields(fields, schema, field),
        (Some("array"), Value::Array(items)) => {
            fits(items.len(), schema.min_items, schema.max_items, "items")?;
            let Some(JSONSchemaPropsOrArray::Schema(schema)) = &schema.items else { return Ok(()) };
            items.iter_mut().enumerate().try_for_each(|(at, item)| check(item, schema, &format!("{field}[{at}]")))
        }
        (Some("string"), Value::String(string)) => {
            let allowed: Vec<_> = schema.enum_.iter().flatten().filter_map(|value| value.0.as_str()).collect();
            if !allowed.is_empty() && !allowed.contains(&string.as_str()) {
                let hint = text::near_miss(string, allowed.clone()).map(|meant| format!("; did you mean {meant:?}?"));
                return refuse(&format!("{string:?} is not one of {}{}", allowed.join(", "), hint.unwrap_or_default()));
            }
            if schema.format.as_deref() == Some("date-time") && string.parse::<Timestamp>().is_err() {
                return refuse("must be a time like 2026-01-02T03:04:05Z");
            }
            fits(string.chars().count(), schema.min_length, schema.max_length, "characters")
        }
        (Some("boolean"), Value::Bool(_)) => Ok(()),
        (Some("integer"), Value::Number(number)) if number.as_i64().is_some_and(|number| number >= 0) => Ok(()),
        (_, Value::Null) => refuse("is required"),
        (Some("integer"), _) => refuse("must be a whole number, 0 or more, without quotes"),
        (Some("boolean"), _) => refuse("must be true or false, without quotes"),
        (Some("string"), _) => refuse("must be a string; put it in quotes"),
        (Some("array"), _) => refuse("must be a list"),
        _ => refuse("must be a mapping of fields"),
    }
}

fn check_fields(fields: &mut Map<String, Value>, schema: &JSONSchemaProps, field: &str) -> Result<(), InvalidSpec> {
    for (name, value) in fields.iter_mut() {
        let field = format!("{field}.{name}");
        let known = match (&schema.properties, &schema.additional_properties) {
            (_, Some(JSONSchemaPropsOrBool::Schema(values))) => Some(&**values),
            (properties, _) => properties.as_ref().and_then(|properties| properties.get(name)),
        };
        let known = known.ok_or_else(|| {
            let names: Vec<_> = schema.properties.iter().flatten().map(|(name, _)| name.as_str()).collect();
            InvalidSpec::unknown_field(&field, name, &names)
        })?;
        if !value.is_null() {
            check(value, known, &field)?;
        }
    }
    fields.retain(|_, value| !value.is_null());
    match schema.required.iter().flatten().find(|name| !fields.contains_key(*name)) {
        Some(name) => Err(InvalidSpec::new(&format!("{field}.{name}"), "is required")),
        None => Ok(()),
    }
}
