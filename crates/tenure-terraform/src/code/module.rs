//! One instance of a module: the root, or one call of another.

use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use tenure_hcl::syntax::Block;
use tenure_hcl::{Entries, Evaluator, Value};
use tenure_model::{BlindSpot, terraform};

use super::config::Config;
use super::repetition::{self, Instance};
use super::resources::Instances;
use super::run::{Memo, Run};
use super::{sources, variables};

/// The longest chain of modules that call each other.
const MAX_MODULE_DEPTH: usize = 64;
/// What a module's instance costs of the root's allowance of steps, apart from its blocks.
const MODULE_STEPS: usize = 100;

pub(super) struct Module<'r> {
    pub(super) run: &'r Run<'r>,
    pub(super) config: Rc<Config>,
    pub(super) dir: PathBuf,
    /// What its addresses start with: `module.a[0].`, or nothing for the root.
    pub(super) prefix: String,
    /// The names of the calls that lead here, as `.terraform/modules` spells them: `a.b.`.
    pub(super) route: String,
    pub(super) caller: Option<Caller<'r>>,
    /// The root's variables.
    given: Value,
    this: Weak<Self>,
    pub(super) values: Memo<Value>,
    pub(super) resources: Memo<Rc<Instances>>,
    pub(super) providers: Memo<std::sync::Arc<terraform::Block>>,
    calls: Memo<Rc<Call<'r>>>,
}

pub(super) struct Caller<'r> {
    module: Weak<Module<'r>>,
    name: String,
    pub(super) instance: Instance,
}

/// The instances of one `module` block.
pub(super) struct Call<'r> {
    pub(super) instances: Vec<Instance>,
    /// One for each instance, or none if the source is not at hand.
    pub(super) modules: Vec<Rc<Module<'r>>>,
}

impl<'r> Module<'r> {
    pub(super) fn root(run: &'r Run<'r>, config: Rc<Config>, given: Entries) -> Rc<Self> {
        Rc::new_cyclic(|this| Self {
            given: given.into(),
            ..Self::bare(run, config, run.session.base_dir(), this)
        })
    }

    fn bare(run: &'r Run<'r>, config: Rc<Config>, dir: PathBuf, this: &Weak<Self>) -> Self {
        let (prefix, route, caller, given, values, resources, providers, calls) =
            Default::default();
        Self {
            run,
            config,
            dir,
            prefix,
            route,
            caller,
            given,
            this: this.clone(),
            values,
            resources,
            providers,
            calls,
        }
    }

    pub(super) fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(&self.run.session, self)
    }

    pub(super) fn parent(&self) -> Option<Rc<Self>> {
        self.caller.as_ref()?.module.upgrade()
    }

    /// This module, its parent and so on up to the root.
    pub(super) fn lineage(&self) -> impl Iterator<Item = Rc<Self>> + use<'r> {
        std::iter::successors(self.this.upgrade(), |module| module.parent())
    }

    /// Gives `read` the parent, its `module` block for this module, and the instance of that block.
    pub(super) fn with_call<T>(
        &self,
        read: impl FnOnce(&Self, &Block, &Instance) -> Option<T>,
    ) -> Option<T> {
        let (caller, parent) = (self.caller.as_ref()?, self.parent()?);
        read(&parent, parent.config.calls.get(&caller.name)?, &caller.instance)
    }

    /// A variable's value, which is evaluated in the caller only now that it is needed.
    pub(super) fn variable(&self, declared: &Block) -> Value {
        let name = declared.label(0);
        let passed = self.with_call(|parent, call, instance| {
            Some(instance.bind(parent.evaluator()).attribute(call.body.attribute(name)?))
        });
        let given = passed.or_else(|| self.given.member(name).unwrap_or_default());
        variables::value(declared, given, &format!("{}var.{name}", self.prefix), &self.run.session)
    }

    /// `None` when the call's `count` depends on the call itself.
    pub(super) fn call(&self, name: &str, block: &Block) -> Option<Rc<Call<'r>>> {
        self.calls.get(name, || {
            let address = format!("{}module.{name}", self.prefix);
            let instances = repetition::instances(block, &address, self);
            let route = format!("{}{name}", self.route);
            let find =
                || sources::find(block, &route, self).filter(|dir| self.may_call(dir, &address));
            let dir = if instances.is_empty() {
                None
            } else {
                self.run.sources.get(&route, find).flatten()
            };
            let child = |instance: &Instance| {
                let dir = dir.clone()?;
                let config = self.run.config(&dir);
                if let Err(error) = self
                    .run
                    .session
                    .spend(MODULE_STEPS + 30 * (config.resources.len() + config.calls.len()))
                {
                    self.run.session.give_up("invalid", block.location(), error);
                    return None;
                }
                Some(Rc::new_cyclic(|this| Self {
                    prefix: format!("{address}{}.", instance.key),
                    route: format!("{route}."),
                    caller: Some(Caller {
                        module: self.this.clone(),
                        name: name.to_owned(),
                        instance: instance.clone(),
                    }),
                    ..Self::bare(self.run, config, dir, this)
                }))
            };
            let modules = instances.iter().map(child).collect::<Option<_>>().unwrap_or_default();
            Rc::new(Call { instances, modules })
        })
    }

    fn may_call(&self, dir: &Path, address: &str) -> bool {
        let (why, help) = if self.lineage().any(|module| module.dir == dir) {
            (
                "the module calls itself, directly or through others".to_owned(),
                "remove the call that closes the cycle",
            )
        } else if self.lineage().count() > MAX_MODULE_DEPTH {
            (format!("modules are nested more than {MAX_MODULE_DEPTH} deep"), "nest fewer modules")
        } else {
            return true;
        };
        self.run.report(BlindSpot::new(address, why, help));
        false
    }
}
