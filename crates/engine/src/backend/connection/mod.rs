//! Reaching one model server: its address and credentials, whichever protocol it speaks.

mod address;
mod http;
mod peer;
mod product;
mod settings;
mod token;

pub use address::{Address, Protocol};
pub use http::{Answer, Http};
pub use peer::Peer;
pub use product::Product;
pub use settings::{CONNECT_TIMEOUT, Connection, Purpose, Tls};
pub use token::Token;
