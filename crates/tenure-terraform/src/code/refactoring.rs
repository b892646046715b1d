//! `moved` and `removed` blocks.

use std::collections::{BTreeMap, BTreeSet};

use tenure_hcl::Value;
use tenure_hcl::syntax::{Block, Expr, Kind, Step};

use super::module::Module;
use super::repetition::Key;

/// The most addresses that one object is traced through.
const MAX_MOVES: usize = 256;

/// Absolute addresses, each of an instance, a resource or a module.
pub(super) struct Move {
    from: String,
    to: String,
}

/// A `removed` block.
pub(super) struct Removal {
    /// Absolute, without instance keys.
    from: String,
    /// `lifecycle.destroy`, whose default differs between Terraform and OpenTofu.
    pub(super) destroys: Option<bool>,
}

impl Removal {
    pub(super) fn covers(&self, address: &str) -> bool {
        after(&without_keys(address), &self.from).is_some()
    }
}

fn address(block: &Block, argument: &str, module: &Module) -> Option<String> {
    let Kind::Reference(name, steps) = block.body.attribute(argument)?.expr.unquoted().kind else {
        return None;
    };
    steps.iter().try_fold(format!("{}{name}", module.prefix), |address, step| match step {
        Step::Attribute(name) => Some(format!("{address}.{name}")),
        Step::Index(Expr { kind: Kind::Literal(Value::Number(index)), .. }) => {
            Some(format!("{address}{}", Key::Index(*index as usize)))
        }
        step => Some(format!("{address}{}", Key::Name(step.name()?.to_owned()))),
    })
}

pub(super) fn moves(module: &Module) -> Vec<Move> {
    let read = |block| {
        Some(Move { from: address(block, "from", module)?, to: address(block, "to", module)? })
    };
    module.config.others.blocks("moved").filter_map(read).collect()
}

pub(super) fn removals(module: &Module) -> Vec<Removal> {
    let read = |block: &Block| {
        let destroy =
            block.body.block("lifecycle").and_then(|lifecycle| lifecycle.body.attribute("destroy"));
        let destroys =
            destroy.and_then(|destroy| module.evaluator().attribute(destroy).bool().ok());
        Some(Removal { from: without_keys(&address(block, "from", module)?), destroys })
    };
    module.config.others.blocks("removed").filter_map(read).collect()
}

/// What follows `start` in `address`, if `start` names it or something around it.
fn after<'a>(address: &'a str, start: &str) -> Option<&'a str> {
    address.strip_prefix(start).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Where a move from `from` to `to` takes `address`. A key on either side makes it a move of one instance.
fn shifted(address: &str, from: &str, to: &str) -> Option<String> {
    let is_instance = from.ends_with(']') || to.ends_with(']');
    after(address, from)
        .filter(|rest| !is_instance || !rest.starts_with('['))
        .map(|rest| format!("{to}{rest}"))
}

pub(super) fn without_keys(address: &str) -> String {
    let (mut bare, mut in_key, mut in_text, mut escaped) = (String::new(), false, false, false);
    for character in address.chars() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_text = !in_text,
            '[' | ']' if !in_text => in_key = character == '[',
            _ if !in_key => bare.push(character),
            _ => {}
        }
    }
    bare
}

/// Terraform moves an object by itself when its block gains or loses `count`.
fn recounted(address: &str) -> Option<String> {
    let with_index = || (!address.ends_with(']')).then(|| format!("{address}[0]"));
    address.strip_suffix("[0]").map(str::to_owned).or_else(with_index)
}

/// The attributes that state holds for the instance at `address`, perhaps under an earlier address.
pub(super) fn recorded<'r>(address: &str, module: &Module<'r>) -> Option<&'r serde_json::Value> {
    let known = Some(module.run.known).filter(|known| !known.is_empty())?;
    let moves: Vec<_> = module.lineage().flat_map(|module| moves(&module)).collect();
    let (mut earlier, mut next) = (vec![address.to_owned()], 0);
    while let Some(candidate) = earlier.get(next).filter(|_| next < MAX_MOVES).cloned() {
        if let Some(attributes) = known.get(&candidate) {
            return Some(attributes);
        }
        earlier.extend(moves.iter().filter_map(|step| shifted(&candidate, &step.to, &step.from)));
        next += 1;
    }
    known.get(&recounted(address)?)
}

/// The new address of each of the `known` addresses that moves.
pub(super) fn destinations(
    known: &BTreeMap<String, serde_json::Value>,
    moves: &[Move],
    declared: &BTreeSet<&str>,
) -> BTreeMap<String, String> {
    let destination = |old: &String| {
        let step =
            |address: &String| moves.iter().find_map(|step| shifted(address, &step.from, &step.to));
        let moved = std::iter::successors(Some(old.clone()), step).take(MAX_MOVES).last()?;
        let implied = recounted(&moved).filter(|implied| {
            !declared.contains(moved.as_str()) && declared.contains(implied.as_str())
        });
        let new = implied.unwrap_or(moved);
        (!known.contains_key(&new)).then(|| (old.clone(), new))
    };
    known.keys().filter_map(destination).collect()
}
