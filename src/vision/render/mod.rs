//! The result picture.

mod canvas;
mod fonts;
mod label;
mod lettering;
mod overlay;
mod palette;
mod pixels;
mod redact;

pub use canvas::{Drawing, Render, draw};
pub use fonts::Fonts;
pub use overlay::Style;
pub use palette::{ColorBy, class_colour};
