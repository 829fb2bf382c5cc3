//! An open model, and its calls that are under way.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use numpy::PyReadonlyArray3;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use seggate::embedding::{self, Embedded, StillSource};
use seggate_engine::options::as_query_text;
use seggate_vision::error::Result;
use serde_json::{Map, Value};

use crate::arrays;
use crate::errors::{exception, with_causes};
use crate::found::Found;
use crate::runtime::{Task, Unforked, finish, run, start, wait};

#[pyclass(frozen, module = "seggate._native")]
pub struct Engine(Unforked<Embedded>);

/// A call's options, which have been checked.
#[pyclass(frozen, module = "seggate._native")]
pub struct Options(Arc<seggate_engine::Options>);

/// A picture that is at the model. Dropping it abandons the picture.
#[pyclass(frozen, module = "seggate._native")]
pub struct Pending(Unforked<Mutex<Option<Task<embedding::Found>>>>);

/// The results of a folder or a video. Dropping it ends the run.
#[pyclass(frozen, module = "seggate._native")]
pub struct Results(Unforked<tokio::sync::Mutex<BoxStream<'static, Result<embedding::Found>>>>);

#[derive(FromPyObject)]
enum Source<'py> {
    Bytes(PyReadonlyArray3<'py, u8>),
    Words(PyReadonlyArray3<'py, u16>),
    File(PyBackedBytes),
    Path(PathBuf),
}

/// Keywords come as a JSON object, whose values are read as those of a JSON request are.
fn keywords(json: &str) -> PyResult<Map<String, Value>> {
    serde_json::from_str(json).map_err(|cause| PyValueError::new_err(cause.to_string()))
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python<'_>, settings: &str) -> PyResult<Self> {
        let settings = keywords(settings)?;
        Ok(Self(Unforked::new(run(py, async { embedding::open_model(settings).await.map_err(with_causes) })?)))
    }

    fn options(&self, options: &str) -> PyResult<Options> {
        let given = keywords(options)?.into_iter().filter(|(_, value)| !value.is_null());
        let pairs = given.map(|(name, value)| (name, as_query_text(&value))).collect();
        self.0.get()?.options(pairs).map(Options).map_err(exception)
    }

    fn pictures_in_flight(&self) -> PyResult<usize> {
        Ok(self.0.get()?.pictures_in_flight())
    }

    fn class_names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        run(py, self.0.get()?.clone().class_names())
    }

    /// An array is copied before this returns, so its owner may fill it again at once.
    fn submit(&self, py: Python<'_>, source: Source<'_>, is_bgr: bool, options: &Options) -> PyResult<Pending> {
        let model = self.0.get()?.clone();
        let source = match source {
            Source::Bytes(array) => {
                let array = array.as_array();
                py.detach(|| arrays::from_bytes(array, is_bgr, &model))
            }
            Source::Words(array) => {
                let array = array.as_array();
                py.detach(|| arrays::from_words(array, is_bgr, &model))
            }
            Source::File(file) => Ok(StillSource::bytes(file.to_vec())),
            Source::Path(path) => StillSource::path(path),
        };
        let task = start(model.segment(source.map_err(exception)?, Arc::clone(&options.0)))?;
        Ok(Pending(Unforked::new(Some(task).into())))
    }

    fn stream(&self, py: Python<'_>, path: PathBuf, options: &Options) -> PyResult<Results> {
        let results = run(py, self.0.get()?.clone().stream(path, Arc::clone(&options.0)))?;
        Ok(Results(Unforked::new(results.into())))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let model = self.0.get()?.clone();
        run(py, async {
            model.close().await;
            Ok(())
        })
    }
}

#[pymethods]
impl Pending {
    fn is_done(&self) -> PyResult<bool> {
        let task = self.0.get()?.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(task.as_ref().is_none_or(Task::is_finished))
    }

    fn result(&self, py: Python<'_>) -> PyResult<Found> {
        let task = self.0.get()?.lock().unwrap_or_else(PoisonError::into_inner).take();
        finish(py, task.ok_or_else(|| PyValueError::new_err("the result has been taken"))?).map(Found::new)
    }
}

#[pymethods]
impl Results {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Found>> {
        let results = self.0.get()?;
        Ok(wait(py, async { results.lock().await.try_next().await })?.map(Found::new))
    }
}
