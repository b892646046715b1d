//! What the next apply deletes once a change is merged.

use std::collections::{HashMap, HashSet};

use tenure_model::estate::OwnerId;
use tenure_model::terraform::{Resource, Root, cluster_type, without_keys};
use tenure_model::{Finding, Json, Location, Unread, unknown};

use super::Sides;
use crate::changes::fallout::{Fallout, cloud_stake, release_in};
use crate::changes::harm::Blame;
use crate::changes::plan::resource_owners;
use crate::changes::{cloud, destructive_plan};
use crate::deployer::{Removal, deployer};

const KEEP_THE_NAME: &str = "keep the old name, or create the new one beside the old";

pub(super) fn check(sides: &Sides<'_>) -> Vec<Finding> {
    let owners = resource_owners(sides.before);
    let mut findings = Vec::new();
    for (index, old) in sides.before.roots.iter().enumerate() {
        let is_same = |new: &&Root| (&new.path, &new.environment) == (&old.path, &old.environment);
        // Nobody applies a root that is gone, and a plan is the better witness of one that stays.
        let Some(new) = sides.after.roots.iter().find(is_same).filter(|new| !new.has_plan) else {
            continue;
        };
        let declared = new.resources.iter().filter(|resource| resource.code.is_some());
        let declared: HashMap<&str, &Resource> =
            declared.map(|it| (it.address.as_str(), it)).collect();
        let known: HashSet<&str> = old.resources.iter().map(|it| it.address.as_str()).collect();
        let added =
            new.resources.iter().filter(|it| it.code.is_some() && !known.contains(&*it.address));
        let root = ChangedRoot { sides, new, declared, added: added.collect() };
        for (position, resource) in old.resources.iter().enumerate() {
            let is_applied = !old.has_state || resource.state.is_some();
            if !resource.is_data && is_applied {
                findings.extend(root.finding(resource, owners.get(&(index, position)).copied()));
            }
        }
    }
    findings
}

struct ChangedRoot<'s, 'e> {
    sides: &'s Sides<'e>,
    new: &'e Root,
    declared: HashMap<&'e str, &'e Resource>,
    added: Vec<&'e Resource>,
}

