//! From a kubeconfig to a client, by kubectl's rules.

mod login;
mod transport;

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use tenure_model::secret;

use crate::{Cause, ClusterError, Result};

pub(crate) use login::{client, login_error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// How many of the known contexts an error names.
const CONTEXTS_SHOWN: usize = 10;

/// Which cluster to talk to. What is left out is found as kubectl finds it.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// The context's name and its settings.
pub(crate) async fn configuration(target: &Target) -> Result<(String, Config)> {
    let files = match &target.kubeconfig {
        Some(file) => vec![file.clone()],
        None => default_files(),
    };
    let kubeconfig = merged(&files)?;
    let (context, mut config) = if kubeconfig.contexts.is_empty() && target.context.is_none() {
        let in_pod = target.kubeconfig.is_none().then(Config::incluster).and_then(Result::ok);
        ("in-cluster".to_owned(), in_pod.ok_or_else(|| no_cluster(&files))?)
    } else {
        let context = chosen_context(&kubeconfig, target.context.as_deref())?;
        let options = KubeConfigOptions { context: Some(context.clone()), ..Default::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let config = config.map_err(|error| config_error(&error).in_context(&context))?;
        (context, config)
    };
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.default_retry = false;
    // Compression pays for itself on a network and only costs time without one.
    config.disable_compression |= is_loopback(&config);
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".to_owned();
    }
    Ok((context, config))
}

pub(crate) fn server_of(config: &Config) -> String {
    secret::hide(config.cluster_url.to_string().trim_end_matches('/'))
}

fn is_loopback(config: &Config) -> bool {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Those of `KUBECONFIG`, or else the one in the home directory, as far as they exist.
fn default_files() -> Vec<PathBuf> {
    let mut files: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}

fn merged(files: &[PathBuf]) -> Result<Kubeconfig> {
    files.iter().try_fold(Kubeconfig::default(), |merged, file| {
        let with_file = read(file).and_then(|next| merged.merge(next));
        with_file.map_err(|error| {
            let why = config_error(&error).message;
            ClusterError::new(Cause::Config, format!("kubeconfig {}: {why}", file.display()))
        })
    })
}

fn read(file: &Path) -> Result<Kubeconfig, KubeconfigError> {
    let mut kubeconfig = Kubeconfig::read_from(file)?;
    // An empty one must not hide that of a later file.
    kubeconfig.current_context.take_if(|context| context.is_empty());
    Ok(kubeconfig)
}

fn chosen_context(kubeconfig: &Kubeconfig, named: Option<&str>) -> Result<String> {
    let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let message = match named.or(kubeconfig.current_context.as_deref()) {
        Some(context) if known.contains(&context) => return Ok(context.to_owned()),
        Some(context) => format!("the kubeconfig has no context {context:?}"),
        None => "the kubeconfig has no current context".to_owned(),
    };
    let error = ClusterError::new(Cause::Config, message);
    Err(match known.len() {
        0 => error,
        1..=CONTEXTS_SHOWN => {
            error.with_help(format!("give --context one of: {}", known.join(", ")))
        }
        _ => error.with_help("give --context a name from `kubectl config get-contexts`"),
    })
}

fn no_cluster(files: &[PathBuf]) -> ClusterError {
    let message = match files {
        [] => "no kubeconfig was found".to_owned(),
        [file, ..] => format!("kubeconfig {} has no contexts", file.display()),
    };
    ClusterError::new(Cause::Config, message).with_help("name one with --kubeconfig or KUBECONFIG")
}

fn config_error(error: &KubeconfigError) -> ClusterError {
    let message = match error {
        // The parser's message quotes the file, tokens and all.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("not a valid kubeconfig at line {}", location.line()),
            None => "not a valid kubeconfig".to_owned(),
        },
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        error => error.to_string(),
    };
    ClusterError::new(Cause::Config, message)
}
