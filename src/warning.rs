//! Something that a client should know about a result that it has still been given.

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Warning {
    /// A stable name, for programs.
    pub code: &'static str,
    /// What may be wrong, and what to do.
    pub message: String,
}
