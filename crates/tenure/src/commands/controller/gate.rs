//! `gate status` and `gate wait`, which only read.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenure_actions::{LiveApp, progress};
use tenure_cluster::{Cause, Cluster, ClusterError};
use tenure_controller::gate::{self, GROUP, Gate, KIND, Phase};
use tenure_model::estate::without_app_prefix;

use super::ClusterFlags;
use crate::commands::writing::duration;
use crate::report::text::style::{BOLD, ERROR, GOOD, WARNING, paint, plain};
use crate::{Outcome, report};

const POLL: Duration = Duration::from_secs(1);
const USUAL_NAMESPACE: &str = "argocd";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Status(Status),
    Wait(Wait),
}

/// Show each gate: whether it is armed, and its verdict on the newest rollout
#[derive(clap::Args)]
pub(crate) struct Status {
    /// An Application, as NAME or NAMESPACE/NAME [default: all that have a gate]
    app: Option<String>,

    /// Only the gates of this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Wait for the verdict on a rollout, and exit 0 only if it passed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tenure gate wait checkout --revision $(git rev-parse HEAD)")]
pub(crate) struct Wait {
    /// An Application, as NAME or NAMESPACE/NAME
    app: String,

    /// The Application's namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// The commit or chart version to wait for [default: the newest that Argo CD has noticed]
    #[arg(long, value_name = "REV")]
    revision: Option<String>,

    /// Exit 1 when there is no verdict after this long
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    timeout: Duration,

    /// Exit 0 when the gate could not tell, as with little traffic
    #[arg(long)]
    allow_inconclusive: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Status(command) => command.run(),
            Self::Wait(command) => command.run(),
        }
    }
}

impl Status {
    fn run(self) -> Result<Outcome> {
        let gates = find(&self.cluster.connect()?, self.app.as_deref(), self.namespace.as_deref())?;
        report::print(match self.output {
            Format::Text => gates.iter().map(as_text).collect::<Vec<_>>().join("\n").into(),
            Format::Json => {
                let gates: Vec<_> = gates.iter().map(as_json).collect();
                report::Masked::json(&json!({"schema": 1, "gates": gates, "blind_spots": []}))?
            }
        })?;
        Ok(Outcome::Clean)
    }
}

impl Wait {
    fn run(self) -> Result<Outcome> {
        let cluster = self.cluster.connect()?;
        let gates = find(&cluster, Some(&self.app), self.namespace.as_deref())?;
        let first = &gates[0];
        ensure!(
            gates.iter().all(|gate| gate.id.namespace == first.id.namespace),
            "several Applications are called {}; name one as NAMESPACE/NAME",
            self.app,
        );
        let app = LiveApp::new(&cluster, &first.id.namespace, &first.spec.application);
        let (deadline, mut said) = (Instant::now() + self.timeout, String::new());
        loop {
            let pending = match look(&app, self.revision.as_deref()) {
                Ok((gate::Outcome::Pending(pending), _)) => pending,
                Ok((outcome, gates)) => {
                    report::print(gates.iter().map(as_text).collect::<Vec<_>>().join("\n"))?;
                    let is_excused =
                        outcome == gate::Outcome::Inconclusive && self.allow_inconclusive;
                    return Ok(Outcome::failed_if(outcome != gate::Outcome::Good && !is_excused));
                }
                Err(error) if is_passing(&error) => format!("{error:#}"),
                Err(error) => return Err(error),
            };
            if Instant::now() >= deadline {
                progress(format!("no verdict in time: {}", plain(&pending)));
                return Ok(Outcome::Failed);
            }
            if pending != said {
                progress(format!("waiting: {}", plain(&pending)));
                said = pending;
            }
            std::thread::sleep(POLL);
        }
    }
}

/// The worst that any gate of the Application says.
fn look(app: &LiveApp, revision: Option<&str>) -> Result<(gate::Outcome, Vec<Gate>)> {
    let live = app.get()?;
    let gates = find(&app.cluster, Some(app.name()), Some(&app.id.namespace))?;
    let worst = gates.iter().map(|gate| gate.outcome(&live, revision)).max();
    Ok((worst.context("the gate is gone")?, gates))
}

