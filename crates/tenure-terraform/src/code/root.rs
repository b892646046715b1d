//! Evaluates one root, and gathers what its modules declare.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value as Json;
use tenure_hcl::syntax::Block;
use tenure_hcl::{Entries, Error, STACK_BYTES, Value};
use tenure_model::terraform::{self, Code, Resource, Root, RootCode};
use tenure_model::{BlindSpot, Location, unknown};

use super::arguments::arguments;
use super::config::{self, Config};
use super::module::Module;
use super::refactoring::{self, Move, Removal};
use super::repetition::{Doubt, Instance};
use super::run::Run;
use super::{Options, RootSpec, resources, terragrunt, variables};

/// The providers that put things in a cluster.
const CLUSTER_PROVIDERS: [&str; 4] = ["argocd", "helm", "kubectl", "kubernetes"];
/// Resources with one of these in their type have their arguments evaluated; others only when referred to.
const TELLING_WORDS: &[&str] = &[
    "argocd",
    "helm",
    "kube",
    "k8s",
    "k3s",
    "k0s",
    "cluster",
    "eks",
    "iam",
    "talos",
    "rke",
    "remote_state",
    "tfe_outputs",
    "federated_identity",
    "service_account",
    "local_file",
    "local_sensitive_file",
    "terraform_data",
];
const CALL_META: &[&str] = &["count", "for_each", "depends_on", "providers", "lifecycle"];

pub struct Evaluation {
    pub root: Root,
    /// The new address of each `known` address that a `moved` block, or adding `count`, changes.
    pub moved: BTreeMap<String, String>,
}

/// What a root declares. `known` holds attributes from state or a plan by address, and fills in unknowns.
pub fn evaluate(spec: &RootSpec, options: &Options, known: &BTreeMap<String, Json>) -> Root {
    evaluate_with_moves(spec, options, known).root
}

pub fn evaluate_with_moves(
    spec: &RootSpec,
    options: &Options,
    known: &BTreeMap<String, Json>,
) -> Evaluation {
    on_deep_stack(|| evaluate_here(&Run::new(spec, options, known))).unwrap_or_else(|error| {
        let spot = BlindSpot::new(
            config::shown(&spec.dir),
            format!("no thread could be started: {error}"),
            "allow more memory",
        );
        Evaluation {
            root: Root { blind_spots: vec![spot], ..empty_root(spec) },
            moved: BTreeMap::new(),
        }
    })
}

/// References may chain further than an ordinary thread's stack allows.
pub(super) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn empty_root(spec: &RootSpec) -> Root {
    Root { path: spec.dir.clone(), environment: spec.environment.clone(), ..Root::default() }
}

fn evaluate_here(run: &Run) -> Evaluation {
    let dir = &run.spec.dir;
    let plain = || (Config::load(dir, &run.session), Entries::new(), RootCode::default());
    let (config, inputs, mut code) = terragrunt::prepare(run).unwrap_or_else(plain);
    let values = variables::root_values(inputs, &config, run);
    for (name, declared) in config
        .variables
        .iter()
        .filter(|(_, declared)| declared.body.attribute("sensitive").is_some())
    {
        // A secret must be masked elsewhere even if nothing here refers to it.
        variables::value(declared, values.get(name).cloned(), &format!("var.{name}"), &run.session);
    }
    let module = Module::root(run, run.adopt(config), values);
    let mut found = Found::default();
    found.add_module(&module);

    let lock_file = run.session.read_text(&dir.join(".terraform.lock.hcl"));
    let is_tofu_file =
        |file: &Path| file.to_string_lossy().trim_end_matches(".json").ends_with(".tofu");
    let is_tofu = module.config.files.iter().any(|file| is_tofu_file(file))
        || lock_file.as_ref().is_ok_and(|text| text.contains("opentofu.org"));
    let declared = found.resources.iter().map(|resource| resource.address.as_str()).collect();
    let moved = refactoring::destinations(run.known, &found.moves, &declared);
    let removed = removed(run, &found.removals, &moved, &declared, is_tofu);
    found.resources.extend(removed);

    let first_file = module.config.files.first().map(|file| Location::new(file.as_path(), 1));
    code.location = code
        .location
        .or(module.config.others.block("terraform").map(Block::location))
        .or(first_file);
    code.backend =
        code.backend.or_else(|| module.config.backend().map(|block| backend(block, &module)));
    code.has_lock_file = lock_file.is_ok();
    code.unread_modules.append(&mut found.unread_modules);
    let sensitive = run.session.sensitive.take().into_iter().collect();
    let blind_spots = blind_spots(run, &found.unknowns);
    Evaluation {
        root: Root {
            resources: found.resources,
            code: Some(code),
            sensitive,
            blind_spots,
            ..empty_root(run.spec)
        },
        moved,
    }
}

