//! Pairs each state and plan with the code that it belongs to.

mod fit;
mod merge;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use tenure_files::{Sandbox, relative};
use tenure_model::BlindSpot;
use tenure_model::terraform::Root;

use crate::code::{self, Options, RootSpec};
use crate::stored::{self, Stored};
use crate::{Problem, TerraformError};
use fit::Fit;

const DEFAULT_WORKSPACE: &str = "default";
const STATE_FILE: &str = "terraform.tfstate";

/// What is at hand of one root in one workspace.
#[derive(Default)]
pub(crate) struct Sources {
    spec: Option<RootSpec>,
    /// The code evaluated by itself, once matching has needed it.
    alone: OnceLock<Root>,
    state: Option<Stored>,
    plan: Option<Stored>,
}

/// `given` lists states before plans.
pub(crate) fn pair(
    specs: Vec<RootSpec>,
    mut given: Vec<Stored>,
    options: &Options,
    blind_spots: &mut Vec<BlindSpot>,
) -> Vec<Sources> {
    let dirs: BTreeSet<PathBuf> = specs.iter().map(|spec| spec.dir.clone()).collect();
    for stored in &mut given {
        if stored.path.ends_with(STATE_FILE) && dirs.contains(&stored.dir) {
            stored.workspace.get_or_insert_with(|| DEFAULT_WORKSPACE.into());
        }
    }
    let beside = states_beside(&dirs, &given, options.repositories.sandbox(), blind_spots);
    given.extend(beside);
    // Those whose root is certain take their places first.
    given.sort_by_key(|stored| (stored.plan.is_some(), stored.workspace.is_none()));
    let mut all: Vec<_> = specs.into_iter().map(Sources::of).collect();
    add_workspaces(&mut all, &given);
    for stored in given {
        place(&mut all, stored, options, blind_spots);
    }
    all
}

/// The local backend's states, except for workspaces that were given outright.
fn states_beside(
    dirs: &BTreeSet<PathBuf>,
    given: &[Stored],
    sandbox: &Sandbox,
    blind_spots: &mut Vec<BlindSpot>,
) -> Vec<Stored> {
    let mut files = Vec::new();
    for dir in dirs {
        files.push((dir, DEFAULT_WORKSPACE.to_owned(), dir.join(STATE_FILE)));
        let workspaces = sandbox.resolve(&dir.join("terraform.tfstate.d")).ok();
        for entry in workspaces.and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            files.push((dir, name, entry.path().join(STATE_FILE)));
        }
    }
    files.retain(|(dir, name, _)| {
        !given.iter().any(|it| it.dir == **dir && it.workspace.as_ref() == Some(name))
    });
    files.sort();
    let read = |(dir, name, file): (&PathBuf, String, PathBuf)| {
        // A directory of that name must not get `terraform` run in it.
        let file = sandbox.resolve(&file).ok().filter(|file| file.is_file())?;
        Some(stored::read_state(&file).map(|it| Stored {
            dir: dir.clone(),
            workspace: Some(name),
            ..it
        }))
    };
    let mut states = Vec::new();
    for outcome in files.into_par_iter().filter_map(read).collect::<Vec<_>>() {
        match outcome {
            Ok(state) => states.push(state),
            // A move to a remote backend leaves an empty file behind.
            Err(TerraformError { problem: Problem::Empty, .. }) => {}
            Err(TerraformError { path, problem }) => {
                blind_spots.push(BlindSpot::new(shown(&path), problem.to_string(), problem.help()));
            }
        }
    }
    states
}

/// Gives each workspace that has a state its own copy of the code. The default workspace then
/// counts only if it has a state too.
fn add_workspaces(all: &mut Vec<Sources>, given: &[Stored]) {
    let applied: BTreeSet<(&Path, &str)> =
        given.iter().filter_map(|it| Some((&*it.dir, it.workspace.as_deref()?))).collect();
    for (dir, workspace) in &applied {
        let specs = || all.iter().filter_map(|it| it.spec.as_ref()).filter(|spec| spec.dir == *dir);
        if specs().all(|spec| !is_in_workspace(spec, workspace))
            && let Some(mut spec) = specs().find(|spec| spec.environment.is_none()).cloned()
        {
            spec.workspace = (*workspace).to_owned();
            spec.environment = Some(spec.workspace.clone());
            all.push(Sources::of(spec));
        }
    }
    let is_unused_default = |spec: &RootSpec| {
        spec.environment.is_none()
            && applied.iter().any(|(dir, _)| spec.dir == *dir)
            && !applied.contains(&(&spec.dir, &spec.workspace))
    };
    all.retain(|sources| !sources.spec.as_ref().is_some_and(is_unused_default));
}

fn is_in_workspace(spec: &RootSpec, workspace: &str) -> bool {
    spec.workspace == workspace || spec.environment.as_deref() == Some(workspace)
}

fn place(
    all: &mut Vec<Sources>,
    stored: Stored,
    options: &Options,
    blind_spots: &mut Vec<BlindSpot>,
) {
    let is_plan = stored.plan.is_some();
    if let Some(twin) = all.iter_mut().find_map(|sources| sources.twin_of(&stored)) {
        if stored.serial > twin.serial {
            *twin = stored;
        }
        return;
    }
    let vacant =
        |sources: &Sources| if is_plan { sources.plan.is_none() } else { sources.state.is_none() };
    let mut candidates: Vec<usize> = (0..all.len()).filter(|at| vacant(&all[*at])).collect();
    if let Some(workspace) = &stored.workspace {
        let is_home = |spec: &RootSpec| spec.dir == stored.dir && is_in_workspace(spec, workspace);
        candidates.retain(|at| all[*at].spec.as_ref().is_some_and(is_home));
    }
    if stored.workspace.is_none() || candidates.len() > 1 {
        let fits = candidates
            .par_iter()
            .filter_map(|at| Some((Fit::of(&stored, &all[*at], options)?, *at)));
        let fits: Vec<_> = fits.collect();
        let best = fits.iter().map(|(fit, _)| fit).max();
        candidates = fits.iter().filter(|(fit, _)| Some(fit) == best).map(|(_, at)| *at).collect();
    }
    let at = match candidates[..] {
        [only] => only,
        _ => {
            if !candidates.is_empty() {
                blind_spots.push(BlindSpot::new(
                    shown(&stored.path),
                    "it fits several roots or environments equally well, so it counts as a root of its own",
                    "put the file in its root's directory, with the environment in its name",
                ));
            }
            all.push(Sources::default());
            all.len() - 1
        }
    };
    *(if is_plan { &mut all[at].plan } else { &mut all[at].state }) = Some(stored);
}

impl Sources {
    fn of(spec: RootSpec) -> Self {
        Self { spec: Some(spec), ..Self::default() }
    }

    /// What it already holds of the same state or plan. Two roots' own states are never one.
    fn twin_of(&mut self, stored: &Stored) -> Option<&mut Stored> {
        if stored.plan.is_some() {
            return self
                .plan
                .as_mut()
                .filter(|plan| plan.dir == stored.dir && plan.is_same_plan(stored));
        }
        self.state.as_mut().filter(|state| {
            match state.workspace.as_ref().zip(stored.workspace.as_ref()) {
                Some((ours, theirs)) => ours == theirs && state.dir == stored.dir,
                None => state.is_same_state(stored),
            }
        })
    }

    fn code_alone(&self, options: &Options) -> Option<&Root> {
        let spec = self.spec.as_ref()?;
        Some(self.alone.get_or_init(|| code::evaluate(spec, options, &BTreeMap::new())))
    }
}

fn shown(path: &Path) -> String {
    relative(path).display().to_string()
}
