//! The summary of the code that a plan carries.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tenure_model::{Json, unknown};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration {
    provider_config: Value,
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Resource>,
    module_calls: BTreeMap<String, Call>,
    variables: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    address: String,
    r#type: String,
    provider_config_key: String,
}

impl Configuration {
    pub(super) fn is_sensitive(&self, variable: &str) -> bool {
        self.root_module.variables[variable]["sensitive"] == true
    }

    /// The provider settings of each block that puts something in a cluster, shaped like code's.
    pub(super) fn providers(&self) -> BTreeMap<String, Value> {
        let mut providers = BTreeMap::new();
        let mut modules = vec![(String::new(), &self.root_module)];
        while let Some((prefix, module)) = modules.pop() {
            for resource in module.resources.iter().filter(|r| crate::declare::is_family(&r.r#type))
            {
                let provider = &self.provider_config[&resource.provider_config_key];
                providers.insert(
                    format!("{prefix}{}", resource.address),
                    value(&provider["expressions"]),
                );
            }
            let calls = module.module_calls.iter();
            modules.extend(
                calls.map(|(name, call)| (format!("{prefix}module.{name}."), &call.module)),
            );
        }
        providers
    }
}

/// An expression is a constant or a list of references; anything else holds expressions.
fn value(expression: &Value) -> Value {
    if let Some(constant) = expression.get("constant_value") {
        return constant.clone();
    }
    match (expression, expression["references"].items()) {
        (Value::Array(blocks), _) => blocks.iter().map(value).collect(),
        (_, []) => expression.entries().map(|(key, item)| (key.clone(), value(item))).collect(),
        (_, references) => {
            references.iter().map(|it| unknown::stand_in(it.text())).collect::<String>().into()
        }
    }
}
