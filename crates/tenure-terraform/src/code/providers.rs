//! Which `provider` block configures a resource.

use std::sync::Arc;

use tenure_hcl::syntax::{Attribute, Block, Expr, Kind, Traverser};
use tenure_hcl::{Evaluator, Value};
use tenure_model::terraform;

use super::arguments::arguments;
use super::module::Module;
use super::repetition::{self, Instance, Key};

const META: &[&str] = &["alias", "version", "for_each"];

/// `name` or `name.alias`, and for OpenTofu's `for_each` the key of one instance.
type Choice = (String, Key);

fn choice(expr: &Expr, within: &Attribute, evaluator: &Evaluator) -> Option<Choice> {
    let Kind::Reference(name, steps) = expr.unquoted().kind else { return None };
    let key = match steps.get(1) {
        Some(Traverser::Index(key)) => {
            Key::Name(evaluator.expression(key, within).partial_text().ok()?.to_string())
        }
        _ => Key::Only,
    };
    Some((
        steps
            .first()
            .and_then(Traverser::name)
            .map_or(name.clone(), |alias| format!("{name}.{alias}")),
        key,
    ))
}

impl Module<'_> {
    pub(super) fn provider_of(
        &self,
        resource: &Block,
        instance: &Instance,
    ) -> Option<Arc<terraform::Block>> {
        let implied = || Some((resource.label(0).split('_').next()?.to_owned(), Key::Only));
        let named =
            |written: &Attribute| choice(&written.expr, written, &instance.bind(self.evaluator()));
        self.provider(&resource.body.attribute("provider").map_or_else(implied, named)?)
    }

    /// The provider that one instance of the module `call` gets under the name `wanted`.
    pub(super) fn provider_for(
        &self,
        call: &Block,
        instance: &Instance,
        wanted: &str,
    ) -> Option<Arc<terraform::Block>> {
        let evaluator = instance.bind(self.evaluator());
        let passed = call.body.attribute("providers").and_then(|written| {
            let Kind::Object(entries) = &written.expr.kind else { return None };
            let (_, value) = entries.iter().find(|(key, _)| {
                choice(key, written, &evaluator).is_some_and(|(name, _)| name == wanted)
            })?;
            choice(value, written, &evaluator)
        });
        self.provider(&passed.unwrap_or((wanted.to_owned(), Key::Only)))
    }

    fn provider(&self, (name, key): &Choice) -> Option<Arc<terraform::Block>> {
        let own = self.config.providers.get(name);
        // An empty block in a called module only announces what the caller passes in.
        let is_empty = |block: &Block| {
            block.body.blocks.is_empty()
                && block.body.attributes.iter().all(|it| META.contains(&it.name.as_str()))
        };
        let inherited =
            || self.with_call(|parent, call, instance| parent.provider_for(call, instance, name));
        if let Some(inherited) = own.is_none_or(is_empty).then(inherited).flatten() {
            return Some(inherited);
        }
        let (block, name) = (own?, format!("{name}{key}"));
        self.providers.get(&name, || {
            let instances = repetition::instances(block, &name, self);
            let chosen =
                instances.iter().find(|instance| instance.key == *key || instance.doubt.is_some());
            let evaluator = match chosen {
                Some(instance) => instance.bind(self.evaluator()),
                None => self.evaluator(),
            };
            let attributes = Value::from(arguments(&block.body, META, &evaluator)).to_json();
            Arc::new(terraform::Block {
                condition: None,
                name: name.clone(),
                attributes,
                location: block.location(),
            })
        })
    }
}
