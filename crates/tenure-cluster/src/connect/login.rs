//! Credentials, and the plugins that supply them.

use std::io::{self, IsTerminal};
use std::time::Duration;

use kube::client::{AuthError, ConfigExt};
use kube::config::ExecInteractiveMode;
use kube::{Client, Config};
use tenure_model::secret::{self, HIDDEN};
use tower::{BoxError, ServiceBuilder};

use super::transport;
use crate::error::root_cause;
use crate::{Cause, ClusterError, Result};

const PLUGIN_TIMEOUT: Duration = Duration::from_secs(20);

/// On a terminal the plugin may be waiting for a person in a browser.
const INTERACTIVE_PLUGIN_TIMEOUT: Duration = Duration::from_secs(300);

/// How much of a plugin's complaint is repeated.
const WORDS_SHOWN: usize = 60;

/// A word this long, with a digit in it, is taken for a token.
const TOKEN_LENGTH: usize = 20;

pub(crate) async fn client(mut config: Config) -> Result<Client> {
    let interactive = io::stdin().is_terminal();
    let (mut plugin, mut plugin_env) = (String::new(), Vec::new());
    if let Some(exec) = &mut config.auth_info.exec {
        if !interactive {
            exec.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        plugin = exec.command.clone().unwrap_or_default();
        plugin_env =
            exec.env.iter().flatten().filter_map(|var| var.get("value").cloned()).collect();
    }
    let limit = if interactive { INTERACTIVE_PLUGIN_TIMEOUT } else { PLUGIN_TIMEOUT };
    let building = tokio::task::spawn_blocking(|| build(config).map_err(Box::new));
    let Ok(built) = tokio::time::timeout(limit, building).await else {
        let message = format!("the credential plugin {plugin} gave no answer in {limit:?}");
        return Err(ClusterError::new(Cause::Login, message));
    };
    let built = built.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()));
    built.map_err(|error| match &*error {
        kube::Error::Auth(AuthError::AuthExecStart(error)) => {
            let message = format!("cannot run the credential plugin {plugin}: {error}");
            ClusterError::new(Cause::Login, message).with_help("install it, or put it on PATH")
        }
        kube::Error::Auth(error) => login_error(error, &plugin_env),
        error => {
            let message = format!("cannot use the kubeconfig: {}", root_cause(error));
            ClusterError::new(Cause::Config, message)
        }
    })
}

/// Left to itself, kube runs a credential plugin three times, and one run can take a second.
fn build(mut config: Config) -> kube::Result<Client> {
    let has_plugin = config.auth_info.exec.is_some();
    let Some(token) = has_plugin.then(|| config.auth_layer()).transpose()?.flatten() else {
        return transport::client(config);
    };
    config.auth_info.exec = None;
    let namespace = config.default_namespace.clone();
    let anonymous = transport::client(config)?;
    let service = ServiceBuilder::new().layer(token).service_fn(move |request| {
        let client = anonymous.clone();
        async move { client.send(request).await.map_err(BoxError::from) }
    });
    Ok(Client::new(service, namespace))
}

/// kube's own messages repeat what the plugin printed, which is where the token is.
pub(crate) fn login_error(error: &AuthError, sensitive: &[String]) -> ClusterError {
    let message = match error {
        AuthError::AuthExecRun { cmd, out } => {
            secret::suspect(sensitive);
            let said = secret::hide_quoted(&String::from_utf8_lossy(&out.stderr));
            let words = said.split_whitespace().take(WORDS_SHOWN).map(|word| {
                let token = word.len() >= TOKEN_LENGTH && word.contains(|c: char| c.is_numeric());
                if token { HIDDEN } else { word }
            });
            let said = words.collect::<Vec<_>>().join(" ");
            let failed = format!("the credential plugin {cmd} failed ({}): {said}", out.status);
            failed.trim_end_matches([':', ' ']).to_owned()
        }
        AuthError::AuthExecParse(_) => "the credential plugin printed no ExecCredential".to_owned(),
        AuthError::AuthExec(_) => "the kubeconfig's auth provider gave no token".to_owned(),
        error => error.to_string(),
    };
    ClusterError::new(Cause::Login, message)
}
