//! Each model's time for a picture.
//!
//! The scoring pass cannot give it: there the pictures share the cores with each other and with the matching, and the
//! threshold is far below one that would be served. So some pictures are run again, with nothing beside them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::scoring::Scorer;
use crate::evaluation::Scores;
use crate::runs::journal::Console;

const MOST_PICTURES: usize = 20;
/// The models take turns, so that a busy spell on the machine falls on all of them.
const PICTURES_IN_A_TURN: usize = 5;

/// Gives each of `scores` its time. A model that fails here keeps its scores, and has no time.
pub async fn add_times(scorers: &[Arc<Scorer>], scores: &mut [Scores], is_scored: &[bool], console: &dyn Console) {
    let scored: Vec<usize> = (0..is_scored.len()).filter(|&picture| is_scored[picture]).collect();
    let count = scored.len().min(MOST_PICTURES);
    let pictures: Vec<usize> = (0..count).map(|index| scored[index * scored.len() / count]).collect();
    let mut times = vec![Some(Vec::new()); scorers.len()];
    let turns = pictures.chunks(PICTURES_IN_A_TURN);
    console.begin_progress("timings", std::future::ready(turns.len() * scorers.len()).boxed());
    for turn in turns {
        for ((scorer, own), times) in scorers.iter().zip(&*scores).zip(&mut times) {
            if let Some(so_far) = times {
                match scorer.time(turn, own.overall.best.conf as f32).await {
                    Ok(more) => so_far.extend(more),
                    Err(error) => {
                        tracing::warn!("{:?} could not be timed: {error}", own.title());
                        *times = None;
                    }
                }
            }
            console.advance();
        }
    }
    console.end_progress();
    for (own, times) in scores.iter_mut().zip(times) {
        own.ms_per_picture = times.and_then(median).map(|time| time.as_micros() as f64 / 1000.0);
    }
}

fn median(mut times: Vec<Duration>) -> Option<Duration> {
    times.sort();
    times.get(times.len() / 2).copied()
}
