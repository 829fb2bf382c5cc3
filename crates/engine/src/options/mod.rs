//! What a request can ask for, whichever way it comes in.

mod baseline;
mod defaults;
mod kinds;
mod named;
mod table;
mod values;

pub use defaults::{Defaults, Layer};
pub use kinds::as_query_text;
pub use named::ClassGroup;
pub use table::{Group, Options, SETTINGS, Setting};
pub use values::{ClassConf, Delivery, Format, Masks, MaxDet};
