//! Where the server's pictures come from, and where their results go.

use std::sync::Arc;

use seggate_vision::error::Result;

use super::draft::Claim;
use super::expiring::ExpiringResults;
use super::inputs::Inputs;
use super::outputs::Outputs;
use super::relative_path::RelativePath;
use super::results::ResultStore;

pub struct Folders {
    pub inputs: Inputs,
    pub outputs: Outputs,
    pub expiring: Arc<ExpiringResults>,
}

impl Folders {
    /// For a request's result: at its input's own place, or among the results that expire if it has no `input`. The
    /// client of a result that `is_private` gets a copy which no other request can replace.
    pub async fn store_for(&self, input: Option<&RelativePath>, is_private: bool) -> ResultStore {
        let Some(input) = input else { return ResultStore::expiring(&self.expiring) };
        let stem = input.result_stem(&self.inputs.location_of(input)).await;
        let store = ResultStore::beside_input(&self.outputs, stem, Claim::Served);
        if is_private { store.with_private_copy(&self.expiring) } else { store }
    }

    /// Removes the result with this suffix at an input's own place, unless the file there is someone else's.
    pub async fn withdraw(&self, input: &RelativePath, suffix: &str) -> Result<()> {
        let name = input.result_stem(&self.inputs.location_of(input)).await.with_suffix(suffix);
        match self.outputs.location_of(&name).own_mark().await {
            Some(_) => self.outputs.remove(&name).await,
            None => Ok(()),
        }
    }
}
