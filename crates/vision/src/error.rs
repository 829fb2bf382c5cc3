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
    JobNotFound,
    CameraNotFound,
    CameraDown,
    RouteNotFound,
    MethodNotAllowed,
    ClientTooSlow,
    BodyTooLarge,
    PictureTooLarge,
    TooManyTiles,
    TooManyObjects,
    VideoTooLong,
    MemoryExceeded,
    UnsupportedPicture,
    DamagedPicture,
    UnsupportedVideo,
    DamagedVideo,
    StreamFailed,
    FfmpegMissing,
    UrlFailed,
    Overloaded,
    Internal,
    StorageFailed,
    /// A passed-through model's own HTTP 400. `ModelFailed` is its HTTP 500.
    ModelRefused,
    ModelFailed,
    UnsupportedModel,
    BadBackendReply,
    BackendUnavailable,
    DeadlineExceeded,
    TooManyOpenFiles,
    ShuttingDown,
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

/// The error for a file that cannot be read.
pub fn unreadable(cause: std::io::Error) -> Error {
    if let Some(own) = Error::inside(&cause) {
        return own;
    }
    if cause.kind() == std::io::ErrorKind::NotFound {
        return Code::FileNotFound.because("there is no such file or folder");
    }
    Code::FileNotFound.because(format!("the file cannot be read: {cause}")).unless_out_of_files(&cause)
}

impl Error {
    /// The error that an I/O error wraps, if any. Errors are wrapped to pass through code that knows only I/O.
    pub fn inside(cause: &std::io::Error) -> Option<Self> {
        cause.get_ref()?.downcast_ref().cloned()
    }

    /// This error, unless its `cause` is a lack of file descriptors, which says nothing about the file and will pass.
    pub fn unless_out_of_files(self, cause: &std::io::Error) -> Self {
        // These are ENFILE and EMFILE on every Unix. `ErrorKind` has no stable name for them.
        if cfg!(unix) && matches!(cause.raw_os_error(), Some(23 | 24)) {
            return Code::TooManyOpenFiles
                .because("the gateway has too many open files (ulimit -n); try again shortly");
        }
        self
    }
}
