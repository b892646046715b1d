//! What `moved`, `removed` and `import` blocks do to an address.

use super::address::{after, without_keys};

/// The most addresses that one object is traced through.
const MAX_MOVES: usize = 256;

/// The blocks of one root and its modules.
#[derive(Clone, Debug, Default)]
pub struct Refactoring {
    pub moves: Vec<Move>,
    pub removals: Vec<Removal>,
    /// The targets of `import` blocks, without instance keys.
    pub imports: Vec<String>,
    /// Whether the root is OpenTofu's, where a `removed` block forgets unless told otherwise.
    pub is_tofu: bool,
}

/// Absolute addresses, each of an instance, a resource or a module.
#[derive(Clone, Debug)]
pub struct Move {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug)]
pub struct Removal {
    /// Absolute, without instance keys.
    pub from: String,
    /// `lifecycle.destroy`.
    pub destroys: Option<bool>,
}

impl Refactoring {
    /// Where the object at `address` ends up, given which addresses the code declares.
    pub fn destination(&self, address: &str, is_declared: impl Fn(&str) -> bool) -> String {
        let step = |address: &String| {
            self.moves.iter().find_map(|step| shifted(address, &step.from, &step.to))
        };
        let trail = std::iter::successors(Some(address.to_owned()), step);
        let moved = trail.take(MAX_MOVES).last().unwrap_or_default();
        let implied =
            recounted(&moved).filter(|implied| !is_declared(&moved) && is_declared(implied));
        implied.unwrap_or(moved)
    }

    /// Whether the `removed` block that covers an address only forgets it; `None` without one.
    pub fn forgets(&self, address: &str) -> Option<bool> {
        let block = without_keys(address);
        let removal =
            self.removals.iter().find(|removal| after(&block, &removal.from).is_some())?;
        Some(!removal.destroys.unwrap_or(!self.is_tofu))
    }

    pub fn imports(&self, address: &str) -> bool {
        self.imports.contains(&without_keys(address))
    }
}

/// `address`, then the addresses under which state may still hold that instance.
pub fn earlier_addresses(address: &str, moves: &[Move]) -> Vec<String> {
    let (mut earlier, mut next) = (vec![address.to_owned()], 0);
    while let Some(candidate) = earlier.get(next).filter(|_| next < MAX_MOVES).cloned() {
        earlier.extend(moves.iter().filter_map(|step| shifted(&candidate, &step.to, &step.from)));
        next += 1;
    }
    earlier.truncate(MAX_MOVES);
    earlier.extend(recounted(address));
    earlier
}

/// Where a move from `from` to `to` takes `address`. A key on either side makes it a move of one instance.
fn shifted(address: &str, from: &str, to: &str) -> Option<String> {
    let is_instance = from.ends_with(']') || to.ends_with(']');
    after(address, from)
        .filter(|rest| !is_instance || !rest.starts_with('['))
        .map(|rest| format!("{to}{rest}"))
}

/// Terraform moves an object by itself when its block gains or loses `count`.
fn recounted(address: &str) -> Option<String> {
    let with_index = || (!address.ends_with(']')).then(|| format!("{address}[0]"));
    address.strip_suffix("[0]").map(str::to_owned).or_else(with_index)
}
