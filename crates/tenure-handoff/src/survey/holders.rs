//! What each kind of old owner holds. Each function fills in the entry, or gives the reason why
//! an earlier handoff has left nothing to move.

use anyhow::{Result, bail};
use tenure_actions::proof;
use tenure_files::shown;
use tenure_model::argocd::ARGOCD_MANAGER;
use tenure_model::config::handoff::Handoff;
use tenure_model::estate::Role;
use tenure_model::live::{FieldManager, LiveObject};
use tenure_model::terraform::{Declaration, Resource};
use tenure_model::words::{self, shell_word};
use tenure_model::{ObjectId, System};
use tenure_terraform::{Address, edit};

use super::{add_object, claims};
use crate::request::Target;
use crate::world::World;

type Finished = Result<Option<String>>;

pub(super) fn terraform(world: &World<'_>, subject: &Address, entry: &mut Handoff) -> Finished {
    let Some(root) = world.root() else { bail!("found no Terraform root") };
    let is_inside = |address: &str| Address::parse(address).is_some_and(|it| subject.includes(&it));
    let inside: Vec<_> = root.resources.iter().filter(|it| is_inside(&it.address)).collect();
    if inside.is_empty() {
        if edit::is_removed(&root.path, subject) {
            return Ok(Some(format!("Terraform has forgotten {subject}.")));
        }
        let movable = root.resources.iter().filter(|it| is_movable(it)).map(|it| &it.address);
        bail!(
            "{} has no {subject}; what can move there: {}",
            shown(&root.path),
            words::list(movable, 8)
        );
    }
    let movable: Vec<_> = inside.into_iter().filter(|it| is_movable(it)).collect();
    if movable.is_empty() {
        refuse!("{subject} holds no whole Kubernetes object or release"; "name a resource that does");
    }
    for resource in movable {
        let address = &resource.address;
        if resource.state.is_none() {
            refuse!(
                "{address} is not in Terraform's state";
                "select the workspace that holds it, or give --state; if it was never applied, just delete its block"
            );
        }
        crate::proof::require_same_cluster(world, root, resource)?;
        entry.addresses.push(address.clone());
        for declaration in &resource.recorded {
            match declaration {
                Declaration::Object { manifest, manager, .. } => {
                    let is_its =
                        |it: &FieldManager| it.name == *manager || it.system() == System::Terraform;
                    add_object(world, entry, &manifest.id, is_its)?;
                }
                Declaration::Release { install, .. } => {
                    let name = format!("{}/{}", install.namespace, install.release);
                    if world.release(&name).is_none() {
                        refuse!(
                            "context {} has no record of release {name}, which {address} holds", world.live.context;
                            "check --context; if the records were deleted, restore them before Terraform installs it again"
                        );
                    }
                    entry.releases.push(name);
                }
                _ => {}
            }
        }
    }
    Ok(None)
}

pub(super) fn release(
    world: &World<'_>,
    name: &str,
    target: &Target,
    entry: &mut Handoff,
) -> Finished {
    let asked = world.request.namespace.as_deref();
    let namespace = asked.unwrap_or(world.cluster.default_namespace());
    let qualified = format!("{namespace}/{name}");
    let named = || world.estate.releases.iter().filter(|it| it.qualified_name() == qualified);
    if world.release(&qualified).is_none() {
        if let Some(app) = named().find_map(|claim| world.estate.app(claim.owner)?.live.as_ref()) {
            return Ok(Some(format!(
                "Helm has no record of {qualified}, and Application {} deploys it.",
                app.name()
            )));
        }
        let elsewhere =
            world.live.releases.iter().filter(|it| it.name == name).map(|it| &it.namespace);
        let hint = match words::list(elsewhere, 3) {
            none if none.is_empty() => none,
            namespaces => format!("; there is one in {namespaces}, which -n names"),
        };
        bail!("context {} has no release {qualified}{hint}", world.live.context);
    }
    for claim in named().filter(|claim| claim.record.is_some()) {
        let owner = world.estate.owner(claim.owner);
        let holder = world.estate.resource(claim.owner).filter(|(_, it)| it.state.is_some());
        match (holder, target) {
            (Some(_), Target::Terraform(_)) => {
                return Ok(Some(format!("{owner} holds {qualified}.")));
            }
            (Some(_), _) => refuse!(
                "{owner} holds release {qualified}, and would install it again";
                "hand that over: tenure handoff {} --to argocd", shell_word(&owner.name)
            ),
            (None, _)
                if owner.role == Role::Release
                    && owner.system != System::Helm
                    && !has_let_go(world) =>
            {
                refuse!(
                    "{} installed release {qualified}, and may still hold it", owner.system;
                    "run this beside that code and name its address; if it has let go, add --accept installer"
                )
            }
            _ => {}
        }
    }
    (entry.namespace, entry.releases) = (namespace.to_owned(), vec![qualified]);
    Ok(None)
}

