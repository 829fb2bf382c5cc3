//! Fetches only a YOLO table's best rows from the GPU, whenever those hold every row that the caller reads.

use seggate_vision::Head;
use seggate_vision::error::Result;
use seggate_vision::tensor::Parameters;

use crate::backend::embedded::queue::Queue;
use crate::backend::interface::{Backend, Call, Description, ModelId, Reply, RequestedOutput};
use crate::onnx::{SHORTLIST, SHORTLIST_CONFIDENCES};

/// Below this confidence, as in `eval`, the shortlist would overflow so often that the whole table is fetched at once.
const LOWEST_THRESHOLD: f32 = 0.01;

#[derive(Clone)]
pub struct Shortlist {
    /// The name of the output with the whole table.
    table: String,
    classes: usize,
}

pub struct Shortlisting {
    shortlist: Shortlist,
    queue: Queue,
}

impl Shortlist {
    pub fn of(head: &dyn Head) -> Option<Self> {
        Some(Self { table: head.box_outputs().first()?.name.clone(), classes: head.class_count()? })
    }

    /// `queue` runs a graph that has the shortlist's outputs.
    pub fn before(self, queue: Queue) -> Shortlisting {
        Shortlisting { shortlist: self, queue }
    }
}

impl Shortlisting {
    /// The reply with the shortlist in the table's place, unless a row above `threshold` may be missing from it.
    async fn infer_short(&self, mut call: Call, threshold: f32) -> Result<Option<Reply>> {
        let table = &self.shortlist.table;
        let output = |name: &str| RequestedOutput { name: name.into(), parameters: Parameters::new(), byte_size: None };
        call.outputs.retain(|output| output.name != *table);
        call.outputs.extend([SHORTLIST, SHORTLIST_CONFIDENCES].map(output));
        let mut reply = self.queue.infer(call).await?;

        let mut take = |name: &str| reply.outputs.extract_if(.., |output| output.name() == name).next();
        let Some((rows, confidences)) = take(SHORTLIST).zip(take(SHORTLIST_CONFIDENCES)) else { return Ok(None) };
        reply.outputs.push(rows.renamed(table));
        let is_complete = confidences.floats().last().is_some_and(|&lowest| lowest <= threshold);
        Ok(is_complete.then_some(reply))
    }
}

#[async_trait::async_trait]
impl Backend for Shortlisting {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        self.queue.describe(model).await
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        let thresholds =
            (0..self.shortlist.classes).filter_map(|class_id| Some(call.demand.as_ref()?.threshold(class_id)));
        if let Some(lowest) = thresholds.reduce(f32::min).filter(|&lowest| lowest >= LOWEST_THRESHOLD)
            && let Some(reply) = self.infer_short(call.clone(), lowest).await?
        {
            return Ok(reply);
        }
        self.queue.infer(call).await
    }
}
