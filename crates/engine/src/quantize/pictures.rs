//! The user's pictures, dealt into three sets so that no step is judged on what it has seen.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use seggate_vision::codec::{FaintAlpha, Header, Levels};
use seggate_vision::digest::sha256;
use seggate_vision::geo::PixelSidecars;
use seggate_vision::tensor::Tensor;
use seggate_vision::{InputFormat, Placement, Resize, Window};

use crate::pipeline::LimitSettings;

const FEWEST: usize = 32;
/// More pictures than this no longer change the grids.
const MOST: usize = 200;
/// Each of these runs once for every layer, which is most of the work.
const MOST_FOR_RANKING: usize = 16;

#[derive(Default)]
pub struct PictureSets {
    /// These show each map's values.
    pub calibration: Vec<PathBuf>,
    /// These show which layers hurt most.
    pub ranking: Vec<PathBuf>,
    /// These judge the result.
    pub check: Vec<PathBuf>,
}

impl PictureSets {
    /// Takes the same pictures in every run, from all over the list. Copies and unreadable files are left out. This blocks.
    pub fn deal(mut files: Vec<PathBuf>, input: &InputFormat) -> anyhow::Result<Self> {
        fastrand::Rng::with_seed(0).shuffle(&mut files);
        let mut seen = HashSet::new();
        let is_usable = |file: &PathBuf| match read(file, input) {
            Ok(tensor) => seen.insert(sha256(&tensor.bytes()[..]).ok()),
            Err(why) => {
                tracing::warn!("{file:?} is left out: {why:#}");
                false
            }
        };
        let usable: Vec<PathBuf> = files.into_iter().filter(is_usable).take(MOST).collect();
        let count = usable.len();
        ensure!(count >= FEWEST, "it takes at least {FEWEST} different pictures, and there are {count}");

        let mut sets = Self::default();
        for (index, file) in usable.into_iter().enumerate() {
            match index % 4 {
                0 | 2 => sets.calibration.push(file),
                1 if sets.ranking.len() < MOST_FOR_RANKING => sets.ranking.push(file),
                _ => sets.check.push(file),
            }
        }
        Ok(sets)
    }
}

/// A picture as the model gets it at the default options. This blocks.
pub fn read(path: &Path, input: &InputFormat) -> anyhow::Result<Tensor> {
    let LimitSettings { max_body_mib, max_megapixels, .. } = LimitSettings::default();
    ensure!(path.metadata()?.len() <= u64::from(max_body_mib) << 20, "it has over {max_body_mib} MiB");
    let file = std::fs::read(path)?;
    let header = Header::read(&file)?;
    ensure!(header.size.pixels() <= u64::from(max_megapixels) * 1_000_000, "it has over {max_megapixels} megapixels");
    let picture = header.decode(&file, &PixelSidecars::default(), Levels::Adaptive, FaintAlpha::Kept)?.picture;
    Ok(input.tensor(&picture, Placement::new(Window::whole(picture.size()), input.size, Resize::Letterbox))?)
}
