//! One session on a GPU, which runs several calls as one batch of a fixed size.

use anyhow::{Context, ensure};
use bytes::{Bytes, BytesMut};
use seggate_vision::tensor::Tensor;

use crate::backend::embedded::queue::Lane;
use crate::backend::embedded::session::Session;
use crate::backend::interface::Call;

pub struct BatchLane {
    session: Box<dyn Session>,
    /// The length of the first axis of the session's input.
    pub rows: usize,
    /// The last batch's input. Rows that the next batch does not fill stay as padding, and their answers are dropped.
    buffer: Bytes,
}

impl BatchLane {
    pub fn new(session: Box<dyn Session>, rows: usize) -> Self {
        Self { session, rows, buffer: Bytes::new() }
    }

    /// The calls' inputs in one tensor of `rows` pictures. The queue has checked that all have one shape.
    fn padded_batch(&mut self, calls: &[Call]) -> anyhow::Result<Tensor> {
        let first = &calls.first().context("a batch is empty")?.inputs[0];
        let picture_bytes = first.bytes().len();
        let mut buffer = BytesMut::from(std::mem::take(&mut self.buffer));
        buffer.resize(self.rows * picture_bytes, 0);
        for (row, call) in buffer.chunks_exact_mut(picture_bytes).zip(calls) {
            row.copy_from_slice(call.inputs[0].bytes());
        }
        self.buffer = buffer.freeze();
        let shape = [&[self.rows], &first.shape()[1..]].concat();
        Ok(Tensor::new(first.name(), first.data_type().clone(), shape, self.buffer.clone())?)
    }
}

impl Lane for BatchLane {
    fn capacity(&self) -> usize {
        self.rows
    }

    fn run(&mut self, calls: &[Call], _: usize) -> anyhow::Result<Vec<Vec<Tensor>>> {
        if let ([call], 1) = (calls, self.rows) {
            return Ok(vec![self.session.run(&call.inputs[0], &call.output_names())?]);
        }
        // An output leaves the GPU only if some call of the batch wants it.
        let mut names: Vec<String> = calls.iter().flat_map(Call::output_names).collect();
        names.sort();
        names.dedup();
        let batch = self.padded_batch(calls)?;
        let outputs = self.session.run(&batch, &names)?;
        let has_all_rows = |output: &Tensor| output.shape().first() == Some(&self.rows);
        ensure!(outputs.iter().all(has_all_rows), "an output does not have a row for each picture");

        let own_outputs = |(row, call): (usize, &Call)| {
            let is_wanted = |output: &&Tensor| call.outputs.iter().any(|wanted| wanted.name == output.name());
            outputs.iter().filter(is_wanted).map(|output| Ok(output.picture(row)?)).collect()
        };
        calls.iter().enumerate().map(own_outputs).collect()
    }
}
