//! The engine's errors as Python's exceptions.

use pyo3::exceptions::{PyFileNotFoundError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use seggate_vision::error::{self, Code};

pyo3::create_exception!(
    seggate,
    Error,
    PyRuntimeError,
    "A failure of a model, its server or a limit; `code` says which."
);

/// The exception has the error's stable name as its `code`.
pub fn exception(error::Error { code, message }: error::Error) -> PyErr {
    let exception = match code {
        Code::FileNotFound => PyFileNotFoundError::new_err(message),
        Code::BadOption
        | Code::BadRequest
        | Code::UnsupportedPicture
        | Code::DamagedPicture
        | Code::UnsupportedVideo
        | Code::DamagedVideo => PyValueError::new_err(message),
        _ => Error::new_err(message),
    };
    Python::attach(|py| exception.value(py).setattr("code", <&str>::from(code))).err().unwrap_or(exception)
}

/// A failure to open a model, with all of its causes.
pub fn with_causes(failure: anyhow::Error) -> error::Error {
    let code = failure.downcast_ref::<error::Error>().map_or(Code::UnsupportedModel, |error| error.code);
    code.because(format!("{failure:#}"))
}
