//! What a pinned Application would deploy without its pin. The controller has no checkout, so
//! Argo CD renders.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tenure_model::Json;
use tenure_model::argocd::Application;
use tenure_model::compare::{Depth, differences};
use tenure_model::pin::Pin;
use tenure_sync::pin::Parent;

use super::version::{COMMIT_LENGTH, Version, same_settings, sources_of, targets};
use super::world::Live;

impl Live<'_> {
    /// Both are rendered under the Application's present settings: the API takes only revisions.
    pub(super) fn differs(
        &self,
        bad: &Version,
        sources: &[Value],
        revisions: &[&str],
    ) -> Result<bool> {
        if !same_settings(sources, &bad.sources) {
            return Ok(true);
        }
        let (present, followed) = (sources_of(self.app), targets(&bad.sources));
        let (mut news, mut olds) = (targets(&present), targets(&present));
        for (index, (new, old)) in revisions.iter().zip(&bad.revisions).enumerate() {
            if !has_moved(bad, &present, index) {
                (news[index], olds[index]) = (new, old);
            } else if new != old && *new != followed[index] {
                // What is at the pinned place says nothing, but another tag or version does.
                return Ok(true);
            }
        }
        if news == olds {
            return Ok(false);
        }
        let (new, old) = (self.rendered(&news)?, self.rendered(&olds)?);
        if new == old {
            return Ok(false);
        }
        // Argo CD caches a render by the revision's spelling. Under another, it renders afresh,
        // which shows what a chart makes up at random and would make any commit look like a change.
        let respelt: Vec<_> = olds.iter().map(|revision| shortened(revision)).collect();
        let again = self.rendered(&respelt).unwrap_or_else(|_| old.clone());
        Ok(differs_beyond_chance(&new, &old, &again))
    }

    /// The fixes of `bad` that would go unnoticed, each as the object of "a fix to".
    pub(super) fn blind_to(&self, bad: &Version) -> Vec<String> {
        let (present, mut unseen) = (sources_of(self.app), Vec::new());
        if self.app.resources().iter().any(|resource| resource.id.is("", "Secret")) {
            unseen.push("only a Secret's value".to_owned());
        }
        let moved = bad.sources.iter().enumerate().filter(|(at, _)| has_moved(bad, &present, *at));
        let paths = moved.filter_map(|(_, source)| source["path"].as_str());
        unseen.extend(paths.map(|path| format!("the files under {path}")));
        for parent in self.parents().unwrap_or_default() {
            if let Parent::Set(set) = parent
                && self.generated_by(&set).is_ok_and(|generated| !generated.is_whole)
            {
                unseen.push(format!("the parameters of {}", set.id));
            }
        }
        unseen
    }

    fn rendered(&self, revisions: &[impl AsRef<str>]) -> Result<Value> {
        let manifests = self.render(self.app, revisions)?.into_iter();
        Ok(manifests.map(|manifest| Arc::unwrap_or_clone(manifest.body)).collect())
    }

    pub(super) fn wanted_sources(&self) -> Result<Vec<Value>> {
        self.news_from_parent()?.map_or_else(|| self.unpinned_sources(), Ok)
    }

    /// A new chart version or inline value comes through the parent, which the pin keeps out.
    /// The parent is compared with itself, since others, such as an image updater, may have added
    /// to what it asked for.
    pub(super) fn news_from_parent(&self) -> Result<Option<Vec<Value>>> {
        let before = self.status.rollout.as_ref().and_then(|rollout| rollout.declared.as_ref());
        Ok(self
            .wanted_by_parent(None)?
            .filter(|wanted| before.is_some_and(|before| before != wanted)))
    }

    pub(super) fn wanted_by_parent(&self, at: Option<Timestamp>) -> Result<Option<Vec<Value>>> {
        for parent in self.parents()? {
            let wanted = match &parent {
                Parent::Application(parent) => self.declared_by(parent, at)?,
                Parent::Set(set) => Some(self.generated_by(set)?.sources),
            };
            if wanted.is_some() {
                return Ok(wanted);
            }
        }
        Ok(None)
    }

    pub(super) fn unpinned_sources(&self) -> Result<Vec<Value>> {
        Ok(sources_of(
            &Pin::of(self.app)?.map_or_else(|| self.app.clone(), |pin| pin.unpinned(self.app)),
        ))
    }

    fn declared_by(
        &self,
        parent: &Application,
        at: Option<Timestamp>,
    ) -> Result<Option<Vec<Value>>> {
        let mut history = parent.status().history().rev();
        let synced = history.find(|entry| at.is_none() || entry.started_at() <= at);
        // What nobody has synced yet must not be deployed by way of the gate.
        let synced = synced.filter(|_| at.is_some() || !parent.auto_sync());
        let revisions = synced.map(|it| it.revision().owned_names()).unwrap_or_default();
        let child =
            self.render(parent, &revisions)?.into_iter().find(|child| child.id == self.handle.id);
        Ok(child.and_then(Application::from_manifest).map(|child| sources_of(&child)))
    }
}

/// Whether the pin has taken a source of `bad` back to another place, where the API then renders.
fn has_moved(bad: &Version, present: &[Value], index: usize) -> bool {
    let differs = |key: &&str| bad.sources[index][key].text() != present[index][key].text();
    bad.sources.len() != present.len() || ["repoURL", "path", "chart"].iter().any(differs)
}

/// A commit without its last digit.
fn shortened(revision: &str) -> &str {
    let is_commit =
        revision.len() == COMMIT_LENGTH && revision.bytes().all(|b| b.is_ascii_hexdigit());
    if is_commit { &revision[..COMMIT_LENGTH - 1] } else { revision }
}

/// Whether `new` differs from `old` anywhere that a second render of `old` does not.
fn differs_beyond_chance(new: &Value, old: &Value, again: &Value) -> bool {
    differences(new, old, Depth::Field).iter().any(|path| {
        match [new, old, again].map(|side| path.get(side).unwrap_or_default()) {
            [_, old, again] if old == again => true,
            // A text with something random in it may also hold the fix, so only a whole word is excused.
            [Value::String(new), Value::String(old), again] => {
                let [new, old, again] =
                    [new, old, again.text()].map(|text| Vec::from_iter(text.split_whitespace()));
                let mut words = new.iter().zip(&old).zip(&again);
                new.len() != old.len()
                    || words.any(|((new, old), again)| old == again && new != old)
            }
            [new, old, _] => new.is_null() != old.is_null(),
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_random_is_no_change_and_hides_none() {
        let render = |token: &str, level: &str| json!([{"token": token, "file": format!("key: {token}\nlevel: {level}")}]);
        let (old, again) = (render("a", "debug"), render("b", "debug"));
        assert!(!differs_beyond_chance(&render("c", "debug"), &old, &again));
        assert!(differs_beyond_chance(&render("c", "info"), &old, &again));
        assert!(differs_beyond_chance(&json!([]), &old, &again));
    }
}