fn backend(block: &Block, module: &Module) -> terraform::Block {
    let attributes = Value::from(arguments(&block.body, &[], &module.evaluator())).to_json();
    terraform::Block {
        name: block.labels.first().unwrap_or(&block.kind).clone(),
        attributes,
        location: block.location(),
    }
}

/// What state holds and only a `removed` block covers, each under its new address if it moves.
fn removed(
    run: &Run,
    removals: &[Removal],
    moved: &BTreeMap<String, String>,
    declared: &BTreeSet<&str>,
    is_tofu: bool,
) -> Vec<Resource> {
    let resource = |old: &String| {
        let address = moved.get(old).unwrap_or(old);
        let removal = removals
            .iter()
            .find(|removal| removal.covers(address) && !declared.contains(address.as_str()))?;
        let bare = refactoring::without_keys(address);
        let mut names = bare.rsplit('.').skip(1);
        let type_name = names.next()?.to_owned();
        let is_data = names.next() == Some("data") && names.count() % 2 == 0;
        let removed = Some(!removal.destroys.unwrap_or(!is_tofu));
        (!is_data).then(|| Resource {
            address: address.clone(),
            type_name,
            removed,
            ..Resource::default()
        })
    };
    run.known.keys().filter_map(resource).collect()
}

/// A failed expression is only reported if it hides something of what goes into a cluster.
fn blind_spots(run: &Run, unknowns: &BTreeSet<String>) -> Vec<BlindSpot> {
    let mut spots = run.blind_spots.take();
    let mut limits = BTreeSet::new();
    for problem in run.session.problems.take() {
        let help = match &problem.error {
            Error::Limit(message) if limits.insert(message.clone()) => "simplify the expression",
            Error::Limit(_) => continue,
            _ if !unknowns.iter().any(|label| label.contains(&problem.label)) => continue,
            Error::Invalid(_) => {
                "fix the expression, or give the variables that it needs with --var-file"
            }
            _ => "add the files that it reads to the paths given, or pass a plan with --plan",
        };
        let place = format!("{}:{}", config::shown(&problem.location.file), problem.location.line);
        spots.push(BlindSpot::new(place, problem.error.to_string(), help));
    }
    spots.sort();
    spots.dedup();
    spots
}

#[derive(Default)]
struct Found {
    resources: Vec<Resource>,
    unread_modules: Vec<terraform::Block>,
    moves: Vec<Move>,
    removals: Vec<Removal>,
    /// The labels of the unknowns in what goes into a cluster.
    unknowns: BTreeSet<String>,
}

impl Found {
    fn add_module(&mut self, module: &Module) {
        self.moves.extend(refactoring::moves(module));
        self.removals.extend(refactoring::removals(module));
        for (reference, block) in &module.config.resources {
            self.add_resource(reference, block, module);
        }
        for (name, block) in &module.config.calls {
            let Some(call) = module.call(name, block) else { continue };
            call.modules.iter().for_each(|child| self.add_module(child));
            let unread = call.instances.iter().skip(call.modules.len());
            self.unread_modules
                .extend(unread.map(|instance| unread_module(name, block, instance, module)));
        }
    }

