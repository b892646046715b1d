//! One gated service: a repository, a namespace, an Application and a gate, all of one name.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_lab::{App, GitRepo, Ran, wait_for, wait_until};

use crate::stage::Stage;

const GATES: &str = "/apis/tenure.dev/v1alpha1/namespaces/argocd/rolloutgates";
pub(crate) const PIN: &str = "tenure.dev/pin";

pub(crate) struct Service<'a> {
    pub(crate) stage: &'a Stage,
    pub(crate) name: String,
    pub(crate) repo: GitRepo,
    pub(crate) app: App,
}

pub(crate) fn settings(version: &str, failing: &str) -> String {
    let data = json!({"version": version, "failing": failing});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data})
        .to_string()
}

pub(crate) fn self_healing(mut application: Value) -> Value {
    application["spec"]["syncPolicy"] = json!({"automated": {"selfHeal": true, "prune": true}});
    application
}

impl<'a> Service<'a> {
    /// Version `first` is in Git; the Application is still to be made.
    pub(crate) fn new(stage: &'a Stage, prefix: &str) -> Self {
        let name = stage.lab.namespace(prefix);
        let repo = stage.lab.git_repo(prefix);
        repo.write("app/settings.json", &settings("first", "0")).publish("Add the service");
        Self { app: stage.lab.app(&name), stage, name, repo }
    }

    /// With an Application that has no parent, and an armed gate.
    pub(crate) fn standalone(stage: &'a Stage, prefix: &str, spec: Value) -> Self {
        let service = Self::new(stage, prefix);
        stage.lab.create_app(&service.application());
        service.add_gate(spec).await_armed();
        service
    }

    pub(crate) fn application(&self) -> Value {
        self_healing(self.repo.application(&self.name, "app", &self.name))
    }

    pub(crate) fn queries(&self, job: &str) -> [String; 2] {
        let labels = format!(r#"job="{job}",service="{}""#, self.name);
        [r#",code=~"5..""#, ""]
            .map(|more| format!("sum(increase(requests_total{{{labels}{more}}}[{{{{window}}}}]))"))
    }

    /// A quick gate that reverts, but for what `changes` sets.
    pub(crate) fn add_gate(&self, changes: Value) -> &Self {
        let [errors, total] = self.queries("quick");
        let mut spec = json!({
            "application": self.name, "objective": 99.9, "errors": errors, "total": total,
            "action": "Revert", "watchFor": "20s", "interval": "2s", "sustainFor": "6s",
        });
        for (key, value) in changes.as_object().into_iter().flatten() {
            spec[key] = value.clone();
        }
        let gate = json!({
            "apiVersion": "tenure.dev/v1alpha1", "kind": "RolloutGate", "metadata": {"name": self.name}, "spec": spec,
        });
        self.app.wait_synced();
        self.stage.lab.api().create(GATES, &gate).expect("the gate was refused");
        self
    }

    pub(crate) fn edit_gate(&self, spec: Value) {
        let path = format!("{GATES}/{}", self.name);
        self.stage
            .lab
            .api()
            .merge_patch(&path, &json!({"spec": spec}))
            .expect("the edit was refused");
    }

    /// Commits these settings and has Argo CD notice.
    pub(crate) fn roll_out(&self, version: &str, failing: &str) -> String {
        let commit =
            self.repo.write("app/settings.json", &settings(version, failing)).publish(version);
        self.app.refresh();
        commit
    }

    pub(crate) fn live_version(&self) -> Value {
        let path = format!("/api/v1/namespaces/{}/configmaps/settings", self.name);
        wait_for("the settings", || self.stage.lab.api().get(&path))["data"]["version"].take()
    }

    #[track_caller]
    pub(crate) fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("gate {} {what}", self.name), || {
            let status =
                self.stage.lab.api().get(&format!("{GATES}/{}", self.name))?["status"].take();
            ensure!(holds(&status), "its status is {status:#}");
            Ok(status)
        })
    }

    #[track_caller]
    pub(crate) fn await_phase(&self, phase: &str, reason: &str) -> Value {
        self.await_status(&format!("to be {phase}, {reason}"), |status| {
            status["phase"] == phase && status["reason"] == reason
        })
    }

    #[track_caller]
    pub(crate) fn await_condition(&self, name: &str, reason: &str) -> String {
        let find = |status: &Value| {
            let mut conditions = status["conditions"].as_array()?.iter();
            let found = conditions
                .find(|condition| condition["type"] == name && condition["reason"] == reason)?;
            Some(found["message"].as_str()?.to_owned())
        };
        find(
            &self.await_status(&format!("to have {name}: {reason}"), |status| {
                find(status).is_some()
            }),
        )
        .unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn await_armed(&self) {
        self.await_status("to know a good version", |status| status["lastGood"].is_object());
        self.await_condition("Armed", "Armed");
    }

    /// Lets the gate look several more times, for longer than Argo CD remembers where a branch is.
    pub(crate) fn await_checks(&self) {
        let name = &self.name;
        let series = format!(
            r#"tenure_gate_checks_total{{namespace="argocd",gate="{name}",application="{name}"}}"#
        );
        let (mut last, mut changes) = (None, 0);
        wait_until("the gate to look again", || {
            let now = self.stage.metric(&series).ok();
            changes += usize::from(now.is_some() && std::mem::replace(&mut last, now) != now);
            changes > 4
        });
    }

    pub(crate) fn tenure(&self, arguments: &str) -> Ran {
        self.stage.lab.tenure(self.repo.dir(), &arguments.replace("APP", &self.name))
    }

    #[track_caller]
    pub(crate) fn assert_unpinned(&self) {
        let metadata = &self.app.get()["metadata"];
        assert!(metadata["annotations"][PIN].is_null(), "{metadata:#}");
        assert!(!metadata["managedFields"].to_string().contains("tenure-gate"), "{metadata:#}");
    }
}