fn is_passing(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<ClusterError>().map(|error| error.cause);
    matches!(cause, Some(Cause::Unreachable | Cause::Server | Cause::Throttled))
}

/// At least one gate.
fn find(cluster: &Cluster, app: Option<&str>, namespace: Option<&str>) -> Result<Vec<Gate>> {
    ensure!(
        cluster.kinds().iter().any(|kind| kind.group == GROUP && kind.kind == KIND),
        "context {} has no {KIND} kind; install the controller's chart",
        cluster.context(),
    );
    let (namespace, name) = match app.and_then(|app| app.split_once('/')) {
        Some((namespace, name)) => (namespace, Some(name)),
        None => (namespace.unwrap_or_default(), app),
    };
    let list = |namespace| cluster.list_raw(GROUP, KIND, namespace, "");
    let bodies = match list(namespace) {
        Err(error) if error.cause == Cause::Forbidden && namespace.is_empty() && name.is_some() => {
            list(cluster.default_namespace()).or_else(|_| list(USUAL_NAMESPACE))
        }
        listed => listed,
    }?;
    let wanted = bodies.iter().filter(|body| {
        name.is_none_or(|name| {
            body["spec"]["application"] == without_app_prefix(name).unwrap_or(name)
        })
    });
    let gates: Vec<Gate> = wanted.map(Gate::from_body).collect::<Result<_>>()?;
    let subject = app.map(|app| format!(" for Application {app}")).unwrap_or_default();
    ensure!(!gates.is_empty(), "found no {KIND}{subject} in context {}", cluster.context());
    Ok(gates)
}

fn as_text(Gate { id, spec, status, .. }: &Gate) -> String {
    let style = match status.phase {
        Phase::Idle | Phase::Watching | Phase::Passed | Phase::Releasing | Phase::Released => GOOD,
        Phase::Inconclusive | Phase::Overruled => WARNING,
        Phase::Failed | Phase::Blocked | Phase::Reverting | Phase::Reverted => ERROR,
    };
    let armed = match status.armed() {
        Some(armed) => format!("{}: {}", if armed.holds() { "yes" } else { "no" }, armed.message),
        None => "no: no controller has looked at it".to_owned(),
    };
    let rows = [
        (
            "gate",
            Some(format!(
                "{}, {:?} at {}x of {}%",
                id.qualified_name(),
                spec.action,
                spec.burn_rate,
                spec.objective
            )),
        ),
        ("armed", Some(armed)),
        ("rollout", Some(status.message.clone()).filter(|message| !message.is_empty())),
        ("burn rate", status.burn_rate.clone().filter(|_| status.is_watching())),
        ("last good", status.last_good.as_ref().map(|good| good.name.clone())),
        ("stalled", status.stalled().map(|stalled| stalled.message.clone())),
    ];
    let rows = rows
        .iter()
        .filter_map(|(name, text)| Some(format!("  {name:<10} {}\n", plain(text.as_ref()?))));
    let phase = paint(style, &status.phase.to_string());
    format!("{}: {phase}\n{}", paint(BOLD, &spec.application), rows.collect::<String>())
}

/// Not the status itself, whose sources hold inline Helm values.
fn as_json(Gate { id, spec, status, .. }: &Gate) -> Value {
    json!({
        "namespace": id.namespace, "name": id.name, "application": spec.application,
        "action": format!("{:?}", spec.action),
        "armed": status.armed().is_some_and(|armed| armed.holds()),
        "armed_message": status.armed().map(|armed| &armed.message),
        "phase": status.phase, "reason": status.reason, "message": status.message,
        "burn_rate": status.burn_rate.as_ref().and_then(|rate| rate.parse::<f64>().ok()),
        "revisions": status.rollout.as_ref().map(|rollout| &rollout.version.revisions),
        "last_good": status.last_good.as_ref().map(|good| &good.revisions),
    })
}
