//! One result, as NumPy's arrays.

use std::sync::Arc;

use ndarray::{Array3, s};
use numpy::{PyArray1, PyArray2, PyArray3, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use seggate::embedding;
use seggate_engine::Instance;
use seggate_vision::{Picture, Rect, Size};

use crate::runtime::{Unforked, run};

#[pyclass(frozen, module = "seggate._native")]
pub struct Found(Unforked<Arc<embedding::Found>>);

impl Found {
    pub fn new(found: embedding::Found) -> Self {
        Self(Unforked::new(found.into()))
    }

    fn instances(&self) -> PyResult<&[Instance]> {
        Ok(&self.0.peek()?.segmentation.instances)
    }
}

#[pymethods]
impl Found {
    /// The reply as JSON.
    fn report<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.0.peek()?.report))
    }

    fn boxes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let instances = self.instances()?;
        let corners = instances.iter().flat_map(|&Instance { rect: Rect { x1, y1, x2, y2 }, .. }| [x1, y1, x2, y2]);
        PyArray1::from_iter(py, corners).reshape([instances.len(), 4])
    }

    fn confidences<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f32>>> {
        Ok(PyArray1::from_iter(py, self.instances()?.iter().map(|instance| instance.confidence)))
    }

    fn class_ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(PyArray1::from_iter(py, self.instances()?.iter().map(|instance| instance.class_id as i64)))
    }

    fn class_names(&self) -> PyResult<Vec<String>> {
        let names = self.0.peek()?.segmentation.names();
        Ok(self.instances()?.iter().map(|instance| instance.class_name(names)).collect())
    }

    /// Gives `None` outside a video, and -1 for an object that has no id yet.
    fn track_ids<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray1<i64>>>> {
        let tracks = self.0.peek()?.segmentation.tracks();
        Ok(tracks.map(|tracks| PyArray1::from_iter(py, tracks.iter().map(|track| track.id.map_or(-1, |id| id as i64)))))
    }

    /// The shape of the masks, or `None` if the model makes none.
    fn mask_shape(&self) -> PyResult<Option<(usize, u32, u32)>> {
        let found = &self.0.peek()?.segmentation;
        Ok(found.profile.head.mask_output().is_some().then_some((
            found.instances.len(),
            found.size.height,
            found.size.width,
        )))
    }

    /// Sets the masks' pixels in an array of [`Self::mask_shape`]. The caller makes that array, because NumPy raises a
    /// `MemoryError` where Rust would end the process.
    fn fill_masks(&self, masks: &Bound<'_, PyArray3<bool>>) -> PyResult<()> {
        let mut masks = masks.try_readwrite()?;
        let (mut masks, size) = (masks.as_array_mut(), self.0.peek()?.segmentation.size);
        if (masks.dim().1, masks.dim().2) != (size.height as usize, size.width as usize) {
            return Err(PyValueError::new_err("the array does not have the picture's size"));
        }
        for (mut plane, instance) in masks.outer_iter_mut().zip(self.instances()?) {
            for span in instance.mask.iter().flat_map(|mask| mask.spans()).filter(|span| span.y < size.height) {
                let columns = span.x1.min(size.width) as usize..span.x2.min(size.width) as usize;
                plane.slice_mut(s![span.y as usize, columns]).fill(true);
            }
        }
        Ok(())
    }

    /// The picture as RGB, drawn with the call's render.
    fn drawn<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray3<u8>>> {
        as_array(py, run(py, Arc::clone(self.0.get()?).drawn())?)
    }

    /// The picture as RGB, with nothing drawn but what hides.
    fn undrawn<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray3<u8>>> {
        as_array(py, run(py, Arc::clone(self.0.get()?).undrawn())?)
    }

    /// The drawn picture as a JPEG that is small enough for a notebook.
    fn preview<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &run(py, Arc::clone(self.0.get()?).preview())?))
    }
}

fn as_array(py: Python<'_>, picture: Picture) -> PyResult<Bound<'_, PyArray3<u8>>> {
    let Size { width, height } = picture.size();
    let pixels = Array3::from_shape_vec((height as usize, width as usize, 3), picture.0.into_raw());
    Ok(PyArray3::from_owned_array(py, pixels.map_err(|cause| PyValueError::new_err(cause.to_string()))?))
}
