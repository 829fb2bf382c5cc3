//! Which detection continues which track.

use crate::error::Result;

/// A track is compared in full with at most so many detections, which are the nearest.
pub const MAX_CANDIDATES: usize = 32;

/// A cost, the track's place in its list, and the detection's in its own.
pub type Candidate = (f32, usize, usize);

/// The two parts of a pair's cost. Each gives `None` for a track and a detection that cannot be a pair.
pub struct Costs<Place, Full> {
    /// The quick cost, from the boxes alone.
    pub of_place: Place,
    pub in_full: Full,
}

/// Gives `(track, detection)` pairs, cheapest first, and removes them from `tracks` and `detections`.
pub fn match_greedily(
    tracks: &mut Vec<usize>,
    detections: &mut Vec<usize>,
    costs: Costs<impl Fn(usize, usize) -> Option<f32>, impl Fn(usize, usize) -> Option<f32>>,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Vec<(usize, usize)>> {
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut near = Vec::new();
    for (row, &track) in tracks.iter().enumerate() {
        check_cancelled()?;
        for (column, &detection) in detections.iter().enumerate() {
            near.extend((costs.of_place)(track, detection).map(|cost| (cost, column)));
        }
        if near.len() > MAX_CANDIDATES {
            near.select_nth_unstable_by(MAX_CANDIDATES, |one, other| one.0.total_cmp(&other.0));
            near.truncate(MAX_CANDIDATES);
        }
        let in_full = |(_, column): (f32, usize)| Some(((costs.in_full)(track, detections[column])?, row, column));
        candidates.extend(near.drain(..).filter_map(in_full));
    }
    candidates.sort_by(|one, other| one.0.total_cmp(&other.0));

    let mut free_tracks: Vec<Option<usize>> = tracks.drain(..).map(Some).collect();
    let mut free_detections: Vec<Option<usize>> = detections.drain(..).map(Some).collect();
    let mut pairs = Vec::new();
    for (_, row, column) in candidates {
        if let Some(pair) = free_tracks[row].zip(free_detections[column]) {
            pairs.push(pair);
            (free_tracks[row], free_detections[column]) = (None, None);
        }
    }
    tracks.extend(free_tracks.into_iter().flatten());
    detections.extend(free_detections.into_iter().flatten());
    Ok(pairs)
}
