//! Real weights and photos, from the folder in `SEGGATE_TEST_DATA`.

mod accuracy;
mod answers;
mod batch;
mod browser;
mod compact;
mod eval;
mod formats;
mod gpu;
mod int8;
mod layouts;
mod lazy;
mod models;
mod rect;
mod tiles;
mod video;
