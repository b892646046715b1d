//! Reads `moved`, `removed` and `import` blocks.

use tenure_hcl::Value;
use tenure_hcl::syntax::{Block, Expr, Kind, Traverser};
use tenure_model::terraform::{Move, Removal, earlier_addresses, without_keys};

use super::module::Module;
use super::repetition::Key;

fn address(block: &Block, argument: &str, module: &Module) -> Option<String> {
    let Kind::Reference(name, steps) = block.body.attribute(argument)?.expr.unquoted().kind else {
        return None;
    };
    steps.iter().try_fold(format!("{}{name}", module.prefix), |address, step| match step {
        Traverser::Attribute(name) => Some(format!("{address}.{name}")),
        Traverser::Index(Expr { kind: Kind::Literal(Value::Number(index)), .. }) => {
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

/// The blocks that `import` blocks fill. Their keys are left out, since they may be expressions.
pub(super) fn imports(module: &Module) -> Vec<String> {
    let read = |block: &Block| {
        let Kind::Reference(name, steps) = block.body.attribute("to")?.expr.unquoted().kind else {
            return None;
        };
        Some(steps.iter().fold(format!("{}{name}", module.prefix), |address, step| match step {
            Traverser::Attribute(name) => format!("{address}.{name}"),
            _ => address,
        }))
    };
    module.config.others.blocks("import").filter_map(read).collect()
}

/// The attributes that state holds for the instance at `address`, perhaps under an earlier address.
pub(super) fn recorded<'r>(address: &str, module: &Module<'r>) -> Option<&'r serde_json::Value> {
    let known = Some(module.run.known).filter(|known| !known.is_empty())?;
    let moves: Vec<_> = module.lineage().flat_map(|module| moves(&module)).collect();
    earlier_addresses(address, &moves).iter().find_map(|earlier| known.get(earlier))
}