    fn add_resource(&mut self, reference: &str, block: &Block, module: &Module) {
        let type_name = block.label(0);
        let is_telling = TELLING_WORDS.iter().any(|word| type_name.contains(word));
        let evaluated = is_telling.then(|| module.evaluated(reference, block)).flatten();
        let instances = evaluated
            .as_ref()
            .map_or_else(|| module.instances(reference, block), |found| found.instances.clone());
        let prevent_destroy = block
            .body
            .block("lifecycle")
            .and_then(|lifecycle| lifecycle.body.attribute("prevent_destroy"));
        for (at, instance) in instances.iter().enumerate() {
            let arguments = evaluated
                .as_ref()
                .map_or(Entries::new().into(), |found| found.arguments[at].clone());
            let doubts = doubts(instance, module);
            if block.kind != "data"
                && CLUSTER_PROVIDERS.iter().any(|provider| type_name.starts_with(provider))
            {
                let texts =
                    doubts.iter().map(|doubt| doubt.cause.clone()).chain(unknown_text(&arguments));
                texts.for_each(|text| {
                    self.unknowns.extend(unknown::references(&text).map(str::to_owned))
                });
            }
            let code = Code {
                location: block.location(),
                attributes: arguments.to_json(),
                base_dir: module.run.session.base_dir(),
                provider: is_telling.then(|| module.provider_of(block, instance)).flatten(),
                condition: condition(&doubts),
                ignore_changes: resources::ignore_changes(block),
                prevent_destroy: prevent_destroy
                    .is_some_and(|flag| module.evaluator().attribute(flag).bool() == Ok(true)),
                unstable: unstable(&arguments, module.run),
            };
            let address = format!("{}{reference}{}", module.prefix, instance.key);
            let (type_name, is_data) = (type_name.to_owned(), block.kind == "data");
            self.resources.push(Resource {
                address,
                type_name,
                is_data,
                code: Some(code),
                ..Resource::default()
            });
        }
    }
}

fn unknown_text(value: &Value) -> Option<String> {
    (!value.is_known()).then(|| value.to_json().to_string())
}

/// The doubts about an instance and the modules around it, the outermost first.
fn doubts(instance: &Instance, module: &Module) -> Vec<Doubt> {
    let around =
        module.lineage().filter_map(|module| module.caller.as_ref()?.instance.doubt.clone());
    let mut doubts: Vec<_> = instance.doubt.clone().into_iter().chain(around).collect();
    doubts.reverse();
    doubts.dedup_by(|inner, outer| inner.cause == outer.cause);
    doubts
}

fn condition(doubts: &[Doubt]) -> Option<String> {
    doubts
        .iter()
        .map(|doubt| doubt.clause.clone())
        .reduce(|outer, inner| format!("{outer} and {inner}"))
}

fn unstable(arguments: &Value, run: &Run) -> Vec<(String, String, Location)> {
    let (calls, mut found) = (run.session.unstable.borrow(), Vec::new());
    for (name, value) in arguments.entries().filter(|_| !calls.is_empty()) {
        let text = unknown_text(value).unwrap_or_default();
        let used = calls.iter().filter(|call| text.contains(&call.label));
        found.extend(used.map(|call| (name.clone(), call.function.clone(), call.location.clone())));
    }
    found
}

/// Beside its inputs it has `count`, the condition under which it exists, and `providers`, the
/// settings of those that reach a cluster.
fn unread_module(
    name: &str,
    block: &Block,
    instance: &Instance,
    caller: &Module,
) -> terraform::Block {
    let mut attributes =
        Value::from(arguments(&block.body, CALL_META, &instance.bind(caller.evaluator())))
            .to_json();
    attributes["source"] = tenure_model::repo_url::without_credentials(
        attributes["source"].as_str().unwrap_or_default(),
    )
    .into();
    if let Some(condition) = condition(&doubts(instance, caller)) {
        attributes["count"] = condition.into();
    }
    let settings = |wanted: &&str| {
        Some((
            (*wanted).to_owned(),
            caller.provider_for(block, instance, wanted)?.attributes.clone(),
        ))
    };
    attributes["providers"] = CLUSTER_PROVIDERS.iter().filter_map(settings).collect();
    terraform::Block {
        name: format!("{}module.{name}{}", caller.prefix, instance.key),
        attributes,
        location: block.location(),
    }
}
