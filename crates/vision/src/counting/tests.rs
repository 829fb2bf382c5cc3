use super::*;
use crate::{CameraMotion, FigurePose, Rect, Similarity, Size, Steadier, TrackRef};

pub const FRAME: Size = Size { width: 320, height: 240 };

/// A frame of a fixed camera, at ten frames a second.
pub fn frame_at(index: u64) -> CountedFrame {
    CountedFrame { index, time: index as f64 / 10.0, outages: 0, size: FRAME, figures: FigurePose::default() }
}

/// Someone who walks down this line has the left of the picture on their right.
pub fn door() -> Line {
    Line { name: "door".into(), ends: [[100.0, 0.0], [100.0, 200.0]] }
}

pub fn square() -> Zone {
    Zone { name: "square".into(), corners: vec![[50.0, 50.0], [150.0, 50.0], [150.0, 150.0], [50.0, 150.0]] }
}

pub fn observation(id: u64, [x, y]: [f32; 2]) -> Observation {
    let rect = Rect::around(x, y - 25.0, 20.0, 50.0);
    Observation { track: TrackRef { serial: id, id: Some(id) }, rect, class_id: 0, confidence: 0.9, is_reported: true }
}

fn count(frames: impl IntoIterator<Item = Vec<Observation>>) -> (Counts, Progress) {
    count_with(vec![door()], vec![square()], frames)
}

pub fn count_with(
    lines: Vec<Line>,
    zones: Vec<Zone>,
    frames: impl IntoIterator<Item = Vec<Observation>>,
) -> (Counts, Progress) {
    let mut counter = Counter::new(lines, zones, &[]);
    let mut steps: Vec<Progress> =
        (0..).zip(frames).map(|(index, observations)| counter.add(frame_at(index), &observations)).collect();
    steps.push(counter.finish());
    let events = steps.iter().flat_map(|step| step.events.clone()).collect();
    (counter.counts(), Progress { events, ended: steps.into_iter().flat_map(|step| step.ended).collect() })
}

/// One track along `y`, which is hidden where its `x` is NaN.
fn crossings(y: f32, xs: impl IntoIterator<Item = f32>) -> [u64; 2] {
    count(xs.into_iter().map(|x| Vec::from_iter((!x.is_nan()).then(|| observation(1, [x, y]))))).0.crossings(0)
}

fn walk(from: f32, to: f32) -> impl Iterator<Item = f32> {
    (0..=20).map(move |step| from + (to - from) * step as f32 / 20.0)
}

#[test]
fn a_crossing_has_its_direction_and_the_way_around_an_end_is_none() {
    assert_eq!(crossings(100.0, walk(180.0, 20.0)), [1, 0]);
    assert_eq!(crossings(100.0, walk(20.0, 180.0).chain(walk(180.0, 20.0))), [1, 1]);
    assert_eq!(crossings(210.0, walk(20.0, 180.0)), [0, 0]);
}

#[test]
fn an_object_that_loiters_on_the_line_counts_once() {
    let mut rng = fastrand::Rng::with_seed(26);
    for _ in 0..50 {
        // Its box jitters, and now and then jumps for a frame.
        let loitering: Vec<f32> =
            (0..100).map(|frame| 100.0 + (rng.f32() - 0.5) * if frame % 3 == 0 { 30.0 } else { 9.0 }).collect();
        assert_eq!(crossings(100.0, walk(20.0, 96.0).chain(loitering).chain(walk(104.0, 180.0))), [0, 1]);
    }
}

#[test]
fn one_that_crosses_before_the_model_is_sure_of_it_counts_if_its_track_lasts() {
    let trace =
        |x| Observation { track: TrackRef { serial: 1, id: None }, is_reported: false, ..observation(1, [x, 100.0]) };
    for (frames, expected) in [(0, [0, 0]), (4, [0, 0]), (6, [0, 1])] {
        let observations = walk(20.0, 130.0).map(trace).chain(vec![observation(1, [130.0, 100.0]); frames]);
        assert_eq!(count(observations.map(|one| vec![one])).0.crossings(0), expected);
    }
}

#[test]
fn one_that_crosses_while_it_is_hidden_counts_and_a_false_track_does_not() {
    assert_eq!(crossings(100.0, walk(20.0, 70.0).chain([f32::NAN; 15]).chain([130.0])), [0, 1]);
    assert_eq!(crossings(100.0, [80.0, 140.0]), [0, 0]);
    assert_eq!(crossings(100.0, [88.0, 90.0, 110.0, 112.0, 112.0]), [0, 0]);
}

#[test]
fn a_fast_object_counts_though_it_is_in_view_only_briefly() {
    for (frames, step) in [(8, 40.0), (6, 20.0), (4, 60.0), (3, 100.0)] {
        let mut counter = Counter::new(vec![door()], Vec::new(), &[]);
        for index in 0..frames {
            let frame = CountedFrame { time: index as f64 / 30.0, ..frame_at(index) };
            counter.add(frame, &[observation(1, [50.0 + step * index as f32, 100.0])]);
        }
        counter.finish();
        assert_eq!(counter.counts().crossings(0), [0, 1], "{frames} frames");
    }
}

