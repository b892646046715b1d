//! How far Terraform's state and code have come with a move.

use anyhow::{Context, Result};
use tenure_model::System;
use tenure_model::config::handoff::{Handoff, Side};
use tenure_model::live::{Release, manager_system};
use tenure_model::terraform::{Declaration, Resource, Root};

use super::Move;

impl Move<'_> {
    pub(crate) fn root(&self) -> Result<&Root> {
        self.world.root().context("the handoff has no Terraform root")
    }

    /// The resources that are forgotten or that take over, as far as code or state has them.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        let all = self.world.root().into_iter().flat_map(|root| &root.resources);
        all.filter(|resource| self.entry.addresses.contains(&resource.address))
    }

    /// Whether the state was, when this run began, as the handoff leaves it.
    pub(crate) fn is_applied(&self) -> bool {
        if self.entry.to() == Side::Terraform {
            return self.resources().filter(|it| it.state.is_some()).count()
                == self.entry.addresses.len();
        }
        // By what it holds, since a `moved` block gives a resource another address before any apply.
        let is_subjects = |declaration: &Declaration| match declaration {
            Declaration::Release { install, .. } => {
                self.entry.releases.contains(&format!("{}/{}", install.namespace, install.release))
            }
            Declaration::Object { manifest, .. } => {
                self.entry.objects.contains_key(&Handoff::object_key(&manifest.id))
            }
            _ => false,
        };
        let mut all = self.world.root().into_iter().flat_map(|root| &root.resources);
        self.resources().all(|resource| resource.state.is_none())
            && !all.any(|it| it.removed.is_some() && it.recorded.iter().any(is_subjects))
    }

    /// The release whose newest record is from an apply of this handoff that did not end.
    pub(crate) fn interrupted_release(&self) -> Option<&Release> {
        let declared = self.resources().flat_map(|it| it.declared.iter().map(move |one| (it, one)));
        let mut unfinished = declared.filter_map(|(resource, declaration)| {
            let Declaration::Release { install, .. } = declaration else { return None };
            let release =
                self.world.release(&format!("{}/{}", install.namespace, install.release))?;
            let is_unsaved = resource.state.is_none() && self.entry.source_app().is_some();
            (is_unsaved || release.status != "deployed").then_some(release)
        });
        let is_taking_over = !self.is_new && self.entry.to() == Side::Terraform;
        unfinished.find(|it| is_taking_over && manager_system(&it.installer) == System::Terraform)
    }
}
