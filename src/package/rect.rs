//! `--resize rect` for a model that was exported at a fixed size.

use std::time::Duration;

use anyhow::Context;
use seggate_engine::backend::{Call, Engine, ModelFile, ModelId};
use seggate_engine::models::Profile;
use seggate_engine::onnx::Onnx;
use seggate_vision::{InputFormat, Size};
use tokio::time::Instant;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

/// Makes `model` take smaller inputs too, and proves that with a trial run. `profile` is that of `model`.
pub async fn free_sides(model: &mut Onnx, profile: &Profile, engine: &Engine) -> anyhow::Result<()> {
    let freed = async {
        model.free_sides()?;
        let Size { width, height } = profile.input.size;
        let size = Size::new(width - width / 4, height / 2).rounded_up(profile.stride);
        let smaller = InputFormat::recognise(&model.inputs(), Some(size)).context("it takes no picture")?;
        let call = Call::new(ModelId::default(), "trial", Instant::now() + TRIAL_TIMEOUT);
        let backend = engine.load(&ModelFile::InMemory(model.to_file()))?;
        anyhow::Ok(backend.infer(Call { inputs: vec![smaller.test_pattern()?], ..call }).await?)
    };
    freed
        .await
        .context("--resize rect needs free sides, and this graph's cannot be freed; export it with dynamic=True")?;
    Ok(())
}
