use anyhow::{Context, Result, bail, ensure};
use tenure_actions::{Ending, progress};
use tenure_intervene::resolve::{self, Request, Situation};
use tenure_model::{FieldPath, ObjectId};
use tenure_rules::drift::Difference;

use super::{AppArgument, situation};
use crate::commands::writing::{PushFlag, WriteFlags, ask, is_interactive};
use crate::sources::SourceFlags;

/// Put drift right: restore what is declared, keep what is live, or delegate the field
#[derive(clap::Args)]
#[command(
    mut_arg("name", |arg| arg.help("An Application, a Terraform address, or release/NAME")),
    mut_arg("namespace", |arg| arg.help("The namespace of the Application or the release")),
    after_help = "\
Examples:
  tenure resolve web                                asks about each difference
  tenure resolve web --restore --apply
  tenure resolve web --keep --only deploy/web --push --apply
  tenure resolve release/ingress -n edge --restore"
)]
pub(crate) struct Resolve {
    #[command(flatten)]
    subject: AppArgument,

    /// Put the declared values back, never pruning
    #[arg(long, group = "choice")]
    restore: bool,

    /// Write the live values into the files that set them
    #[arg(long, group = "choice")]
    keep: bool,

    /// Have the owner leave the fields to the controllers that write them
    #[arg(long, group = "choice")]
    delegate: bool,

    /// Only this object, as kubectl names it; may be repeated
    #[arg(long, value_name = "KIND/NAME")]
    only: Vec<String>,

    /// With --restore, also remove the fields that were added in the cluster
    #[arg(long, conflicts_with_all = ["keep", "delegate"])]
    remove_added: bool,

    /// Let this object lose its data, a protection or a live edit, as a refusal names it; may be repeated
    #[arg(long, value_name = "NAME")]
    accept: Vec<String>,

    #[command(flatten)]
    write: WriteFlags,

    #[command(flatten)]
    git: PushFlag,

    #[command(flatten)]
    sources: SourceFlags,
}

/// In the order of carrying out: a restore syncs whole objects, so the edits come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Choice {
    Keep,
    Delegate,
    Restore,
}

impl Resolve {
    pub(super) fn run(self) -> Result<Ending> {
        let flags = [
            (self.keep, Choice::Keep),
            (self.delegate, Choice::Delegate),
            (self.restore, Choice::Restore),
        ];
        let choice = flags.into_iter().find_map(|(given, choice)| given.then_some(choice));
        ensure!(
            choice.is_some() || is_interactive(),
            "say --restore, --keep or --delegate, since there is no terminal on which to ask"
        );
        let clusters = self.sources.connect()?;
        let read = || situation::read(&self.sources, &clusters, &self.subject);
        let mut situation = read()?;
        let differences = self.narrowed(&situation)?;
        if choice.is_some() || differences.is_empty() {
            let request = self.request(differences, !self.only.is_empty(), self.remove_added);
            return self.carry_out(choice.unwrap_or(Choice::Restore), &situation, &request);
        }
        let mut decisions: Vec<(Choice, ObjectId, FieldPath)> = Vec::new();
        for difference in differences {
            decisions.extend(
                decide(difference)?
                    .map(|choice| (choice, difference.object.clone(), difference.path.clone())),
            );
        }
        decisions.sort();
        let mut ending = Ending::NothingToDo;
        for alike in decisions.chunk_by(|a, b| a.0 == b.0) {
            if ending == Ending::Applied {
                situation = read()?;
            }
            let is_chosen = |d: &&Difference| {
                alike.iter().any(|(_, object, path)| d.object == *object && d.path == *path)
            };
            let request =
                self.request(situation.differences.iter().filter(is_chosen).collect(), true, true);
            ending = self.carry_out(alike[0].0, &situation, &request)?;
        }
        Ok(ending)
    }

    fn request<'s>(
        &self,
        differences: Vec<&'s Difference>,
        hand_picked: bool,
        remove_added: bool,
    ) -> Request<'s> {
        Request {
            differences,
            hand_picked,
            remove_added,
            accepted: self.accept.clone(),
            push: self.git.push,
            timeout: self.write.timeout,
        }
    }

    fn carry_out<'s>(
        &self,
        choice: Choice,
        situation: &'s Situation,
        request: &Request<'s>,
    ) -> Result<Ending> {
        self.write.run(&match choice {
            Choice::Keep => resolve::keep_plan(situation, request),
            Choice::Delegate => resolve::delegate_plan(situation, request),
            Choice::Restore => resolve::restore_plan(situation, request),
        }?)
    }

    fn narrowed<'s>(&self, situation: &'s Situation) -> Result<Vec<&'s Difference>> {
        let mut objects: Vec<&ObjectId> = Vec::new();
        for only in &self.only {
            let (kind, name) =
                only.split_once('/').context("--only takes KIND/NAME, such as deploy/web")?;
            let mut kinds = situation.clusters.iter().map(|cluster| cluster.resolve_kind(kind));
            let kind = kinds
                .find(Result::is_ok)
                .unwrap_or_else(|| situation.clusters[0].resolve_kind(kind))?;
            let owned = situation
                .comparisons
                .owners
                .iter()
                .flat_map(|owner| &owner.pairs)
                .map(|pair| &pair.id);
            let before = objects.len();
            objects.extend(owned.filter(|id| {
                id.is(&kind.group, &kind.kind) && (id.name == name || id.qualified_name() == name)
            }));
            if objects.len() == before {
                bail!("{} has no {} {name}", situation.estate.owner(situation.owner), kind.kind);
            }
        }
        Ok(situation
            .differences
            .iter()
            .filter(|d| self.only.is_empty() || objects.contains(&&d.object))
            .collect())
    }
}

fn decide(difference: &Difference) -> Result<Option<Choice>> {
    progress(format!(
        "\n{}\n  {}; {}",
        resolve::describe(difference),
        difference.why,
        difference.next
    ));
    let restore = if difference.desired.is_none() && difference.live.is_some() {
        "[r]emove it"
    } else {
        "[r]estore"
    };
    loop {
        return Ok(
            match ask(&format!("  {restore}, [k]eep, [d]elegate or [s]kip?"))?
                .to_lowercase()
                .as_str()
            {
                "r" | "restore" | "remove" => Some(Choice::Restore),
                "k" | "keep" => Some(Choice::Keep),
                "d" | "delegate" => Some(Choice::Delegate),
                "" | "s" | "skip" => None,
                _ => continue,
            },
        );
    }
}
