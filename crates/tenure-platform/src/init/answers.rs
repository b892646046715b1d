//! What `init` needs to know, and the spellings that it takes.

use std::path::Path;

use anyhow::{Result, ensure};
use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Eks,
    Existing,
}

impl Platform {
    pub(super) fn folder(self) -> &'static str {
        match self {
            Self::Eks => "eks",
            Self::Existing => "existing",
        }
    }
}

/// One value of the templates.
pub struct Question {
    /// The flag that gives it. Templates spell it `@@repo_url@@`.
    pub flag: &'static str,
    /// `None` for one that is never asked.
    pub prompt: Option<&'static str>,
    only_on: Option<Platform>,
    /// Answers go into HCL and YAML as they are, so none may hold a quote or a `$`.
    pattern: &'static str,
    expected: &'static str,
}

pub const QUESTIONS: &[Question] = &[
    Question {
        flag: "repo-url",
        prompt: Some("URL of this repository, as Argo CD will read it"),
        only_on: None,
        pattern: r"((https?|git)://[\w.-]+(:\d+)?/|ssh://([\w.-]+@)?[\w.-]+(:\d+)?/|[\w.-]+@[\w.-]+:)[\w.~%+/-]+",
        expected: "a Git URL with no credentials in it, such as https://github.com/acme/platform.git",
    },
    Question {
        flag: "branch",
        prompt: Some("Branch that Argo CD follows"),
        only_on: None,
        pattern: r"\w[\w./-]*",
        expected: "the name of a branch",
    },
    Question {
        flag: "cluster",
        prompt: Some("Name of the cluster"),
        only_on: None,
        pattern: r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?",
        expected: "up to 40 small letters, digits and dashes, starting with a letter",
    },
    Question {
        flag: "context",
        prompt: Some("Its kubeconfig context"),
        only_on: Some(Platform::Existing),
        pattern: r"\w[\w.:/@+-]*",
        expected: "the name of a context, of letters, digits and . : / @ + - _",
    },
    Question {
        flag: "region",
        prompt: Some("AWS region"),
        only_on: Some(Platform::Eks),
        pattern: r"[a-z]+(-[a-z]+)+-\d+",
        expected: "a region, such as eu-west-1",
    },
    Question {
        flag: "state-bucket",
        prompt: Some("S3 bucket for Terraform's state"),
        only_on: Some(Platform::Eks),
        pattern: r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]",
        expected: "the name of a bucket: 3 to 63 small letters, digits, dots and dashes",
    },
    Question {
        flag: "owners",
        prompt: Some("Who reviews changes to the platform"),
        only_on: None,
        pattern: r"[\w.+-]*@[\w./-]+( [\w.+-]*@[\w./-]+)*",
        expected: "code owners, such as @acme/platform",
    },
    Question {
        flag: "argocd-chart-repo",
        prompt: None,
        only_on: None,
        pattern: r"https?://[\w.-]+(:\d+)?(/[\w.~%+/-]*)?",
        expected: "the HTTP address of a Helm repository, with no credentials in it",
    },
    Question {
        flag: "argocd-chart-version",
        prompt: None,
        only_on: None,
        pattern: r"\d+\.\d+\.\d+([-+][\w.+-]+)?",
        expected: "one version, such as 10.1.1",
    },
];

impl Question {
    pub fn applies_to(&self, platform: Platform) -> bool {
        self.only_on.is_none_or(|only| only == platform)
    }
}

/// The answers so far, each of them checked.
pub struct Answers {
    pub(super) platform: Platform,
    pub(super) values: Vec<(&'static str, String)>,
}

impl Answers {
    pub fn new(platform: Platform) -> Self {
        Self { platform, values: Vec::new() }
    }

    /// The error does not repeat the answer, which may be a URL with a password.
    pub fn set(&mut self, question: &Question, answer: &str) -> Result<()> {
        let fits = Regex::new(&format!("^({})$", question.pattern))?.is_match(answer);
        ensure!(fits, "--{} takes {}", question.flag, question.expected);
        self.values.push((question.flag, answer.to_owned()));
        Ok(())
    }

    pub fn get(&self, flag: &str) -> &str {
        self.values.iter().find(|(name, _)| *name == flag).map_or("", |(_, value)| value)
    }

    /// What to take when the user says nothing. It may follow from earlier answers.
    pub fn default_for(&self, question: &Question, dir: &Path) -> Option<String> {
        let path = self.get("repo-url").trim_end_matches('/').trim_end_matches(".git");
        let mut names = path.rsplit(['/', ':']);
        let (repository, organisation) = (names.next()?, names.next().unwrap_or_default());
        let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
        Some(match question.flag {
            "branch" => "main".into(),
            "cluster" => "dev".into(),
            // The current context is likely to be the first cluster's, and not a later one's.
            "context" => (!dir.join("clusters").exists())
                .then(current_context)
                .flatten()
                .unwrap_or_else(|| self.get("cluster").into()),
            "region" => "us-east-1".into(),
            "state-bucket" => format!("{}-{}-state", plain(organisation), plain(repository)),
            "owners" => format!("@{}/platform", plain(organisation)),
            "argocd-chart-repo" => "https://argoproj.github.io/argo-helm".into(),
            "argocd-chart-version" => "10.1.1".into(),
            _ => return None,
        })
    }
}

fn current_context() -> Option<String> {
    kube::config::Kubeconfig::read().ok()?.current_context.filter(|name| !name.is_empty())
}