pub(super) fn application(
    world: &World<'_>,
    name: &str,
    only: &[String],
    target: &Target,
    entry: &mut Handoff,
) -> Finished {
    let successor = match target {
        Target::ArgoCd(Some(successor)) => world.app(successor)?,
        _ => None,
    };
    let Some((app, live)) = world.app(name)?.and_then(|app| Some((app, app.live.as_ref()?))) else {
        let written =
            world.root().is_some_and(|root| super::addresses::file_for(root, name).exists());
        if written || successor.is_some_and(|successor| successor.live.is_some()) {
            return Ok(Some(format!("Application {name} does not exist, and its successor does.")));
        }
        bail!("context {} has no Application {name}", world.host.context());
    };
    proof::destination_is(live, &world.host, &world.cluster)?;
    let mut resources = live.resources();
    resources.retain(|resource| !resource.hook);
    let mut ids: Vec<_> = resources.iter().map(|resource| resource.id.clone()).collect();
    if !only.is_empty() {
        let successors = successor
            .and_then(|successor| successor.live.as_ref())
            .map(|it| it.resources())
            .unwrap_or_default();
        let successors: Vec<_> = successors.into_iter().map(|resource| resource.id).collect();
        let among = |ids: &[ObjectId]| {
            only.iter().map(|name| pick(world, name, ids)).collect::<Result<Vec<_>>>()
        };
        ids = match among(&ids) {
            Err(_) if among(&successors).is_ok() => {
                return Ok(Some(format!("Those objects have left Application {name}.")));
            }
            picked => picked?,
        };
    } else if let Some(extra) = resources.iter().find(|resource| resource.requires_pruning) {
        refuse!("Application {name} still tracks {}, which its source no longer has", extra.id; "put it back in the source, or prune it if it and its data may go");
    }
    entry.only = only.to_vec();
    entry.subject = format!("app/{}", app.spec.name());
    let to_terraform = matches!(target, Target::Terraform(_));
    ids.iter().try_for_each(|id| {
        add_object(world, entry, id, |it| to_terraform && it.name == ARGOCD_MANAGER)
    })?;
    Ok(None)
}

pub(super) fn objects(
    world: &World<'_>,
    names: &[String],
    target: &Target,
    entry: &mut Handoff,
) -> Finished {
    let namespace = world.request.namespace.as_deref().unwrap_or(world.cluster.default_namespace());
    entry.namespace = namespace.to_owned();
    for name in names {
        let (kind, object) = name.split_once('/').unwrap_or_default();
        let kind = world.cluster.resolve_kind(kind)?;
        let id = ObjectId::new(
            &kind.group,
            &kind.kind,
            if kind.namespaced { namespace } else { "" },
            object,
        );
        let Some(live) = world.live.object(&id) else {
            bail!("{id} does not exist in context {}; -n names its namespace", world.live.context);
        };
        if let Some((_, keeper)) = live.native_owner() {
            refuse!("{id} is kept up by {keeper}"; "hand over what makes it; `tenure who {name}` shows that");
        }
        for claim in claims(world, &id).filter(|claim| claim.applied) {
            let owner = world.estate.owner(claim.owner);
            let subject = match (owner.role, target) {
                (Role::Application(_), Target::ArgoCd(Some(successor)))
                    if *successor != owner.name =>
                {
                    entry.namespace.clear();
                    return application(world, &owner.name, names, target, entry);
                }
                (Role::Marks, _) if owner.system == System::Terraform && !has_let_go(world) => {
                    refuse!(
                    "Terraform wrote {id}, and may still hold it";
                    "run this beside that code and name its address; if it has let go, add --accept installer"
                    )
                }
                (Role::Resource { .. }, _) => shell_word(&owner.name),
                (Role::Release, _) => {
                    let (namespace, name) = owner.name.split_once('/').unwrap_or_default();
                    format!("release/{name} -n {namespace}")
                }
                _ => continue,
            };
            refuse!("{id} belongs to {owner}"; "hand that over: tenure handoff {subject} --to argocd");
        }
        let author = author(live);
        add_object(world, entry, &id, |it| {
            matches!(it.system(), System::Human | System::Terraform | System::Helm)
                || it.name == ARGOCD_MANAGER
                || Some(&it.name) == author
        })?;
    }
    Ok(None)
}

/// The manager with the most fields, unless it is a known controller. Any client can have made an
/// object: scripts and Ansible write as `OpenAPI-Generator`, and a Go program under its own name.
fn author(object: &LiveObject) -> Option<&String> {
    let writers = object.managers.iter().filter(|it| it.subresource.is_empty());
    let most = writers.max_by_key(|it| it.fields.matches("\"f:").count())?;
    (most.system() == System::Unknown).then_some(&most.name)
}

/// The user's word for it that an installer whose code is not at hand holds the subject no longer.
fn has_let_go(world: &World<'_>) -> bool {
    world.request.accept.iter().any(|name| name == "installer")
}

/// The one of an Application's objects that `KIND/NAME` means.
fn pick(world: &World<'_>, name: &str, ids: &[ObjectId]) -> Result<ObjectId> {
    let Some((kind, object)) = name.split_once('/') else { bail!("--only takes KIND/NAME") };
    let kind = world.cluster.resolve_kind(kind)?;
    let namespace = world.request.namespace.as_ref().filter(|_| kind.namespaced);
    let fits = |id: &&ObjectId| {
        id.is(&kind.group, &kind.kind)
            && id.name == object
            && namespace.is_none_or(|it| *it == id.namespace)
    };
    match ids.iter().filter(fits).collect::<Vec<_>>()[..] {
        [id] => Ok(id.clone()),
        [] => bail!("the Application has no {name}"),
        _ => bail!("the Application has {name} in several namespaces; name one with -n"),
    }
}

/// Whether a resource stands for whole objects, as against some fields or an add-on.
fn is_movable(resource: &Resource) -> bool {
    let is_whole =
        |it: &Declaration| matches!(it, Declaration::Object { .. } | Declaration::Release { .. });
    !resource.is_data && resource.declared.iter().chain(&resource.recorded).any(is_whole)
}
