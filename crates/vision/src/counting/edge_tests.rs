//! Counting at the edges of the frame and of the video.

use super::tests::{FRAME, count_with, observation};
use super::*;
use crate::{Instance, Point, Rect};

/// A box of 60 pixels as the frame cuts it. The model finds it only while at least half of it shows.
fn cut_by_frame([x, y]: Point) -> Vec<Observation> {
    let rect = Rect::around(x, y, 60.0, 60.0).inside(FRAME);
    Vec::from_iter((rect.area() >= 1800.0).then(|| Observation { rect, ..observation(1, [x, y]) }))
}

fn line(ends: [Point; 2]) -> Line {
    Line { name: String::new(), ends }
}

fn crossings(ends: [Point; 2], centres: impl IntoIterator<Item = Point>) -> [u64; 2] {
    count_with(vec![line(ends)], Vec::new(), centres.into_iter().map(cut_by_frame)).0.crossings(0)
}

const OUT_OF_SIGHT: Point = [-100.0, -100.0];

#[test]
fn a_line_counts_what_goes_through_the_frame_however_near_an_edge_it_lies() {
    let through = || (-5..55).map(|step| 8.0 * step as f32);
    for y in [0.0, 1.0, 10.0, 40.0, 230.0, 239.0, 240.0] {
        let across = [[0.0, y], [320.0, y]];
        assert_eq!(crossings(across, through().map(|y| [160.0, y])), [1, 0], "downward at {y}");
        assert_eq!(crossings(across, through().rev().map(|y| [160.0, y])), [0, 1], "upward at {y}");
    }
    for x in [0.0, 5.0, 20.0, 300.0, 319.0, 320.0] {
        let down = [[x, 0.0], [x, 240.0]];
        assert_eq!(crossings(down, through().map(|x| [x, 120.0])), [0, 1], "rightward at {x}");
        assert_eq!(crossings(down, through().rev().map(|x| [x, 120.0])), [1, 0], "leftward at {x}");
    }
}

#[test]
fn a_line_near_an_edge_counts_a_fast_object_that_is_never_seen_at_that_edge() {
    for (step, start) in [45, 70].into_iter().flat_map(|step| (-200..-130).map(move |start| (step, start))) {
        let through = || (start..520).step_by(step).map(|position| position as f32);
        for at in [0.0, 5.0, 30.0] {
            for x in [at, 320.0 - at] {
                let down = [[x, 0.0], [x, 240.0]];
                assert_eq!(crossings(down, through().map(|x| [x, 120.0])), [0, 1], "{step} from {start} at x {x}");
                assert_eq!(crossings(down, through().rev().map(|x| [x, 120.0])), [1, 0], "{step} to {start} at x {x}");
            }
            for y in [at, 240.0 - at] {
                let across = [[0.0, y], [320.0, y]];
                assert_eq!(crossings(across, through().map(|y| [160.0, y])), [1, 0], "{step} from {start} at y {y}");
            }
        }
    }
}

#[test]
fn neither_a_box_that_jumps_in_size_nor_one_that_was_hidden_is_taken_to_be_fast() {
    let with_foot_at =
        |y2| vec![Observation { rect: Rect { x1: 150.0, y1: 60.0, x2: 180.0, y2 }, ..observation(1, [0.0; 2]) }];
    let frames = [vec![], with_foot_at(200.0)].into_iter().chain(vec![with_foot_at(120.0); 20]);
    assert_eq!(count_with(vec![line([[0.0, 230.0], [320.0, 230.0]])], Vec::new(), frames).0.crossings(0), [0, 0]);
    let way = [[150.0, 120.0]; 10].into_iter().chain([OUT_OF_SIGHT; 15]).chain([[250.0, 120.0], OUT_OF_SIGHT]);
    assert_eq!(crossings([[310.0, 0.0], [310.0, 240.0]], way), [0, 0]);
}

#[test]
fn an_object_that_only_stands_at_an_edge_crosses_no_line_there() {
    let now_and_then_seen = |centre| [OUT_OF_SIGHT; 3].into_iter().chain([centre; 20]).chain([OUT_OF_SIGHT; 30]);
    assert_eq!(crossings([[5.0, 0.0], [5.0, 240.0]], now_and_then_seen([20.0, 120.0])), [0, 0]);
    assert_eq!(crossings([[0.0, 10.0], [320.0, 10.0]], now_and_then_seen([160.0, 20.0])), [0, 0]);
    assert_eq!(crossings([[0.0, 239.0], [320.0, 239.0]], now_and_then_seen([160.0, 225.0])), [0, 0]);
}

#[test]
fn a_crossing_before_the_videos_start_or_after_its_end_does_not_count() {
    let inward = || (0..20).map(|step| [20.0 + 8.0 * step as f32, 120.0]);
    assert_eq!(crossings([[5.0, 0.0], [5.0, 240.0]], inward()), [0, 0]);
    assert_eq!(crossings([[5.0, 0.0], [5.0, 240.0]], inward().rev()), [0, 0]);
}

#[test]
fn a_zone_that_ends_on_the_last_row_holds_what_the_frame_cuts() {
    for (bottom, expected) in [(240.0, 1), (239.0, 1), (230.0, 0)] {
        let corners = vec![[60.0, 150.0], [260.0, 150.0], [260.0, bottom], [60.0, bottom]];
        let zones = vec![Zone { name: String::new(), corners }];
        let seen = cut_by_frame([160.0, 225.0]);
        let instance = Instance { class_id: 0, confidence: 0.9, rect: seen[0].rect, mask: None };
        assert_eq!(Counts::in_picture(&zones, &[instance], FRAME).zones[0].entered(), expected);
        assert_eq!(count_with(Vec::new(), zones, vec![seen; 15]).0.zones[0].entered(), expected);
    }
}

#[test]
fn an_exit_just_before_the_videos_end_is_kept_and_one_that_stays_has_none() {
    let exits = |last_centres: &[Point]| {
        let zone = Zone { name: String::new(), corners: vec![[0.0, 0.0], [200.0, 0.0], [200.0, 200.0], [0.0, 200.0]] };
        let frames = [[190.0, 100.0]; 10].iter().chain(last_centres).copied().map(cut_by_frame);
        let (counts, progress) = count_with(Vec::new(), vec![zone], frames);
        assert!(counts.zones[0].seconds >= 0.89);
        progress.events.iter().filter(|event| matches!(event.kind, EventKind::Exit(_))).count()
    };
    assert_eq!([exits(&[OUT_OF_SIGHT; 5]), exits(&[[210.0, 100.0]]), exits(&[])], [1, 1, 0]);
}
