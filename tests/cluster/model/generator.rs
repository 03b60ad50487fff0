//! Random CRD schemas, and random values that fit them. Few names and values, so that writers collide.

use fastrand::Rng;

use crate::harness::*;

const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";

pub fn random_struct(rng: &mut Rng, depth: usize, fields: usize) -> Value {
    struct_of((0..fields).map(|number| (format!("f{number}"), random_schema(rng, depth))).collect())
}

fn random_schema(rng: &mut Rng, depth: usize) -> Value {
    let text = json!({"type": "string"});
    let mut schema = match rng.u8(..if depth == 0 { 6 } else { 14 }) {
        0 | 1 => text,
        2 => json!({"type": "string", "default": "a"}),
        3 => json!({"type": "number"}),
        4 => json!({"type": "array", "items": text}),
        5 => {
            if rng.bool() {
                schemaless()
            } else {
                json!({PRESERVES: true})
            }
        }
        6..=8 => random_struct(rng, depth - 1, 2),
        9 => with(random_struct(rng, depth - 1, 2), schemaless()),
        10 => json!({"type": "object", "additionalProperties": random_schema(rng, depth - 1)}),
        _ => {
            let mut item = random_struct(rng, depth - 1, 2);
            item["properties"]["name"] = text;
            item["required"] = json!(["name"]);
            if rng.bool() {
                item["properties"]["zone"] = json!({"type": "string", "default": "a"});
            }
            json!({"type": "array", "items": item})
        }
    };
    if rng.u8(..6) == 0 {
        schema["nullable"] = json!(true);
    }
    choose_atomicity(rng, &mut schema);
    schema
}

/// Makes some of its lists and maps atomic, and some that were granular.
pub fn change_schema(rng: &mut Rng, schema: &mut Value) {
    for inner in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        if rng.bool() {
            choose_atomicity(rng, inner);
        }
        change_schema(rng, inner);
    }
    for name in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(name) {
            change_schema(rng, inner);
        }
    }
}

fn choose_atomicity(rng: &mut Rng, schema: &mut Value) {
    schema.as_object_mut().unwrap().retain(|name, _| ![LIST_TYPE, LIST_KEYS, MAP_TYPE].contains(&name.as_str()));
    let is_atomic = rng.u8(..4) == 0;
    if schema["type"] == "object" && is_atomic {
        schema[MAP_TYPE] = json!("atomic");
    } else if schema["type"] == "array" && !is_atomic {
        let item = schema["items"].clone();
        schema[LIST_TYPE] = json!(if item["type"] == "string" { "set" } else { "map" });
        if item["type"] == "object" {
            schema[LIST_KEYS] =
                if item["properties"]["zone"].is_null() { json!(["name"]) } else { json!(["name", "zone"]) };
        }
    }
}

/// Now and then with a null, an empty part, an unknown field or a duplicate key, which the server may refuse.
pub fn random_value(rng: &mut Rng, schema: &Value) -> Value {
    if rng.u8(..if schema["nullable"] == true { 5 } else { 120 }) == 0 {
        return Value::Null;
    }
    match schema["type"].as_str() {
        Some("string") => json!(rng.choice(["a", "a", "b", "c"])),
        Some("number") => rng.choice([json!(1), json!(1), json!(2.5)]).unwrap(),
        Some("array") => {
            let mut items: Vec<_> = (0..rng.usize(..4)).map(|_| random_value(rng, &schema["items"])).collect();
            let mut seen = Vec::new();
            if rng.u8(..if schema[LIST_TYPE].is_null() { 2 } else { 40 }) > 0 {
                items.retain(|item| {
                    let key = if item.is_object() { item["name"].clone() } else { item.clone() };
                    let is_new = !seen.contains(&key);
                    seen.push(key);
                    is_new
                });
            }
            items.into()
        }
        Some(_) => random_map(rng, schema),
        None => random_free_value(rng, 2),
    }
}

fn random_map(rng: &mut Rng, schema: &Value) -> Value {
    let mut map = json!({});
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if name == "name" || name == "zone" {
            // The server would key an item by a null too, but no schema lets it be stored.
            if name == "name" || rng.bool() {
                map[name] = json!(rng.choice(["a", "b", "c"]));
            }
        } else if rng.u8(..5) < 3 {
            map[name] = random_value(rng, field);
        }
    }
    for key in ["k", "l"] {
        if schema["additionalProperties"].is_object() && rng.bool() {
            map[key] = random_value(rng, &schema["additionalProperties"]);
        } else if schema["additionalProperties"].is_null()
            && rng.u8(..if schema[PRESERVES] == true { 2 } else { 200 }) == 0
        {
            map[key] = random_free_value(rng, 2);
        }
    }
    map
}

fn random_free_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 10 }) {
        0 | 1 => json!("a"),
        2 => json!(1),
        3 => rng.choice([json!([]), json!(["a"]), json!([{"k": "a"}])]).unwrap(),
        4 => rng.choice([Value::Null, json!({})]).unwrap(),
        _ => {
            let keys = rng.choice([&["k"][..], &["l"], &["k", "l"]]).unwrap();
            keys.iter().map(|key| (*key, random_free_value(rng, depth - 1))).collect()
        }
    }
}
