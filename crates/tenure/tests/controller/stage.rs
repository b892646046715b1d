//! A lab with Prometheus, the chart installed, and the controller under the chart's account and
//! with a read-only token for Argo CD.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tenure_lab::{Lab, Process, binary, http_get, wait_for, write_file};

use crate::access::Access;
use crate::traffic::Traffic;

pub(crate) const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/tenure");
pub(crate) const ACCOUNT: &str = "system:serviceaccount:tenure:tenure";

pub(crate) struct Stage {
    pub(crate) lab: &'static Lab,
    pub(crate) traffic: Traffic,
    pub(crate) prometheus: String,
    _prometheus: Process,
    kubeconfig: PathBuf,
    access: Access,
    pub(crate) controller: Mutex<Option<Controller>>,
}

pub(crate) struct Controller {
    pub(crate) process: Process,
    pub(crate) url: String,
    pub(crate) log: PathBuf,
}

impl Stage {
    pub(crate) fn start() -> Self {
        let lab = Lab::shared();
        let (traffic, dir, address) =
            (Traffic::start(lab.api()), lab.scratch_dir("prometheus"), lab.spare_address());
        let job = |name, interval| json!({"job_name": name, "scrape_interval": interval, "static_configs": [{"targets": [traffic.address]}]});
        let jobs = [job("quick", "2s"), job("usual", "15s")];
        let rules = Path::new(CHART).join("alerts.yaml");
        // A store that is down, and that only a query for this job asks.
        let store = json!({
            "url": format!("http://{}/read", lab.spare_address()), "read_recent": true,
            "required_matchers": {"job": "remote"},
        });
        let config = json!({"scrape_configs": jobs, "rule_files": [rules], "remote_read": [store]});
        write_file(dir.join("prometheus.yml"), &config.to_string());
        let mut prometheus = lab.command("prometheus");
        prometheus.current_dir(&dir).arg(format!("--web.listen-address={address}"));
        let process =
            Process::spawn(prometheus, &dir.join("log")).expect("cannot start Prometheus");
        lab.helm(&["install", "tenure", CHART, "--namespace", "tenure", "--create-namespace"]);
        let stage = Self {
            lab,
            traffic,
            prometheus: format!("http://{address}"),
            _prometheus: process,
            kubeconfig: lab.kubeconfig_for("tenure", "tenure"),
            access: Access::grant(lab),
            controller: Mutex::default(),
        };
        wait_for("Prometheus", || http_get(&format!("{}/-/ready", stage.prometheus)));
        stage.kill_and_replace_controller();
        stage
    }

    pub(crate) fn start_controller(&self, token: &str) -> Controller {
        let log = self.lab.scratch_dir("controller").join("log");
        let mut command = self.lab.command(binary());
        command
            .args([
                "controller",
                "-n",
                "tenure",
                "--listen",
                "127.0.0.1:0",
                "--lease-duration",
                "8s",
            ])
            .args(["--prometheus", &self.prometheus, "--kubeconfig"])
            .arg(&self.kubeconfig)
            .env("ARGOCD_SERVER", &self.access.server)
            .env("ARGOCD_OPTS", format!("--server-crt {}", self.access.certificate.display()))
            .env("ARGOCD_AUTH_TOKEN", token)
            .env("TENURE_WEBHOOK_URL", format!("http://{}/hook", self.traffic.address));
        let process = Process::spawn(command, &log).expect("cannot start the controller");
        let url = wait_for("the controller to listen", || {
            let text = std::fs::read_to_string(&log)?;
            let first: Value = serde_json::from_str(text.lines().next().unwrap_or_default())
                .context(text.clone())?;
            Ok(first["message"].as_str().context(text)?.replace("listening on ", "http://"))
        });
        wait_for("the controller to be ready", || http_get(&format!("{url}/readyz")));
        Controller { process, url, log }
    }

    /// The next one is a warm standby when this one gets SIGKILL.
    pub(crate) fn kill_and_replace_controller(&self) {
        let next = self.start_controller(&self.access.token);
        self.controller.lock().expect("poisoned").replace(next);
    }

    pub(crate) fn metric(&self, series: &str) -> Result<f64> {
        let url = self
            .controller
            .lock()
            .expect("poisoned")
            .as_ref()
            .context("no controller")?
            .url
            .clone();
        metric(&url, series)
    }

    #[track_caller]
    pub(crate) fn await_metric(&self, series: &str, wanted: impl Fn(f64) -> bool) {
        wait_for(series, || {
            let value = self.metric(series)?;
            wanted(value).then_some(()).with_context(|| format!("it is {value}"))
        });
    }

    /// The reasons and messages of tenure's Events on an Application.
    pub(crate) fn events(&self, app: &str) -> Vec<String> {
        let selector = format!(
            "source%3Dtenure,involvedObject.kind%3DApplication,involvedObject.name%3D{app}"
        );
        let list = wait_for("Events", || {
            self.lab
                .api()
                .get(&format!("/api/v1/namespaces/argocd/events?fieldSelector={selector}"))
        });
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let events = list["items"].as_array().into_iter().flatten();
        events
            .map(|event| format!("{}: {}", text(&event["reason"]), text(&event["message"])))
            .collect()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let (true, Ok(Some(controller))) = (std::thread::panicking(), self.controller.get_mut())
        {
            eprintln!("{}", std::fs::read_to_string(&controller.log).unwrap_or_default());
        }
    }
}

pub(crate) fn metric(url: &str, series: &str) -> Result<f64> {
    let text = http_get(&format!("{url}/metrics"))?;
    let parts =
        |series: &str| series.split(['{', ',', '}']).map(str::to_owned).collect::<BTreeSet<_>>();
    let samples = text.lines().filter_map(|line| line.rsplit_once(' '));
    let value = samples.filter(|(it, _)| parts(it) == parts(series)).map(|(_, value)| value).next();
    let family = series.split('{').next().unwrap_or(series);
    let others =
        || text.lines().filter(|line| line.starts_with(family)).collect::<Vec<_>>().join("\n");
    Ok(value.with_context(|| format!("it is not among:\n{}", others()))?.parse()?)
}
