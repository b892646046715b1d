//! One subject on its way from one side to another.

pub(crate) mod undo;

mod commits;
mod entry;
mod state;

use anyhow::Result;
use tenure_actions::Plan;
use tenure_actions::harm::{self, Harms, marks};
use tenure_model::argocd::is_hook;
use tenure_model::config::handoff::{Handoff, Side};
use tenure_model::estate::App;
use tenure_model::live::Release;
use tenure_model::{ObjectId, words};

use crate::objects;
use crate::render::Desired;
use crate::world::World;

pub(crate) use self::commits::Stage;

pub(crate) struct Move<'w> {
    pub(crate) world: &'w World<'w>,
    pub(crate) entry: Handoff,
    /// Whether no earlier run has recorded it.
    pub(crate) is_new: bool,
}

impl<'w> Move<'w> {
    pub(crate) fn plan(&self) -> Plan<'_> {
        let Self { world, entry, .. } = self;
        let to = entry.target_app().map_or("Terraform".into(), |app| format!("Application {app}"));
        let verb =
            if world.request.abort || entry.aborted { "Abort the handoff of" } else { "Hand" };
        let objects = words::count(entry.objects.len(), "object");
        let mut plan = Plan::new(format!("{verb} {} ({objects}) to {to}", entry.subject));
        // Two names for one subject, such as a release and its resource, share their objects.
        let first = self.ids().into_iter().next().unwrap_or_default();
        plan.lock(&world.cluster, &first);
        if entry.is_expired(world.estate.time) {
            plan.note(format!("Its entry in tenure.toml expired on {}.", entry.expires));
        }
        plan
    }

    pub(crate) fn accepts(&self, name: &str) -> bool {
        harm::accepts(&self.entry.accepted, name)
    }

    /// Refuses unless all are accepted, and then gives a line about each.
    pub(crate) fn settle(&self, harms: Harms) -> Result<Vec<String>> {
        let why = "the handoff would change more than the owner";
        harms.settle(&self.entry.accepted, why, "make the new owner's source match what is live")
    }

    pub(crate) fn from(&self) -> Side<'_> {
        self.entry.from()
    }

    pub(crate) fn to(&self) -> Side<'_> {
        self.entry.to()
    }

    /// The old Application, if it gives up all its objects and so goes.
    pub(crate) fn leaving(&self) -> Result<Option<&'w App>> {
        Ok(self.source()?.filter(|_| self.entry.only.is_empty()))
    }

    pub(crate) fn ids(&self) -> Vec<ObjectId> {
        self.entry.object_uids().map(|(id, _)| id).collect()
    }

    /// The sync options that say in which ways the old owner would not delete an object.
    pub(crate) fn protections_of(&self, id: &ObjectId) -> Vec<&str> {
        let options = self.entry.protections.get(&Handoff::object_key(id));
        options.into_iter().flat_map(|options| marks::split(options)).collect()
    }

    /// Saves the objects, and the hooks that are still there, before the new owner writes them.
    pub(crate) fn back_up(&self, desired: &Desired) -> Result<()> {
        let hooks = desired.manifests.iter().filter(|it| is_hook(it)).map(|it| it.id.clone());
        let hooks = hooks.filter(|id| self.world.live.object(id).is_some());
        let ids: Vec<_> = self.ids().into_iter().chain(hooks).collect();
        objects::back_up(&self.world.cluster, &self.entry.subject, &ids)
    }

    /// The Application that lets go, while it is live or declared.
    pub(crate) fn source(&self) -> Result<Option<&'w App>> {
        self.entry.source_app().map_or(Ok(None), |name| self.world.app(name))
    }

    /// The Application that takes over, once it is live or declared.
    pub(crate) fn target(&self) -> Result<Option<&'w App>> {
        self.entry.target_app().map_or(Ok(None), |name| self.world.app(name))
    }

    /// The releases that move and still have records.
    pub(crate) fn releases(&self) -> impl Iterator<Item = &'w Release> {
        self.entry.releases.iter().filter_map(|name| self.world.release(name))
    }
}
