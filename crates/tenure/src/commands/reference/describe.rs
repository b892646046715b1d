//! The rules, commands and schemas as JSON, from which `cargo xtask generate` writes the reference.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_model::config::Config;

use crate::report::{self, rule_page};

pub(super) fn everything(mut command_line: clap::Command) -> Result<String> {
    let rules = tenure_rules::rules().map(|rule| {
        json!({"name": rule.name, "summary": rule.summary, "page": rule_page::markdown(rule)})
    });
    Ok(serde_json::to_string(&json!({
        "rules": Vec::from_iter(rules),
        "commands": commands(&mut command_line),
        "configuration": schemars::schema_for!(Config),
        "documents": report::json::schemas(),
    }))?)
}

fn commands(command: &mut clap::Command) -> Vec<Value> {
    let help = command.render_help().to_string();
    let about = command.get_about().map(ToString::to_string);
    let own = json!({"name": command.get_bin_name(), "about": about, "help": help});
    let inner = command.get_subcommands_mut().filter(|inner| !inner.is_hide_set());
    [own].into_iter().chain(inner.flat_map(commands)).collect()
}
