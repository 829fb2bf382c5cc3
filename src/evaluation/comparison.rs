//! Whether one model is really better than another: a paired bootstrap of the difference over the pictures.

use super::scoreboard::{Measure, Scoreboard};
use super::scores::{Comparison, Mistakes, SHOWN_PICTURES, Scores};

/// A large run gets fewer resamples, so that all of them together go through at most so many matches.
const MOST_WORK: usize = 200_000_000;
const RESAMPLES: [usize; 2] = [200, 1000];
/// With fewer pictures, the resamples say too little about other pictures.
const FEWEST_PICTURES: usize = 5;

/// Both models must have been scored on the same pictures.
pub fn compare((board, scores): (&Scoreboard, &Scores), (base_board, base): (&Scoreboard, &Scores)) -> Comparison {
    let by_mask = board.matcher.with_masks && base_board.matcher.with_masks;
    let measure = Measure { by_mask, ..Measure::BOX };
    let difference_with =
        |weight: &dyn Fn(u32) -> f64| Some(board.ap(measure, weight)? - base_board.ap(measure, weight)?);
    let matches = board.matches_above(-1.0).count() + base_board.matches_above(-1.0).count();
    let mut rng = fastrand::Rng::with_seed(0);
    let resampled = |_| {
        let mut draws = vec![0.0; board.truth.pictures.len()];
        board.pictures.iter().for_each(|_| draws[board.pictures[rng.usize(..board.pictures.len())]] += 1.0);
        difference_with(&|picture| draws[picture as usize])
    };
    let mut differences: Vec<f64> =
        (0..(MOST_WORK / matches.max(1)).clamp(RESAMPLES[0], RESAMPLES[1])).filter_map(resampled).collect();
    differences.sort_by(f64::total_cmp);
    let [low, high] = [0.025, 0.975]
        .map(|share| differences.get((share * differences.len() as f64) as usize).copied().unwrap_or(0.0));
    Comparison {
        model: scores.title(),
        against: base.title(),
        figure: if by_mask { "mask_ap" } else { "box_ap" },
        difference: difference_with(&|_| 1.0).unwrap_or(0.0),
        interval: [low, high],
        is_significant: board.pictures.len() >= FEWEST_PICTURES && (low > 0.0 || high < 0.0),
        worse_pictures: worse_in(scores, base).map(|(own, theirs)| [own, theirs]).collect(),
        better_pictures: worse_in(base, scores).map(|(theirs, own)| [own, theirs]).collect(),
    }
}

/// The pictures in which `one` is furthest behind, with the mistakes of each model.
fn worse_in(one: &Scores, other: &Scores) -> impl Iterator<Item = (Mistakes, Mistakes)> {
    let lag = |(ours, theirs): &(&Mistakes, &Mistakes)| ours.badness() - theirs.badness();
    let mut pairs: Vec<_> = one.by_picture.iter().zip(&other.by_picture).filter(|pair| lag(pair) > 0.0).collect();
    pairs.sort_by(|a, b| lag(b).total_cmp(&lag(a)));
    pairs.into_iter().take(SHOWN_PICTURES / 4).map(|(ours, theirs)| (ours.clone(), theirs.clone()))
}
