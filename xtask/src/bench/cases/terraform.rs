//! `tenure check` and `map` on Terraform's code, plans and state.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;
use tenure_lab::{Run, tools, write_file};

use super::ensure_nothing_skipped;
use crate::bench::Bench;
use crate::bench::comparison::Contender;
use crate::bench::inputs::in_dir;
use crate::bench::inputs::service::{DECLARED_OBJECTS, Service, kind};

const DEPTH: usize = 10;
const OBJECTS_PER_MODULE: usize = 3;
/// What the resources of one service come to in a state, roughly.
const STATE_BYTES_PER_SERVICE: usize = 88_000;

/// Each passes its variables on, changed, to the next.
const MODULE: &str = r#"
variable "name" { type = string }
variable "labels" { type = map(string) }

locals {
  name   = lower("${var.name}-LEVEL")
  labels = merge(var.labels, { "level-LEVEL" = substr(sha256(local.name), 0, 8) })
  queues = { for queue in ["in", "out"] : queue => format("%s-%s", local.name, queue) }
}

resource "kubernetes_service_account_v1" "this" {
  metadata {
    name   = local.name
    labels = local.labels
  }
}

resource "kubernetes_config_map_v1" "queue" {
  for_each = local.queues
  metadata {
    name   = each.value
    labels = local.labels
  }
  data = { "queue.yaml" = yamlencode({ account = kubernetes_service_account_v1.this.metadata[0].name }) }
}
"#;

/// So many stacks of modules, each [`DEPTH`] deep.
pub(super) fn modules(bench: &Bench<'_>, stacks: usize) -> Result<()> {
    let dir = TempDir::new()?;
    let call = |label: &str, source: &str, name: &str, labels: &str| {
        format!(
            "module \"{label}\" {{\n  source = \"{source}\"\n  name = {name}\n  labels = {labels}\n}}\n"
        )
    };
    let stack = |n| call(&format!("team_{n}"), "./modules/1", &format!("\"team-{n}\""), "{}");
    write_file(dir.path().join("main.tf"), &(0..stacks).map(stack).collect::<String>());
    for level in 1..=DEPTH {
        let next = call("next", &format!("../{}", level + 1), "local.name", "local.labels");
        let code =
            MODULE.replace("LEVEL", &level.to_string()) + if level < DEPTH { &next } else { "" };
        write_file(dir.path().join(format!("modules/{level}/main.tf")), &code);
    }
    let terraform = |arguments| in_dir(tools::command("terraform"), dir.path(), arguments);
    terraform("init").try_run()?;
    terraform("plan -out=plan").try_run()?;
    write_file(dir.path().join("plan.json"), &terraform("show -json plan").try_run()?);

    let objects = stacks * DEPTH * OBJECTS_PER_MODULE;
    ensure_nothing_skipped(in_dir(tools::command(&bench.tenure), dir.path(), "map ."), objects)?;
    bench.compare(
        &format!("Checking {} nested modules with {objects} objects", stacks * DEPTH),
        &[
            tenure(bench, dir.path(), "check ."),
            Contender::commands("`terraform plan`", [terraform("plan")]),
            tenure(bench, dir.path(), "check . --plan plan.json"),
        ],
    )
}

pub(super) fn state(bench: &Bench<'_>, megabytes: usize) -> Result<()> {
    let dir = TempDir::new()?;
    let services = megabytes * 1_000_000 / STATE_BYTES_PER_SERVICE;
    let resources: Vec<_> = (0..services).map(Service::new).flat_map(|it| resources(&it)).collect();
    let state = json!({
        "version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "bench",
        "outputs": {}, "resources": resources,
    });
    let file = dir.path().join("state.json");
    serde_json::to_writer_pretty(BufWriter::new(File::create(&file)?), &state)?;

    let (map, objects) = ("map --state state.json", services * DECLARED_OBJECTS);
    ensure_nothing_skipped(in_dir(tools::command(&bench.tenure), dir.path(), map), objects)?;
    let list = in_dir(tools::command("terraform"), dir.path(), "state list -state=state.json");
    bench.compare(
        &format!(
            "Reading a state of {:.0} MB with {objects} objects",
            file.metadata()?.len() as f64 / 1e6
        ),
        &[
            tenure(bench, dir.path(), map),
            Contender::commands("`terraform state list`", [list]),
            tenure(bench, dir.path(), "check --state state.json"),
        ],
    )
}

fn tenure(bench: &Bench<'_>, dir: &Path, arguments: &str) -> Contender<'static> {
    let command = in_dir(tools::command(&bench.tenure), dir, arguments);
    Contender::commands(&format!("`tenure {arguments}`"), [command])
}

/// A service's objects, and cloud resources that tenure has no use for.
fn resources(service: &Service) -> Vec<Value> {
    let resource = |provider: &str, kind: &str, name: &str, attributes: Value| {
        json!({
            "module": format!("module.service[\"{}\"]", service.name), "mode": "managed", "type": kind,
            "name": name, "provider": format!("provider[\"registry.terraform.io/hashicorp/{provider}\"]"),
            "instances": [{"schema_version": 0, "attributes": attributes, "sensitive_attributes": []}],
        })
    };
    let objects = service.declared().map(|object| {
        let stored = json!({"value": object, "type": type_of(&object)});
        let attributes = json!({"manifest": stored, "object": stored});
        resource("kubernetes", "kubernetes_manifest", &kind(&object).to_lowercase(), attributes)
    });
    let cloud = (0..10).map(|n| {
        let mut attributes: Value = (0..20).map(|n| (format!("setting_{n}"), json!(n))).collect();
        attributes["id"] = format!("{}-{n}", service.name).into();
        resource("aws", "aws_sqs_queue", &format!("queue_{n}"), attributes)
    });
    objects.into_iter().chain(cloud).collect()
}

/// Terraform's type of a value, which a state holds beside a dynamic one.
fn type_of(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            json!(["object", Value::from_iter(fields.iter().map(|(key, it)| (key, type_of(it))))])
        }
        Value::Array(items) => json!(["tuple", Value::from_iter(items.iter().map(type_of))]),
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "bool".into(),
        Value::String(_) | Value::Null => "string".into(),
    }
}
