//! JSON Schemas as tables of keys.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{cell, items, text};

pub(super) fn configuration(schema: &Value) -> String {
    let mut page = "# tenure.toml\n\nThe file is optional. tenure takes the one that `--config` names, or \
         else the nearest from the first `PATH` up to the top of its checkout. An unknown key is an \
         error. Editors can check it with [the schema](schemas/tenure.schema.json).\n"
        .to_owned();
    let heading = |path: &str, is_list| {
        if is_list { format!("## `[[{path}]]`") } else { format!("## `[{path}]`") }
    };
    Tables { root: schema, page: &mut page, heading, done: HashSet::new() }.write(schema, "");
    page
}

pub(super) fn documents(schemas: &Map<String, Value>) -> String {
    let mut page =
        "# JSON output\n\n`-o json` prints one document. Keys may be added while `schema` is 1.\n"
            .to_owned();
    let mut done = HashSet::new();
    for (name, root) in schemas {
        page += &format!("\n## {name}\n\n[Schema](schemas/{name}.schema.json)\n");
        let heading = |path: &str, _| format!("### `{path}`");
        let mut tables = Tables { root, page: &mut page, heading, done };
        tables.write(root, "");
        done = tables.done;
    }
    page
}

struct Tables<'s, 'p> {
    root: &'s Value,
    page: &'p mut String,
    heading: fn(&str, bool) -> String,
    /// The shapes that have a table already.
    done: HashSet<&'s Value>,
}

impl<'s> Tables<'s, '_> {
    fn write(&mut self, table: &'s Value, prefix: &str) {
        let Some(keys) = table["properties"].as_object() else { return };
        if table["description"].is_string() {
            *self.page += &format!("\n{}\n", cell(&table["description"]));
        }
        *self.page += "\n| Key | Type | Meaning |\n|---|---|---|\n";
        let required = items(&table["required"]);
        let is_checked = table["additionalProperties"] == false;
        for (key, schema) in keys {
            let mark =
                if is_checked && required.iter().any(|it| it == key) { ", required" } else { "" };
            let (kind, meaning) = (self.type_of(schema), cell(&schema["description"]));
            *self.page += &format!("| `{key}` | {kind}{mark} | {meaning} |\n");
        }
        for (key, schema) in keys {
            let is_list = schema["items"].is_object();
            let inner = self.resolve(if is_list { &schema["items"] } else { schema });
            if inner["properties"].is_object() && self.done.insert(inner) {
                let path = format!("{prefix}{key}");
                *self.page += &format!("\n{}\n", (self.heading)(&path, is_list));
                self.write(inner, &format!("{path}."));
            }
        }
    }

    /// What a reference, or an optional one, stands for.
    fn resolve(&self, schema: &'s Value) -> &'s Value {
        let schema = items(&schema["anyOf"]).first().unwrap_or(schema);
        let pointer = text(&schema["$ref"]).strip_prefix('#');
        pointer.and_then(|pointer| self.root.pointer(pointer)).unwrap_or(schema)
    }

    fn plural(&self, schema: &'s Value) -> String {
        let name = self.type_of(schema);
        if name.contains([' ', '`']) { name } else { name + "s" }
    }

    fn type_of(&self, schema: &'s Value) -> String {
        let schema = self.resolve(schema);
        let variants = items(&schema["oneOf"]).iter().chain([schema]);
        let choices = variants.flat_map(|it| items(&it["enum"]).iter().chain(it.get("const")));
        let choices: Vec<String> = choices.map(|choice| format!("`{}`", text(choice))).collect();
        match text(items(&schema["type"]).first().unwrap_or(&schema["type"])) {
            _ if !choices.is_empty() => choices.join(", "),
            "array" => format!("list of {}", self.plural(&schema["items"])),
            "object" if schema["properties"].is_object() => "object".to_owned(),
            "object" => format!("map of {}", self.plural(&schema["additionalProperties"])),
            "" => "value".to_owned(),
            plain => plain.to_owned(),
        }
    }
}
