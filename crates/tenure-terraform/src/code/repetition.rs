//! `count`, `for_each` and `enabled`: the instances of a resource or module block.

use std::collections::BTreeSet;
use std::fmt;

use tenure_hcl::syntax::{Attribute, Block, Kind, Traverser};
use tenure_hcl::{Entries, Error, Evaluator, Value};
use tenure_model::terraform::Clause;
use tenure_model::unknown::{is_blank, references, stand_in};

use super::condition::clause;
use super::module::Module;
use super::run::Run;

/// The most instances of one block.
const MAX_INSTANCES: usize = 20_000;
/// What an instance costs of the root's allowance of steps.
const INSTANCE_STEPS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Only,
    Index(usize),
    Name(String),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Only => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(
                f,
                "[{}]",
                serde_json::Value::from(name.replace("${", "$${").replace("%{", "%%{"))
            ),
        }
    }
}

/// Why an instance may not exist.
#[derive(Clone)]
pub(super) struct Doubt {
    /// When it does exist.
    pub(super) clause: Clause,
    /// The stand-in of the unknown that decides.
    pub(super) cause: String,
}

#[derive(Clone)]
pub(super) struct Instance {
    pub(super) key: Key,
    each_value: Value,
    pub(super) doubt: Option<Doubt>,
}

impl Instance {
    fn certain(key: Key, each_value: Value) -> Self {
        Self { key, each_value, doubt: None }
    }