impl<'e> ChangedRoot<'_, 'e> {
    fn finding(&self, old: &'e Resource, owner: Option<OwnerId>) -> Option<Finding> {
        let (code, root) = (old.code.as_ref()?, self.new.code.as_ref()?);
        let address =
            root.refactoring.destination(&old.address, |it| self.declared.contains_key(it));
        let finding = match self.declared.get(address.as_str()) {
            Some(new) => self.edited(old, owner, new),
            None => self.undeclared(old, owner, &address),
        };
        Some(finding?.assuming(&code.condition))
    }

    /// A resource that the code no longer has at `address`, where its moves lead.
    fn undeclared(&self, old: &Resource, owner: Option<OwnerId>, address: &str) -> Option<Finding> {
        let root = self.new.code.as_ref()?;
        let forgets = root.refactoring.forgets(address);
        (forgets != Some(true) && !self.may_hide(address)).then_some(())?;
        let mut finding =
            self.destruction(old, owner, &format!("this change destroys {}", old.address))?;
        let renamed = self.added.iter().find(|new| new.type_name == old.type_name);
        finding.help = match renamed.filter(|_| finding.owners.is_empty()) {
            Some(new) => format!(
                "if this is a rename, add a moved block from {} to {}",
                old.address, new.address
            ),
            None => destructive_plan::let_go(self.sides.after, old, &finding.owners),
        };
        if finding.labels.is_empty() {
            let place = renamed.and_then(|new| new.code.as_ref()).map(|new| new.location.clone());
            finding = finding.label(
                place.or(root.location.clone()),
                format!("no longer declares {}", old.address),
            );
        }
        let why = match forgets {
            Some(_) => "its removed block lacks lifecycle { destroy = false }".to_owned(),
            None => declared_at(&old.code.as_ref()?.location),
        };
        let is_blind = self.sides.has_gone_blind(&Unread::TerraformCode);
        Some(
            finding
                .note(why)
                .assuming(is_blind.then_some("the files that could not be read do not declare it")),
        )
    }

    fn edited(&self, old: &Resource, owner: Option<OwnerId>, new: &Resource) -> Option<Finding> {
        let scope = owner.map(|owner| self.sides.before.owner(owner).scope.as_str());
        let successor = scope.and_then(|scope| self.sides.resource_owner(scope, &new.address));
        let finding = if is_replaced(old, new) {
            let deed = format!("this change replaces {}", new.address);
            self.destruction(old, owner, &deed)?.help(KEEP_THE_NAME)
        } else {
            self.shrinking(owner?, successor?, &new.address)?
        };
        let location = new.code.as_ref().map(|code| code.location.clone());
        Some(finding.blaming(successor, location, "is changed".to_owned()))
    }

    /// Whether the address may lie in code whose instances or source are not known.
    fn may_hide(&self, address: &str) -> bool {
        let mut unread = self.new.code.iter().flat_map(|code| &code.unread_modules);
        let block = without_keys(address);
        let in_module = |name: &str| block.starts_with(&format!("{}.", without_keys(name)));
        let stands_in = |name: &str| {
            self.new
                .resources
                .iter()
                .any(|it| it.code.is_some() && it.address.starts_with(&format!("{name}.")))
        };
        let is_open = |resource: &Resource| {
            resource.code.as_ref().is_some_and(|code| code.condition.is_some())
                && without_keys(&resource.address) == block
        };
        unread.any(|module| in_module(&module.name) && !stands_in(&module.name))
            || self.new.resources.iter().any(is_open)
    }

    fn destruction(&self, old: &Resource, owner: Option<OwnerId>, deed: &str) -> Option<Finding> {
        match owner {
            Some(owner) => self.harmful(&self.sides.deletions.of_owner(owner), deed),
            None => Some(cloud::finding(self.sides.after, &old.address, cloud_stake(old)?, deed)),
        }
    }

    /// A chart that drops an object, or a resource that now names another.
    fn shrinking(&self, old: OwnerId, new: OwnerId, address: &str) -> Option<Finding> {
        let (sides, mut dropped) = (self.sides, self.sides.dropped(old, new));
        (!dropped.is_empty() && sides.before.owner(old).handed_to.is_none()).then_some(())?;
        let Some(release) = sides.after.releases.iter().find(|release| release.owner == new) else {
            sides.after.claims_of(new).find(|(_, claim)| claim.desired.is_some())?;
            let finding = self.harmful(
                &sides.deletions.of_owner(old),
                &format!("this change replaces {address}"),
            )?;
            return Some(finding.help(KEEP_THE_NAME));
        };
        release.rendering.blind_spots.is_empty().then_some(())?;
        dropped.retain(|(object, claim)| {
            deployer(sides.before, claim).deletes(object, Removal::OfObject)
        });
        let deed = format!("this change upgrades {address}");
        let finding = self.harmful(&sides.deletions.of_declared(&dropped), &deed)?;
        Some(finding.help(
            "first merge and apply the annotation helm.sh/resource-policy: keep on what must stay",
        ))
    }

    fn harmful(&self, fallout: &Fallout<'e>, deed: &str) -> Option<Finding> {
        let mut harm = self.sides.harm(fallout);

        harm.count_cascade(fallout);
        let finding = harm.is_grave().then(|| harm.finding(self.sides.after, deed))?;
        Some(Finding { objects: self.sides.renumbered(&harm.lost), ..finding })
    }
}

/// Whether a cluster or a release has certainly been given another name.
fn is_replaced(old: &Resource, new: &Resource) -> bool {
    let name = |resource: &Resource| match release_in(&resource.declared) {
        Some(install) => Some(format!("{}/{}", install.namespace, install.release)),
        None => {
            let pointer = cluster_type(&resource.type_name)?.name;
            Some(resource.code.as_ref()?.attributes.pointer(pointer)?.text().to_owned())
        }
    };
    let is_ignored = new.code.as_ref().is_some_and(|code| {
        code.ignore_changes.iter().any(|path| matches!(&*path.to_string(), "" | "/name"))
    });
    !is_ignored
        && name(old).zip(name(new)).is_some_and(|(old, new)| !unknown::may_equal(&old, &new))
}

/// The block is gone from the working tree, so there is no line to point at.
fn declared_at(location: &Location) -> String {
    let file = location.file.file_name().unwrap_or_default().to_string_lossy();
    format!("it was declared at line {} of {file}", location.line)
}
