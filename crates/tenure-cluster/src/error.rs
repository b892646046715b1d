use tenure_model::BlindSpot;

/// What went wrong and what to do next. Neither holds a credential or a Secret's value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}; {help}")]
pub struct ClusterError {
    pub cause: Cause,
    pub message: String,
    pub help: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The kubeconfig is missing, broken or lacks the context.
    Config,
    /// No credentials could be had, or the server refused them.
    Login,
    /// No connection, a dropped one, or silence. A write may or may not have happened.
    Unreachable,
    UnknownKind,
    NotFound,
    /// The object exists already, has changed, or has the field under another manager.
    Conflict,
    Forbidden,
    /// The request was refused for its content, which includes a failed JSON patch `test`.
    Invalid,
    /// The server no longer has the version that a list began with.
    Expired,
    Throttled,
    /// The server failed, or its answer made no sense.
    Server,
}

impl Cause {
    fn help(self) -> &'static str {
        match self {
            Self::Config => {
                "check it with `kubectl config view`, or name another with --kubeconfig"
            }
            Self::Login => "log in again, until `kubectl auth whoami` works",
            Self::Unreachable => "check the network or VPN, and that this is the right --context",
            Self::UnknownKind => "`kubectl api-resources` lists the kinds",
            Self::NotFound => "check the name and the namespace",
            Self::Conflict => "look at what changed, then run the command again",
            Self::Forbidden => "`kubectl auth can-i --list` shows what this user may do",
            Self::Invalid => "correct the object, then run the command again",
            Self::Expired | Self::Throttled => "try again when the API server is less busy",
            Self::Server => {
                "check the API server's health, and any webhook or APIService behind it"
            }
        }
    }
}

impl ClusterError {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), help: cause.help().to_owned() }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    pub(crate) fn in_context(self, context: &str) -> Self {
        Self { message: format!("context {context}: {}", self.message), ..self }
    }

    /// Serde's own message would quote the input.
    pub(crate) fn unreadable(error: &serde_json::Error) -> Self {
        if error.is_eof() { Self::cut_short() } else { Self::unexpected() }
    }

    pub(crate) fn cut_short() -> Self {
        Self::new(Cause::Server, "the server's answer is cut short")
    }

    pub(crate) fn unexpected() -> Self {
        Self::new(Cause::Server, "the server's answer is not what was expected")
    }

    /// The gap that this leaves in a reading. A lost login is no gap: it ends the reading.
    pub(crate) fn into_blind_spot(self, what: impl Into<String>) -> Result<BlindSpot, Self> {
        match self.cause {
            Cause::Login => Err(self),
            Cause::Forbidden => Ok(BlindSpot::new(
                what,
                "this user may not read them",
                "grant get and list on them in a ClusterRole",
            )),
            _ => Ok(BlindSpot::new(what, self.message, self.help)),
        }
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    tenure_model::secret::hide(&chain.last().unwrap_or(error).to_string())
}
