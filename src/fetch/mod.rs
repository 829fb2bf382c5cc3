//! What comes from the network: pictures, within the operator's rules for addresses, and model files.

mod downloads;
mod label_studio;
mod url_rules;

pub use downloads::{Downloads, parse_url, shown};
pub use label_studio::LabelStudioFiles;
pub use url_rules::{AllowedHost, UrlRules};
