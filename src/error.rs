//! The one error type: a stable code for programs, and a sentence for people.

use strum::{EnumIter, IntoStaticStr};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Clients match on the snake-case names, so a name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    BadOption,
    BadRequest,
    Unauthorized,
    UrlNotAllowed,
    FileNotFound,
    ModelNotFound,
    RouteNotFound,
    MethodNotAllowed,
    ClientTooSlow,
    BodyTooLarge,
    PictureTooLarge,
    MemoryExceeded,
    UnsupportedPicture,
    DamagedPicture,
    UrlFailed,
    Overloaded,
    Internal,
    StorageFailed,
    /// A passed-through model's own 400, and its own 500.
    ModelRefused,
    ModelFailed,
    UnsupportedModel,
    BadBackendReply,
    BackendUnavailable,
    DeadlineExceeded,
}

impl Code {
    /// `message` says what is wrong and, where the reader can act, what to do.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Code::Internal.because(format!("a worker stopped ({cause}); please report this"))
    }
}
