//! Removing fields that only the live object has. No owner's apply does that.

use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_actions::{MANAGER, Plan, Preview, Step, refuse, until_no_conflict};
use tenure_model::{FieldPath, secret, words};

use super::super::describe;
use super::{Target, Work, risk};

pub(super) fn step<'a>(plan: &mut Plan<'a>, work: &Rc<Work<'a>>) -> Result<()> {
    let mut details = Vec::new();
    for target in work.targets.iter().filter(|target| !target.removed.is_empty()) {
        let id = &target.pair.id;
        let dry_run = |live: &Value| {
            work.cluster
                .writer(MANAGER)
                .dry_run(true)
                .json_patch(id, &patch(live, &still_there(target, live)))
        };
        let preview = Preview::of(work.cluster, id, dry_run)?;
        if let Some(why) = &preview.rejected {
            return Err(refuse(
                format!("the added fields of {id} cannot be removed: {why}"),
                "leave out --remove-added, or edit the object by hand",
            ));
        }
        if !target.restarts_pods(&target.restored) {
            risk::note(plan, work.cluster, target, &preview)?;
        }
        details.extend(target.removed.iter().map(|added| describe(added)));
    }
    if details.is_empty() {
        return Ok(());
    }
    let (looked_at, work) = (work.clone(), work.clone());
    let is_done = move || {
        looked_at.targets.iter().try_fold(true, |done, target| {
            Ok(done
                && looked_at
                    .cluster
                    .get_raw(&target.pair.id)?
                    .is_none_or(|live| still_there(target, &live).is_empty()))
        })
    };
    let run = move || {
        work.back_up()?;
        work.targets.iter().try_for_each(|target| {
            until_no_conflict(|| {
                let live = work.cluster.get_raw(&target.pair.id)?.unwrap_or_default();
                let paths = still_there(target, &live);
                if !paths.is_empty() {
                    work.cluster
                        .writer(MANAGER)
                        .json_patch(&target.pair.id, &patch(&live, &paths))?;
                }
                Ok(())
            })
        })
    };
    plan.step(
        Step::new(format!("Remove {}", words::count(details.len(), "added field")), is_done, run)
            .details(details),
    );
    Ok(())
}

/// Where the fields are now, the last first. One that has another value by now is not the one agreed to.
fn still_there(target: &Target<'_>, live: &Value) -> Vec<FieldPath> {
    let mut now = live.clone();
    secret::mask(&mut now);
    let paths = target.removed.iter().filter_map(|added| {
        let path = added.path.counterpart(target.live()?, &now)?;
        (path.get(&now) == added.live.as_ref().map(|side| &side.value)).then_some(path)
    });
    let mut paths: Vec<FieldPath> = paths.collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

fn patch(live: &Value, paths: &[FieldPath]) -> Value {
    let unchanged = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
    paths
        .iter()
        .map(|path| json!({"op": "remove", "path": path.to_string()}))
        .chain([unchanged])
        .collect()
}