#[test]
fn a_stay_is_timed_from_entry_to_exit_and_a_track_that_ends_inside_leaves() {
    let frames = (0..80).map(|frame| {
        let passer = (frame < 40).then(|| observation(1, [2.5 + 5.0 * frame as f32, 100.0]));
        passer.into_iter().chain((20..30).contains(&frame).then(|| observation(2, [60.0, 150.0]))).collect()
    });
    let (counts, Progress { events, ended }) = count(frames);
    let in_zone = events.iter().filter_map(|event| match event.kind {
        EventKind::Entry => Some((event.track_id, event.frame, 0)),
        EventKind::Exit(seconds) => Some((event.track_id, event.frame, (seconds * 10.0).round() as u32)),
        _ => None,
    });
    assert_eq!(in_zone.collect::<Vec<_>>(), [(1, 10, 0), (2, 20, 0), (1, 30, 20), (2, 29, 9)]);
    let zone = &counts.zones[0];
    assert_eq!((zone.entered(), zone.most_at_once, (zone.seconds * 10.0).round()), (2, 2, 29.0));
    assert_eq!(ended.iter().map(|track| track.id).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn a_track_has_the_class_of_its_whole_life_and_one_that_is_hardly_ever_wanted_does_not_count() {
    let walker = |kind: fn(usize) -> (usize, bool)| {
        let as_kind = |(frame, x)| {
            let (class_id, is_reported) = kind(frame);
            vec![Observation { class_id, is_reported, ..observation(1, [x, 100.0]) }]
        };
        count(walk(20.0, 180.0).chain([180.0; 60]).enumerate().map(as_kind)).0.lines[0]
            .keys()
            .copied()
            .collect::<Vec<_>>()
    };
    assert_eq!(walker(|frame| (if frame < 20 { 7 } else { 2 }, true)), [2]);
    assert_eq!(walker(|frame| if frame < 30 { (67, false) } else { (2, true) }), [2]);
    assert_eq!(walker(|frame| if frame < 77 { (0, false) } else { (2, true) }), [0; 0]);
}

/// The events and the crossings of an object that lies still in a view which shifts along x, as `shift` says.
fn crossings_in_moving_view(shift: impl Fn(f32) -> f32) -> (usize, [u64; 2]) {
    let (mut counter, mut steadier) = (Counter::new(vec![door()], Vec::new(), &[]), Steadier::new(CameraMotion::Shake));
    let mut events = 0;
    for index in 0..100 {
        let (frame, shift) = (frame_at(index), shift(index as f32));
        let figures = steadier.follow(frame.time, Similarity::STILL.shifted([shift, 0.0]), FRAME);
        events += counter.add(CountedFrame { figures, ..frame }, &[observation(1, [80.0 + shift, 100.0])]).events.len();
    }
    (events + counter.finish().events.len(), counter.counts().crossings(0))
}

#[test]
fn a_line_stays_in_the_scene_from_the_first_swing_of_a_camera_that_shakes() {
    assert_eq!(crossings_in_moving_view(|frame| if frame % 10.0 < 5.0 { 0.0 } else { 60.0 }), (0, [0, 0]));
    assert_eq!(crossings_in_moving_view(|frame| 60.0 * (frame / 8.0).sin()), (0, [0, 0]));
}

#[test]
fn an_object_that_a_belt_carries_over_a_line_as_it_starts_counts_once() {
    for speed in [0.6, 2.0, 8.0, 30.0] {
        assert_eq!(crossings_in_moving_view(|frame| (speed * frame).min(200.0)), (1, [0, 1]), "{speed}");
    }
}

#[test]
fn memory_stays_flat_however_many_have_passed() {
    let mut counter = Counter::new(vec![door()], vec![square()], &[]);
    let mut most = [0; 2];
    for frame in 0..20_000 {
        counter.add(frame_at(frame), &[observation(frame / 20, [10.0 * (frame % 20) as f32, 100.0])]);
        let half = usize::from(frame > 200);
        most[half] = most[half].max(counter.byte_size());
    }
    assert_eq!((most[1], counter.counts().crossings(0)), (most[0], [0, 1000]));
}

#[test]
fn a_zones_mask_has_the_pixels_that_it_holds() {
    let mut rng = fastrand::Rng::with_seed(26);
    for _ in 0..200 {
        let corners = (0..rng.usize(3..7)).map(|_| [rng.f32() * 40.0 - 8.0, rng.f32() * 40.0 - 8.0]).collect();
        let zone = Zone { name: String::new(), corners };
        let mask = filled(&zone.corners, Size::new(24, 24));
        for (x, y) in (0..25).flat_map(|x| (0..25).map(move |y| (x, y))) {
            let is_inside = x < 24 && y < 24 && zone.distance([x as f32 + 0.5, y as f32 + 0.5]) == 0.0;
            assert_eq!(mask.contains(x, y), is_inside);
        }
    }
}

#[test]
fn a_faint_track_counts_only_if_it_is_reported_in_half_of_its_frames() {
    for (period, expected) in [(1, 1), (2, 1), (4, 0)] {
        let seen = |(frame, x): (usize, f32)| {
            let is_reported = frame < 2 || frame % period == 0;
            vec![Observation {
                confidence: if is_reported { 0.3 } else { 0.2 },
                is_reported,
                ..observation(1, [x, 180.0])
            }]
        };
        assert_eq!(count(walk(280.0, 20.0).enumerate().map(seen)).0.crossings(0), [expected, 0], "one in {period}");
    }
}
