pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an expression has no value. Messages never quote values, which may be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The operation needs more of a value than is known, so its result is unknown.
    #[error("a value is not known")]
    Unknown,
    /// Terraform would fail here too; `try` and `can` catch this.
    #[error("{0}")]
    Invalid(String),
    /// Terraform might have a value here, but it is out of our reach.
    #[error("{0}")]
    Unavailable(String),
    /// A limit was passed, which ends the whole expression.
    #[error("{0}")]
    Limit(String),
}

pub(crate) fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(message.into()))
}