    /// An evaluator that knows this instance's `count` or `each`.
    pub(super) fn bind<'e>(&self, evaluator: Evaluator<'e>) -> Evaluator<'e> {
        match &self.key {
            Key::Only => evaluator,
            Key::Index(index) => {
                evaluator.with("count", Value::object([("index", (*index).into())]))
            }
            Key::Name(name) => evaluator.with(
                "each",
                Value::object([("key", name.as_str().into()), ("value", self.each_value.clone())]),
            ),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repetition {
    Once,
    Count,
    ForEach,
}

fn repetition(block: &Block) -> (Repetition, Option<&Attribute>) {
    match (block.body.attribute("count"), block.body.attribute("for_each")) {
        (Some(count), _) => (Repetition::Count, Some(count)),
        (_, Some(for_each)) => (Repetition::ForEach, Some(for_each)),
        _ => (
            Repetition::Once,
            block.body.block("lifecycle").and_then(|lifecycle| lifecycle.body.attribute("enabled")),
        ),
    }
}

pub(super) fn is_repeated(block: &Block) -> bool {
    repetition(block).0 != Repetition::Once
}

/// The instances of the block at `address`. Where their number is unknown they are those in state,
/// or else one that is in doubt.
pub(super) fn instances(block: &Block, address: &str, module: &Module) -> Vec<Instance> {
    let (evaluator, run) = (module.evaluator(), module.run);
    let (repetition, written) = repetition(block);
    let Some(written) = written else { return vec![Instance::certain(Key::Only, Value::Null)] };
    let value = evaluator.attribute(written);
    let (mut instances, rest) =
        certain_instances(repetition, &value, run).unwrap_or_else(|error| {
            let rest = if error == Error::Unknown {
                value
            } else {
                run.session.give_up("invalid", written.location(), error)
            };
            (Vec::new(), Some(rest))
        });
    let Some(rest) = rest else { return instances };
    let cause = rest.partial_text().unwrap_or_default().to_string();
    let label = references(&cause).next().unwrap_or(address);
    let mut recorded = recorded_keys(address, repetition, run);
    if !recorded.is_empty() {
        for instance in &instances {
            recorded.remove(&instance.key);
        }
        let unknown_value =
            |key: Key| Instance::certain(key.clone(), Value::unknown(&format!("{label}{key}")));
        instances.extend(recorded.into_iter().map(unknown_value));
        return instances;
    }
    let key = match repetition {
        Repetition::Once => Key::Only,
        Repetition::Count => Key::Index(0),
        Repetition::ForEach => Key::Name(stand_in(&format!("{label}.key"))),
    };
    let each_value = Value::unknown(&format!("{label}.value"));
    instances.push(Instance {
        key,
        each_value,
        doubt: Some(Doubt { clause: clause(repetition, written, module), cause }),
    });
    instances
}

/// The instances that surely exist, and the unknown that stands for any others.
fn certain_instances(
    repetition: Repetition,
    value: &Value,
    run: &Run,
) -> Result<(Vec<Instance>, Option<Value>), Error> {
    let count = match repetition {
        Repetition::Once => usize::from(value.bool()?),
        Repetition::Count => usize::try_from(value.integer()?)
            .map_err(|_| Error::Invalid("`count` is negative".into()))?,
        Repetition::ForEach => value.items().len() + value.entries().count(),
    };
    if count > MAX_INSTANCES {
        return Err(Error::Limit(format!("a block has more than {MAX_INSTANCES} instances")));
    }
    run.session.spend(count * INSTANCE_STEPS)?;
    if repetition != Repetition::ForEach {
        let key =
            |index| if repetition == Repetition::Count { Key::Index(index) } else { Key::Only };
        return Ok((
            (0..count).map(|index| Instance::certain(key(index), Value::Null)).collect(),
            None,
        ));
    }
    let (mut instances, mut rest) = (Vec::new(), None);
    for (key, each_value) in value.pairs()? {
        let name = if let Value::List(_) = value { &each_value } else { &key }.partial_text()?;
        if is_blank(&name) && value.map().is_ok() && matches!(each_value, Value::Unknown(_)) {
            rest = Some(each_value);
        } else {
            instances.push(Instance::certain(Key::Name(name.to_string()), each_value));
        }
    }
    Ok((instances, rest))
}

fn recorded_keys(address: &str, repetition: Repetition, run: &Run) -> BTreeSet<Key> {
    let recorded =
        run.known.range(address.to_owned()..).map_while(|(known, _)| known.strip_prefix(address));
    let key = |rest: &str| match (repetition, rest.strip_prefix('[')) {
        (Repetition::Once, _) => (rest.is_empty() || rest.starts_with('.')).then_some(Key::Only),
        (Repetition::Count, rest) => rest?.split(']').next()?.parse().ok().map(Key::Index),
        (Repetition::ForEach, rest) => {
            serde_json::Deserializer::from_str(rest?).into_iter().next()?.ok().map(Key::Name)
        }
    };
    recorded.filter_map(key).collect()
}

/// What a reference to the whole block at `address` gives, and how many of the `steps` after its
/// name that used up. `value` gives the instance at a position.
pub(super) fn gather(
    (block, address): (&Block, &str),
    instances: &[Instance],
    steps: &[Traverser],
    guarded: bool,
    value: impl Fn(usize) -> Value,
) -> (Value, usize) {
    match (repetition(block).0, instances) {
        // Only an instance that exists can be reached without an error.
        (repetition, [only]) if only.doubt.is_some() => match (repetition, steps.first()) {
            (Repetition::Once, Some(_)) if !guarded => (value(0), 0),
            (Repetition::Count, Some(Traverser::Index(index)))
                if !guarded && matches!(index.kind, Kind::Literal(Value::Number(0.0))) =>
            {
                (value(0), 1)
            }
            _ => (Value::unknown(address), 0),
        },
        (Repetition::Once, []) => (Value::Null, 0),
        (Repetition::Once, _) => (value(0), 0),
        (Repetition::Count, _) => ((0..instances.len()).map(value).collect(), 0),
        (Repetition::ForEach, _) => {
            let certain = instances.iter().enumerate().filter_map(|(at, instance)| {
                match (&instance.key, &instance.doubt) {
                    (Key::Name(name), None) => Some((name.clone(), value(at))),
                    _ => None,
                }
            });
            let entries: Entries = certain.collect();
            (
                if entries.len() < instances.len() {
                    Value::open(entries, address)
                } else {
                    entries.into()
                },
                0,
            )
        }
    }
}
