use std::sync::Arc;

use serde_json::json;
use tenure_model::argocd::TRACKING_ID;
use tenure_model::live::{FieldManager, OwnerReference};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A Deployment whose image `holder` wrote last.
fn held_by(holder: &str, subresource: &str) -> LiveObject {
    let fields = json!({"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: {"f:image": {}}}}});
    let manager = FieldManager {
        name: holder.into(),
        applied: false,
        subresource: subresource.into(),
        time: None,
        fields: fields.to_string().into(),
    };
    let id = ObjectId::new("apps", "Deployment", "prod", "web");
    LiveObject { id, managers: vec![manager], ..LiveObject::default() }
}

/// The fights at `now`, after `theirs` was written at each of `writes` and healed 2 s later.
/// CronJob `scaler` ran at each of `runs`.
fn fights_of(
    [ours, theirs]: [LiveObject; 2],
    writes: &[i64],
    runs: &[i64],
    now: i64,
) -> Vec<String> {
    let mut fights = Fights::default();
    let cron_job = LiveObject {
        id: ObjectId::new("batch", "CronJob", "ops", "scaler"),
        body: Some(Arc::new(json!({"spec": {"schedule": "0 * * * *"}}))),
        ..LiveObject::default()
    };
    for &run in runs {
        let [group, kind, name, uid] = ["batch", "CronJob", "scaler", ""].map(str::to_owned);
        let job = LiveObject {
            id: ObjectId::new("batch", "Job", "ops", "scaler-1"),
            created: Some(at(run)),
            owner_references: vec![OwnerReference { group, kind, name, uid, controller: true }],
            ..LiveObject::default()
        };
        fights.observe(None, Some(&job), at(run));
    }
    for &write in writes {
        fights.observe(Some(&ours), Some(&theirs), at(write));
        fights.observe(Some(&theirs), Some(&ours), at(write + 2));
    }
    let live = LiveCluster { objects: vec![ours, cron_job], ..LiveCluster::default() };
    fights.current(&live, at(now)).iter().map(ToString::to_string).collect()
}

fn fights(writes: &[i64], runs: &[i64], now: i64) -> Vec<String> {
    fights_of([held_by("argocd-controller", ""), held_by("kubectl-set", "")], writes, runs, now)
}

#[test]
fn two_quick_rounds_are_a_fight_until_it_goes_quiet() {
    let expected = "argocd-controller and kubectl-set keep taking spec.containers[name=web].image \
                    of Deployment prod/web from each other, every 30s";
    assert_eq!(fights(&[0, 30], &[], 40), [expected]);
    assert!(fights(&[0], &[], 40).is_empty());
    assert!(fights(&[0, 30], &[], 1000).is_empty());
}

#[test]
fn edits_hours_apart_are_a_fight_only_at_a_steady_pace() {
    assert!(fights(&[0, 3600], &[], 3700).is_empty());
    assert!(fights(&[0, 3600, 20_000], &[], 20_100).is_empty());
    assert!(fights(&[0, 3600, 7200], &[], 7300)[0].ends_with("every 1h"));
}

#[test]
fn only_a_cron_job_that_runs_before_each_turn_is_named() {
    let named =
        |runs| fights(&[10, 3615, 7208], runs, 7300)[0].ends_with("CronJob ops/scaler (0 * * * *)");
    assert!(named(&[0, 3600, 7200]));
    assert!(!named(&[-1800, 1800, 5400]));
    assert!(!named(&[0, 3600, 7080, 7140, 7200]));
}

#[test]
fn a_shared_status_is_no_fight() {
    assert!(
        fights_of([held_by("a", "status"), held_by("b", "status")], &[0, 30], &[], 40).is_empty()
    );
}

#[test]
fn two_applications_are_told_apart_by_their_mark() {
    let tracked = |app: &str| LiveObject {
        annotations: vec![(TRACKING_ID.into(), format!("{app}:apps/Deployment:prod/web"))],
        ..held_by("argocd-controller", "")
    };
    let found = fights_of([tracked("a"), tracked("b")], &[0, 30], &[], 40);
    assert!(found[0].starts_with("Application a and Application b keep"), "{found:?}");
}

/// Each entry is a manager, whether it applies, when it last wrote, and its fields beside a label.
fn with_entries(entries: &[(&str, bool, i64, &[&str])]) -> LiveObject {
    let manager = |&(name, applied, time, paths): &(&str, bool, i64, &[&str])| {
        let mut fields = json!({"f:metadata": {"f:labels": {format!("f:{name}"): {}}}});
        for path in paths {
            *path.split('.').fold(&mut fields, |node, key| &mut node[format!("f:{key}")]) =
                json!({});
        }
        let (name, fields) = (name.into(), fields.to_string().into());
        FieldManager { name, applied, subresource: String::new(), time: Some(at(time)), fields }
    };
    LiveObject { managers: entries.iter().map(manager).collect(), ..held_by("", "") }
}

/// The fights after a removal of `adder`'s field at each of `removals`, with no trace of the remover.
fn removed_from(adder: &str, applies: bool, field: &str, removals: &[i64]) -> Vec<String> {
    let states = [&[field][..], &[]].map(|paths| with_entries(&[(adder, applies, 0, paths)]));
    fights_of(states, removals, &[], removals.last().unwrap() + 5)
}

#[test]
fn a_field_that_is_removed_and_put_back_is_a_fight() {
    let expected = "argocd-controller keeps adding spec.paused of Deployment prod/web \
                    and an unnamed writer keeps removing it, every 30s";
    assert_eq!(removed_from("argocd-controller", true, "spec.paused", &[0, 30]), [expected]);
    assert!(removed_from("argocd-controller", true, "spec.paused", &[0]).is_empty());
}

#[test]
fn a_remover_that_also_writes_is_named() {
    let with = with_entries(&[("adder", false, 0, &["spec.paused"]), ("remover", false, 0, &[])]);
    let without = with_entries(&[("adder", false, 0, &[]), ("remover", false, 1, &[])]);
    let mut fights = Fights::default();
    let back = with_entries(&[("adder", false, 2, &["spec.paused"]), ("remover", false, 1, &[])]);
    for time in [0, 30] {
        fights.observe(Some(&with), Some(&without), at(time));
        fights.observe(Some(&without), Some(&back), at(time + 2));
    }
    let found = fights.current(&LiveCluster { objects: vec![back], ..<_>::default() }, at(40));
    assert_eq!(found[0].writers, ["adder", "remover"]);
}

#[test]
fn a_writer_that_may_be_undoing_its_own_write_must_do_so_steadily() {
    let paused = |removals| removed_from("kubectl-rollout", false, "spec.paused", removals).len();
    assert_eq!([paused(&[0, 30]), paused(&[0, 30, 200]), paused(&[0, 30, 60])], [0, 0, 1]);
}

#[test]
fn flags_requests_and_a_writers_own_removals_are_no_fight() {
    let steady = &[0, 30, 60, 90];
    for (adder, field) in [
        ("kube-controller-manager", "spec.taints"),
        ("karpenter", "spec.taints"),
        ("manager", "metadata.annotations.busy"),
        ("kubectl-patch", "metadata.finalizers"),
    ] {
        assert!(removed_from(adder, false, field, steady).is_empty(), "{adder}");
    }
    let applied = |time, paths| with_entries(&[("argocd-controller", true, time, paths)]);
    let toggled = [applied(0, &["spec.paused"]), applied(1, &[])];
    assert!(fights_of(toggled, steady, &[], 100).is_empty());
}

#[test]
fn a_map_that_a_removal_leaves_empty_is_not_fought_over() {
    let states = ["spec.strategy.type", "spec.strategy"]
        .map(|path| with_entries(&[("argocd-controller", true, 0, &[path])]));
    let found = fights_of(states, &[0, 30, 60], &[], 70);
    assert!(found.len() == 1 && found[0].contains("adding spec.strategy.type of"), "{found:?}");
}
