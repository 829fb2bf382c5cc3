//! Prints what a model finds in pictures: `cargo run --example segment models/demo.onnx inputs/test.png`

use std::path::Path;

use anyhow::Context;
use futures_util::{StreamExt, stream};
use seggate_engine::{Segmenter, Settings};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (model, paths) = arguments.split_first().context("give a model, and then pictures")?;

    let segmenter = Segmenter::open(Settings::for_model(model)).await?;
    let mut results = segmenter.stream(stream::iter(paths).map(Path::new), &segmenter.options()).await?;
    for path in paths {
        let found = results.next().await.context("each picture has a result")??;
        for instance in &found.instances {
            let name = instance.class_name(found.names());
            println!("{path}: {name} {:.2}, {} pixels", instance.confidence, instance.region().area());
        }
    }
    segmenter.close().await;
    Ok(())
}
