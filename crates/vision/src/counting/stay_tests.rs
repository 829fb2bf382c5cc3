//! Dwell events, and what an outage does to tracks and stays.

use super::tests::{door, frame_at, observation, square};
use super::*;

/// The kind and the frame of each event. Each step has a frame's index, the outages so far, and one track's `x`.
fn events(dwells: &[Dwell], steps: impl IntoIterator<Item = (u64, u64, f32)>) -> Vec<(EventKind, u64)> {
    let mut counter = Counter::new(vec![door()], vec![square()], dwells);
    let add = |(index, outages, x)| {
        counter.add(CountedFrame { outages, ..frame_at(index) }, &[observation(1, [x, 100.0])]).events
    };
    steps.into_iter().flat_map(add).map(|event| (event.kind, event.frame)).collect()
}

fn one_second() -> [Dwell; 1] {
    [Dwell { zone: "square".into(), seconds: 1.0 }]
}

#[test]
fn each_stay_that_is_long_enough_gives_one_dwell_event() {
    let is_inside = |index| matches!(index, 0..30 | 40..45 | 60..90);
    let all = events(&one_second(), (0..90).map(|index| (index, 0, if is_inside(index) { 70.0 } else { 10.0 })));
    let dwells: Vec<_> = all.into_iter().filter(|(kind, _)| matches!(kind, EventKind::Dwell(_))).collect();
    assert_eq!(dwells, [(EventKind::Dwell(1.0), 10), (EventKind::Dwell(1.0), 70)]);
}

#[test]
fn an_outage_ends_a_stay_and_makes_no_crossing_and_no_dwell_event() {
    let steps = (0..=5).map(|index| (index, 0, 90.0)).chain((66..=72).map(|index| (index, 1, 110.0)));
    assert_eq!(
        events(&one_second(), steps),
        [(EventKind::Entry, 0), (EventKind::Exit(0.5), 5), (EventKind::Entry, 66)]
    );
}

#[test]
fn a_track_lasts_however_far_apart_the_frames_are_without_an_outage() {
    let steps = (0..8).map(|step| (60 * step, 0, if step < 4 { 90.0 } else { 110.0 }));
    assert_eq!(events(&[], steps), [(EventKind::Entry, 0), (EventKind::ToLeft, 240)]);
}
