//! The result picture.

mod canvas;
mod figures;
mod fonts;
mod label;
mod overlay;
mod overview;
mod palette;
mod pixels;
mod redact;
mod style;

pub use canvas::{Drawing, Render, draw, draw_frame};
pub use figures::Figures;
pub use fonts::Fonts;
pub use overview::Overview;
pub use palette::{ColorBy, class_colour};
pub use style::Style;
