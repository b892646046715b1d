//! `drift --watch`: the controller's fight detection, from a terminal.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::json;
use tenure_actions::progress;
use tenure_cluster::Cluster;
use tenure_controller::fights::{Fight, Fights};
use tenure_model::{ObjectId, words};

use crate::report::Masked;
use crate::report::text::style::{WARNING, paint, plain};

const TICK: Duration = Duration::from_secs(1);

/// Prints each fight over an object of `apps`, or of anybody, until the process is interrupted.
pub(crate) fn watch_fights(cluster: &Cluster, apps: &[String], json: bool) -> Result<()> {
    let (mut reflector, mut fights) =
        (cluster.reflector(Fights::bodies_needed(), |_| {}), Fights::default());
    let (mut shown, mut unread) = (BTreeSet::new(), None);
    loop {
        reflector.follow(TICK, |old, new| fights.observe(old, new, Timestamp::now()));
        if !reflector.has_started() {
            continue;
        }
        let live = reflector.live();
        if unread.is_none() {
            ensure!(
                reflector.current_kinds() > 0,
                "nothing can be watched; --watch needs list and watch in all namespaces"
            );
            progress("Watching for fields that keep changing hands; Ctrl-C stops");
        }
        if unread.replace(live.unread_kinds.clone()).as_ref() != Some(&live.unread_kinds)
            && let Some(spot) = live.blind_spots.first()
        {
            let what = words::list(live.blind_spots.iter().map(|spot| &spot.what), 5);
            progress(format!("blind spot: {what}: {}; {}", spot.why, spot.help));
        }
        let is_named =
            |app: &ObjectId| apps.contains(&app.name) || apps.contains(&app.qualified_name());
        let mut current = fights.current(&live, Timestamp::now());
        current.retain(|fight| apps.is_empty() || fight.application.as_ref().is_some_and(is_named));
        for fight in current.iter().filter(|fight| !shown.contains(&fight.key())) {
            crate::report::print(if json {
                as_json(fight, cluster)?
            } else {
                as_text(fight).into()
            })?;
        }
        shown = current.iter().map(Fight::key).collect();
    }
}

fn as_text(fight: &Fight) -> String {
    let help = match &fight.application {
        Some(app) => format!(
            "stop one writer, or let Argo CD leave the field alone: tenure resolve {} --delegate",
            app.name
        ),
        None => "stop one of the writers".to_owned(),
    };
    format!(
        "{}: {}\n   = help: {}\n\n",
        paint(WARNING, "fight"),
        plain(&fight.to_string()),
        plain(&help)
    )
}

/// One document for each line.
fn as_json(fight: &Fight, cluster: &Cluster) -> Result<Masked> {
    let object = |id: &ObjectId| json!({"cluster": cluster.context(), "group": id.group, "kind": id.kind, "namespace": id.namespace, "name": id.name});
    let cron_jobs = fight
        .cron_jobs
        .iter()
        .map(|(id, schedule)| json!({"object": object(id), "schedule": schedule}));
    let fight = json!({
        "object": object(&fight.object), "fields": fight.fields, "writers": fight.writers,
        "period_seconds": fight.period.as_secs_f64().round(),
        "application": fight.application.as_ref().map(|app| &app.name),
        "cron_jobs": cron_jobs.collect::<Vec<_>>(),
    });
    Masked::json_line(&json!({"schema": 1, "fight": fight}))
}
