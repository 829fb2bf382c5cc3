//! Which detection continues which track: the pairs with the least total cost.

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

use crate::error::Result;

/// A track is compared in full with at most this many detections, which are the nearest.
pub const MAX_CANDIDATES: usize = 32;
/// The cost of leaving a track and a detection unpaired. No pair that costs as much is made.
pub const UNPAIRED: f32 = 2.3;
/// The most tracks and detections that are solved together, since the time grows with the cube of their number.
const MAX_CLUSTER: usize = 200;
/// The solver takes integers, of which a cost of 1 is this many.
const COST_STEPS: f32 = 1e6;

/// A cost, the track's place in its list, and the detection's in its own.
pub type Candidate = (f32, usize, usize);

/// The two parts of a pair's cost. Each gives `None` for a track and a detection that cannot be a pair.
pub struct Costs<Place, Full> {
    /// The quick cost, from the boxes alone.
    pub of_place: Place,
    pub in_full: Full,
}

/// Gives `(track, detection)` pairs, cheapest first, and removes them from `tracks` and `detections`.
pub fn assign(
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
        candidates.extend(near.drain(..).filter_map(in_full).filter(|candidate| candidate.0 < UNPAIRED));
    }
    let mut chosen = Vec::new();
    for cluster in clusters(candidates, tracks.len(), detections.len()) {
        check_cancelled()?;
        chosen.extend(cheapest_pairs(&cluster));
    }
    chosen.sort_by(|one, other| one.0.total_cmp(&other.0));

    let mut free_tracks: Vec<Option<usize>> = tracks.drain(..).map(Some).collect();
    let mut free_detections: Vec<Option<usize>> = detections.drain(..).map(Some).collect();
    let take = |(_, row, column): Candidate| free_tracks[row].take().zip(free_detections[column].take());
    let pairs = chosen.into_iter().filter_map(take).collect();
    tracks.extend(free_tracks.into_iter().flatten());
    detections.extend(free_detections.into_iter().flatten());
    Ok(pairs)
}

/// Splits the candidates into sets that share no track and no detection. A set that would outgrow [`MAX_CLUSTER`] loses
/// its dearest candidates.
fn clusters(mut candidates: Vec<Candidate>, rows: usize, columns: usize) -> Vec<Vec<Candidate>> {
    candidates.sort_by(|one, other| one.0.total_cmp(&other.0));
    // The members are the rows, and after them the columns. Each starts in a cluster of its own.
    let mut cluster_of: Vec<usize> = (0..rows + columns).collect();
    let mut members: Vec<Vec<usize>> = cluster_of.iter().map(|&member| vec![member]).collect();
    for &(_, row, column) in &candidates {
        let (kept, joining) = (cluster_of[row], cluster_of[rows + column]);
        if kept != joining && members[kept].len() + members[joining].len() <= MAX_CLUSTER {
            let moved = std::mem::take(&mut members[joining]);
            moved.iter().for_each(|&member| cluster_of[member] = kept);
            members[kept].extend(moved);
        }
    }
    candidates.retain(|&(_, row, column)| cluster_of[row] == cluster_of[rows + column]);
    candidates.sort_by_key(|&(_, row, _)| cluster_of[row]);
    candidates.chunk_by(|one, other| cluster_of[one.1] == cluster_of[other.1]).map(<[_]>::to_vec).collect()
}

/// The candidates that together save the most, against leaving all their tracks and detections unpaired.
fn cheapest_pairs(cluster: &[Candidate]) -> Vec<Candidate> {
    let distinct = |of: fn(&Candidate) -> usize| {
        let mut values: Vec<usize> = cluster.iter().map(of).collect();
        values.sort_unstable();
        values.dedup();
        values
    };
    let (rows, columns) = (distinct(|candidate| candidate.1), distinct(|candidate| candidate.2));
    let cell = |&(_, row, column): &Candidate| {
        (rows.partition_point(|&other| other < row), columns.partition_point(|&other| other < column))
    };
    // The solver gives every row a column, so it needs at least as many columns. A cell with no candidate saves nothing.
    let mut savings = Matrix::new(rows.len(), columns.len().max(rows.len()), 0_i64);
    for candidate in cluster {
        savings[cell(candidate)] = ((UNPAIRED - candidate.0) * COST_STEPS) as i64;
    }
    let (_, column_of_row) = kuhn_munkres(&savings);
    cluster.iter().copied().filter(|candidate| column_of_row[cell(candidate).0] == cell(candidate).1).collect()
}
