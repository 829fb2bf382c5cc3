//! A backend that can do nothing.

use seggate_vision::error::{Error, Result};

use super::interface::{Backend, Call, Description, ModelId, Reply};

/// Stands in for a model that could not be loaded, and says why.
pub struct Unavailable(pub Error);

#[async_trait::async_trait]
impl Backend for Unavailable {
    async fn describe(&self, _: &ModelId) -> Result<Description> {
        Err(self.0.clone())
    }

    async fn infer(&self, _: Call) -> Result<Reply> {
        Err(self.0.clone())
    }
}
