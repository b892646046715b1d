use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use tenure_actions::progress;
use tenure_model::words;
use tenure_platform::init::{self, Answers, Platform, QUESTIONS, Question};

use crate::commands::writing::{ask, is_interactive};
use crate::report;
use crate::report::map::{Filter, OwnershipMap};
use crate::sources::SourceFlags;

const OWNERSHIP_DOCUMENT: &str = "docs/ownership.md";

/// Questions give up after this many wrong answers, which is also how an ended input looks.
const MOST_ATTEMPTS: usize = 3;

/// Write a platform repository, in which Terraform starts Argo CD and Argo CD runs the rest
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tenure init platform                     asks for what it needs
  tenure init . --platform eks --repo-url https://github.com/acme/platform.git --cluster prod --yes

No file is ever overwritten. Run it again with another --cluster to add one.")]
pub(crate) struct Init {
    /// The top of the repository
    #[arg(value_name = "DIR")]
    dir: PathBuf,

    /// Create an EKS cluster, or use one that exists
    #[arg(long)]
    platform: Option<PlatformName>,

    /// The repository's URL, as Argo CD will read it
    #[arg(long, value_name = "URL")]
    repo_url: Option<String>,

    /// The branch that Argo CD follows [default: main]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    /// The cluster's name, and its directory under clusters/ [default: dev]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// For `existing`, the kubeconfig context [default: the current one, or the cluster's name]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// For `eks`, the AWS region [default: us-east-1]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,

    /// For `eks`, the S3 bucket of Terraform's state [default: ORGANISATION-REPOSITORY-state]
    #[arg(long, value_name = "NAME")]
    state_bucket: Option<String>,

    /// Who reviews changes to the platform, for CODEOWNERS [default: @ORGANISATION/platform]
    #[arg(long, value_name = "OWNERS")]
    owners: Option<String>,

    /// A mirror of the argo-cd chart's Helm repository
    #[arg(long, value_name = "URL")]
    argocd_chart_repo: Option<String>,

    /// The version of the argo-cd chart [default: 10.1.1]
    #[arg(long, value_name = "VERSION")]
    argocd_chart_version: Option<String>,

    /// Take the defaults without asking
    #[arg(short, long)]
    yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum PlatformName {
    Eks,
    Existing,
}

impl Init {
    pub(super) fn run(self) -> Result<()> {
        let platform = self.platform()?;
        let mut answers = Answers::new(platform);
        for question in QUESTIONS {
            let given = self.given(question);
            match (given, question.applies_to(platform)) {
                (Some(answer), true) => answers.set(question, answer)?,
                (Some(_), false) => bail!("--{} is for the other platform", question.flag),
                (None, true) => self.find_out(question, &mut answers)?,
                (None, false) => {}
            }
        }
        let (mut written, mut kept) = (0, Vec::new());
        for (path, text) in init::files(&answers) {
            let file = self.dir.join(&path);
            if init::write_new(&file, &text)? {
                written += 1;
            } else if !std::fs::read(&file).is_ok_and(|found| found == text.as_bytes()) {
                kept.push(path);
            }
        }
        let mut lines = vec![format!(
            "{}: wrote {}.",
            std::path::absolute(&self.dir)?.display(),
            words::count(written, "file")
        )];
        if !kept.is_empty() {
            lines.push(format!("Kept as they were, though they differ: {}.", kept.join(", ")));
        }
        lines.extend(self.document_ownership()?);
        lines.push(next_steps(platform, &answers));
        report::print(&(lines.join("\n") + "\n"))
    }

    /// Gives a line for the user, if the document is left for them to write.
    fn document_ownership(&self) -> Result<Option<String>> {
        // The document names files relative to the working directory.
        std::env::set_current_dir(&self.dir)?;
        let write = || {
            let estate =
                SourceFlags::default().reader(vec![".".into()])?.read(|| Ok(Vec::new()))?;
            let map = OwnershipMap::new(&estate, &Filter::default())?;
            init::write_new(OWNERSHIP_DOCUMENT.as_ref(), &report::markdown::map(&map))
        };
        let why = match write() {
            Ok(true) => return Ok(None),
            Ok(false) => "it exists".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        Ok(Some(format!(
            "To write the ownership document ({why}): tenure map --fetch -o markdown > {OWNERSHIP_DOCUMENT}"
        )))
    }

    fn may_ask(&self) -> bool {
        !self.yes && is_interactive()
    }

    fn platform(&self) -> Result<Platform> {
        let asked = || PlatformName::from_str(&ask("Platform (eks or existing):").ok()?, true).ok();
        let name = self.platform.or_else(|| self.may_ask().then(asked).flatten());
        Ok(match name.context("give --platform eks or --platform existing")? {
            PlatformName::Eks => Platform::Eks,
            PlatformName::Existing => Platform::Existing,
        })
    }

    fn given(&self, question: &Question) -> Option<&str> {
        let flags = [
            ("repo-url", &self.repo_url),
            ("branch", &self.branch),
            ("cluster", &self.cluster),
            ("context", &self.context),
            ("region", &self.region),
            ("state-bucket", &self.state_bucket),
            ("owners", &self.owners),
            ("argocd-chart-repo", &self.argocd_chart_repo),
            ("argocd-chart-version", &self.argocd_chart_version),
        ];
        flags.into_iter().find(|(flag, _)| *flag == question.flag)?.1.as_deref()
    }

    fn find_out(&self, question: &Question, answers: &mut Answers) -> Result<()> {
        let default = answers.default_for(question, &self.dir);
        let Some(prompt) = question.prompt.filter(|_| self.may_ask()) else {
            ensure!(default.is_some(), "give --{}", question.flag);
            return answers.set(question, &default.unwrap_or_default());
        };
        let shown = default.as_ref().map(|it| format!(" [{it}]")).unwrap_or_default();
        for _ in 0..MOST_ATTEMPTS {
            let answer = Some(ask(&format!("{prompt}{shown}:"))?).filter(|it| !it.is_empty());
            match answers.set(question, &answer.or(default.clone()).unwrap_or_default()) {
                Ok(()) => return Ok(()),
                Err(error) => progress(error.to_string()),
            }
        }
        bail!("give --{}", question.flag)
    }
}

fn next_steps(platform: Platform, answers: &Answers) -> String {
    let [url, branch, cluster] = ["repo-url", "branch", "cluster"].map(|flag| answers.get(flag));
    let prepare = match platform {
        Platform::Eks => format!(
            "Create the bucket {} once, by applying terraform/state",
            answers.get("state-bucket")
        ),
        Platform::Existing => {
            format!("See that context {} is the cluster that you mean", answers.get("context"))
        }
    };
    format!(
        "\nNext, in that directory:\n  1. Commit, and push to {branch} of {url}\n  2. {prepare}\n  3. tenure bootstrap {cluster}\n\n\
         The controller is off until you give it an image: see README.md."
    )
}
