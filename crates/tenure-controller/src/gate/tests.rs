//! The phases on a clock of their own, for the cases that a lab is too slow or too kind to show.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tenure_model::Manifest;
use tenure_model::argocd::Application;

use super::machine::{Hold, Machine, World};
use super::resource::Why;
use super::*;
use crate::burn::{Counts, Point, Policy};
use crate::prometheus::Range;

struct Scene {
    gate: Gate,
    app: Value,
    now: i64,
    outside: Outside,
}

struct Outside {
    /// Between these seconds, a third of the requests fail.
    burn: std::ops::Range<i64>,
    prometheus_is_up: bool,
    argocd_is_up: bool,
    hold: Cell<Hold>,
    pins: Cell<u32>,
    has_changed: bool,
}

impl World for Outside {
    fn scrape_interval(&self) -> Result<Option<Duration>> {
        Ok(Some(Duration::from_secs(15)))
    }

    fn points(&self, _: &Policy, range: Range) -> Result<Vec<Point>> {
        ensure!(self.prometheus_is_up, "Prometheus is down");
        let point = |back: usize| {
            let time = (range.end - range.step * back as u32).as_second();
            Some(Counts {
                errors: if self.burn.contains(&time) { 500.0 } else { 0.0 },
                total: 1500.0,
            })
        };
        Ok((0..range.points).rev().map(point).collect())
    }

    fn blocker(&self) -> Result<Option<Why>> {
        Ok(None)
    }

    fn hold(&self, _: &Version) -> Result<Hold> {
        Ok(self.hold.get())
    }

    fn pin(&self, _: &Version, _: &str) -> Result<()> {
        self.pins.update(|pins| pins + 1);
        self.hold.set(Hold::Holds);
        Ok(())
    }

    fn sync(&self, _: &Version) -> Result<()> {
        Ok(())
    }

    fn unpin(&self, _: &Version) -> Result<()> {
        self.hold.set(Hold::Gone);
        Ok(())
    }

    fn declared_at(&self, _: Timestamp) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }

    fn has_changed(&self, _: &Version) -> Result<bool> {
        Ok(self.has_changed)
    }

    fn deploys_the_same(&self, _: &Version, _: &Version) -> Result<bool> {
        ensure!(self.argocd_is_up, "Argo CD is down");
        Ok(!self.has_changed)
    }

    fn unseen_fixes(&self, _: &Version) -> Vec<String> {
        Vec::new()
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

impl Scene {
    /// `v1` was found running, and the clock is at 1000.
    fn new(burn: std::ops::Range<i64>) -> Self {
        let spec = json!({
            "application": "web", "objective": 99.9, "errors": "e", "total": "t", "action": "Revert",
            "burnRate": 14.4, "watchFor": "15m", "interval": "5s",
        });
        let (hold, pins) = (Cell::new(Hold::Gone), Cell::new(0));
        let mut scene = Self {
            gate: Gate::from_body(&json!({"spec": spec})).unwrap(),
            app: json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "status": {"history": []}}),
            now: 0,
            outside: Outside {
                burn,
                prometheus_is_up: true,
                argocd_is_up: true,
                hold,
                pins,
                has_changed: false,
            },
        };
        scene.deploy("v1").set_health("Healthy").until(1000);
        scene
    }

    fn deploy(&mut self, revision: &str) -> &mut Self {
        let time = at(self.now);
        let entry = json!({"revision": revision, "source": {"path": "web"}, "deployStartedAt": time, "deployedAt": time});
        self.app["status"]["history"].as_array_mut().unwrap().push(entry);
        self.app["status"]["reconciledAt"] = json!(time);
        self
    }

    fn set_health(&mut self, health: &str) -> &mut Self {
        self.app["status"]["health"] = json!({"status": health});
        self
    }

    fn application(&self) -> Application {
        Application::from_manifest(Manifest::new(self.app.clone(), "argocd", None)).unwrap()
    }

    /// Every step starts from the status as it would be stored.
    fn until(&mut self, second: i64) -> &mut Self {
        let (app, spec) = (&self.application(), &self.gate.spec);
        while self.now < second {
            self.now += 5;
            let (status, timing, world) =
                (&mut self.gate.status, spec.timing().unwrap(), &self.outside);
            Machine { spec, timing, status, app, world, now: at(self.now), is_edited: false }
                .step()
                .unwrap();
            *status = serde_json::from_value(json!(status)).unwrap();
        }
        self
    }

    /// The phase, its reason, the last good version and how many pins were made.
    fn state(&self) -> String {
        let Status { phase, reason, last_good, .. } = &self.gate.status;
        format!("{phase} {reason} {} {}", last_good.as_ref().unwrap().name, self.outside.pins.get())
    }
}

