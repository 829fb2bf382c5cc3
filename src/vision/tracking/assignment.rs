//! Which detection continues which track.

/// Pairs the cheapest first. `cost` gives `None` for two that cannot be a pair. Those that are paired leave their lists.
pub fn match_greedily(
    tracks: &mut Vec<usize>,
    detections: &mut Vec<usize>,
    cost: impl Fn(usize, usize) -> Option<f32>,
) -> Vec<(usize, usize)> {
    let mut candidates = Vec::new();
    for (row, &track) in tracks.iter().enumerate() {
        let costs = detections.iter().enumerate().map(|(column, &detection)| (column, cost(track, detection)));
        candidates.extend(costs.filter_map(|(column, cost)| Some((cost?, row, column))));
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
    pairs
}