#[test]
fn a_rollout_on_top_of_an_undecided_bad_one_is_not_excused() {
    let mut scene = Scene::new(1005..9000);
    scene.deploy("v2").until(1030).deploy("v3").until(1100);
    assert_eq!(scene.state(), "Reverting BadRollout v1 1");
}

#[test]
fn a_revert_that_burns_too_is_left_alone() {
    let mut scene = Scene::new(1005..9000);
    scene.deploy("v2").until(1100).deploy("v1").until(3000);
    assert_eq!(scene.state(), "Reverted BadRollout v1 1");
}

#[test]
fn a_fix_that_fixes_nothing_is_reverted_in_its_turn() {
    let mut scene = Scene::new(1005..9000);
    scene.deploy("v2").until(1060).deploy("v1").until(1070).outside.has_changed = true;
    scene.until(1080).outside.has_changed = false;
    assert_eq!(scene.state(), "Released Unpinned v1 1");
    scene.deploy("v3").until(1200);
    assert_eq!(scene.state(), "Reverting BadRollout v1 2");
}

#[test]
fn a_watch_without_prometheus_neither_reverts_nor_passes() {
    let mut scene = Scene::new(1005..9000);
    scene.outside.prometheus_is_up = false;
    scene.deploy("v2").until(3000);
    assert_eq!(scene.state(), "Inconclusive PrometheusError v1 0");
    assert_eq!(scene.gate.outcome(&scene.application(), Some("v2")), Outcome::Inconclusive);
}

#[test]
fn a_burn_that_begins_at_the_end_is_seen_out() {
    assert_eq!(
        Scene::new(1880..9000).deploy("v2").until(2000).state(),
        "Reverting BadRollout v1 1"
    );
    assert_eq!(Scene::new(1885..1910).deploy("v2").until(2000).state(), "Passed WithinBudget v2 0");
}

#[test]
fn a_controller_that_was_away_does_not_blame_an_old_rollout() {
    let mut scene = Scene::new(8000..9000);
    scene.deploy("v2").until(1010).now = 8500;
    assert_eq!(scene.until(8600).state(), "Inconclusive TooLate v1 0");
}

#[test]
fn degraded_health_trips_only_when_it_is_new_and_lasts() {
    let mut scene = Scene::new(0..0);
    scene.deploy("v2").set_health("Degraded").until(1020).set_health("Healthy").until(1100);
    assert_eq!(scene.state(), "Watching WithinBudget v1 0");
    assert_eq!(scene.set_health("Degraded").until(1200).state(), "Reverting BadRollout v1 1");

    let mut scene = Scene::new(0..0);
    scene.set_health("Degraded").until(1100).deploy("v2").until(3000);
    assert_eq!(scene.state(), "Inconclusive NotHealthy v1 0");
}

#[test]
fn a_pin_that_came_and_went_unrecorded_is_not_made_again() {
    let mut scene = Scene::new(1005..9000);
    scene.deploy("v2");
    while scene.gate.status.phase != Phase::Reverting {
        scene.until(scene.now + 5);
    }
    assert_eq!(scene.deploy("v1").deploy("v2").until(2000).state(), "Overruled Unpinned v1 0");
}

#[test]
fn a_new_version_after_an_unpin_is_watched_though_argo_cd_was_away() {
    let mut scene = Scene::new(1005..1100);
    scene.deploy("v2").until(1100).deploy("v1").until(1110).outside.hold.set(Hold::Gone);
    scene.deploy("v2").until(1500).outside.argocd_is_up = false;
    assert_eq!(scene.deploy("v3").until(1530).state(), "Overruled Unpinned v1 1");
    (scene.outside.argocd_is_up, scene.outside.has_changed) = (true, true);
    assert_eq!(scene.until(2500).state(), "Passed WithinBudget v3 1");
}

#[test]
fn a_pipeline_does_not_take_the_last_verdict_for_its_own() {
    let mut scene = Scene::new(0..0);
    scene.deploy("v2").until(2000);
    assert_eq!(scene.gate.outcome(&scene.application(), Some("v2")), Outcome::Good);
    assert!(matches!(scene.gate.outcome(&scene.application(), Some("v3")), Outcome::Pending(_)));
    scene.deploy("v3");
    assert!(matches!(scene.gate.outcome(&scene.application(), None), Outcome::Pending(_)));
}

#[test]
fn a_gate_that_could_never_trip_is_invalid() {
    let mut spec = Scene::new(0..0).gate.spec;
    spec.objective = 90.0;
    assert!(spec.timing().is_err_and(|error| error.to_string().contains("lower burnRate")));
}
