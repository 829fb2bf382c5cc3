use std::cell::Cell;

use image::{Rgb, RgbImage};

use super::assignment::{Costs, MAX_CANDIDATES, UNPAIRED, assign};
use super::*;
use crate::error::Code;
use crate::{FramePixels, Instance, Mask, Picture, Rect, Similarity, Size};

const SIZE: Size = Size::new(400, 100);
const RED: [u8; 3] = [200, 0, 0];
const BLUE: [u8; 3] = [0, 0, 200];

/// The x of an object's centre, its colour and its confidence.
type Walker = (f32, [u8; 3], f32);

fn scene(walkers: &[Walker]) -> (Picture, Vec<Instance>) {
    let mut picture = RgbImage::new(SIZE.width, SIZE.height);
    let mut instances = Vec::new();
    for &(x, colour, confidence) in walkers {
        let rect = Rect::around(x, 50.0, 20.0, 50.0);
        let (columns, rows) = rect.pixels();
        rows.for_each(|y| columns.clone().for_each(|x| picture.put_pixel(x, y, Rgb(colour))));
        instances.push(Instance { class_id: 0, confidence, rect, mask: Some(Mask::filling(rect)) });
    }
    (Picture(picture), instances)
}

fn looks(picture: &Picture, instances: &[Instance]) -> Looks {
    Looks::of(&FramePixels::Rgb(picture.clone()), instances, &|_| Ok(())).unwrap()
}

fn ids(tracker: &mut Tracker, time: f64, walkers: &[Walker]) -> Vec<Option<u64>> {
    let (picture, instances) = scene(walkers);
    let tracks = tracker.follow(
        time,
        looks(&picture, &instances),
        &instances,
        |instance| instance.confidence > 0.25,
        &|| Ok(()),
    );
    tracks.unwrap().into_iter().map(|track| track.id).collect()
}

fn follow(tracker: &mut Tracker, time: f64, picture: &Picture, instances: &[Instance]) -> Vec<TrackRef> {
    tracker.follow(time, looks(picture, instances), instances, |_| true, &|| Ok(())).unwrap()
}

#[test]
fn two_that_meet_unseen_and_turn_back_are_told_apart_by_their_colours() {
    let mut tracker = Tracker::default();
    for frame in (0..17).chain(24..40) {
        let from_middle = 5.0 + 2.0 * (frame as f32 - 20.0).abs();
        let walkers = [(200.0 - from_middle, RED, 0.9), (200.0 + from_middle, BLUE, 0.9)];
        assert_eq!(ids(&mut tracker, f64::from(frame) / 10.0, &walkers), [Some(1), Some(2)], "frame {frame}");
    }
}

#[test]
fn a_newcomer_is_confirmed_in_its_second_frame_and_a_weak_detection_starts_nothing() {
    let mut tracker = Tracker::default();
    ids(&mut tracker, 0.0, &[]);
    assert_eq!(ids(&mut tracker, 0.1, &[(50.0, RED, 0.9), (300.0, BLUE, 0.2)]), [None, None]);
    assert_eq!(ids(&mut tracker, 0.2, &[(51.0, RED, 0.9), (300.0, BLUE, 0.2)]), [Some(1), None]);
    assert_eq!(ids(&mut tracker, 0.3, &[(52.0, RED, 0.2)]), [Some(1)]);
    ids(&mut tracker, 0.4, &[]);
    assert_eq!(ids(&mut tracker, 9.0, &[(52.0, RED, 0.9)]), [None]);
}

#[test]
fn a_track_lasts_through_a_long_step_between_frames_but_not_through_an_outage() {
    let mut tracker = Tracker::default();
    let mut id_at = |time, outages| {
        tracker.note_outages(outages);
        ids(&mut tracker, time, &[(50.0, RED, 0.9)])[0]
    };
    assert_eq!([id_at(0.0, 0), id_at(6.0, 0), id_at(12.0, 1), id_at(18.0, 1)], [1, 1, 2, 2].map(Some));
}

#[test]
fn a_track_takes_the_serial_of_the_weak_detections_that_led_to_it() {
    let mut tracker = Tracker::default();
    let mut serials = |time: f64, walkers: &[Walker]| -> Vec<u64> {
        let (picture, instances) = scene(walkers);
        let tracks =
            tracker.follow(time, looks(&picture, &instances), &instances, |one| one.confidence > 0.25, &|| Ok(()));
        tracks.unwrap().iter().map(|track| track.serial).collect()
    };
    assert_eq!(serials(0.0, &[(50.0, RED, 0.2), (300.0, BLUE, 0.2)]), [1, 2]);
    assert_eq!(serials(0.1, &[(54.0, RED, 0.2)]), [1]);
    assert_eq!(serials(0.2, &[(58.0, RED, 0.9), (59.0, RED, 0.2), (300.0, BLUE, 0.9)]), [1, 4, 3]);
}

#[test]
fn a_steady_walker_is_covered_through_any_gaps_at_any_rate() {
    let mut rng = fastrand::Rng::with_seed(55);
    for _ in 0..60 {
        let (rate, speed) = (f64::from(rng.u8(8..60)), rng.f64() * 60.0 - 30.0);
        let place = |time: f64| (200.0 + speed * time) as f32;
        let (mut tracker, mut buffer) = (Tracker::default(), TrackBuffer::default());
        let mut covered = 0;
        for frame in 0..60 {
            let time = frame as f64 / rate;
            let is_seen = !(4..59).contains(&frame) || rng.u8(..3) == 0;
            let (picture, instances) = scene(&[(place(time), RED, 0.9)][..usize::from(is_seen)]);
            let tracks = follow(&mut tracker, time, &picture, &instances);
            buffer.add(frame, time, Similarity::STILL, &instances, &tracks);
            while let Some(buffered) = buffer.next(frame == 59) {
                let mut masks = cover(&buffered, SIZE).into_iter().filter_map(|instance| instance.mask);
                assert!(masks.any(|mask| mask.contains(place(buffered.time) as u32, 50)), "frame {}", buffered.index);
                covered += 1;
            }
        }
        assert_eq!(covered, 60);
    }
}

#[test]
fn live_a_lost_walker_stays_covered_whether_it_stops_or_goes_on_until_it_is_given_up() {
    let mut rng = fastrand::Rng::with_seed(56);
    for _ in 0..20 {
        let (rate, speed, stops_at) = (f64::from(rng.u8(3..20)), rng.f64() * 80.0 - 40.0, 1.0 + 2.0 * rng.f64());
        let place = |time: f64| (200.0 + speed * time.min(stops_at)) as f32;
        let (mut tracker, mut live) = (Tracker::default(), LiveCover::default());
        for time in (0..).map(|frame| f64::from(frame) / rate).take_while(|&time| time < 3.5) {
            let (picture, instances) = scene(&[(place(time), RED, 0.9)][..usize::from(time <= 1.0)]);
            let cover = live.cover(
                time,
                Similarity::STILL,
                &instances,
                &follow(&mut tracker, time, &picture, &instances),
                SIZE,
            );
            let walker = Mask::filling(Rect::around(place(time), 50.0, 20.0, 50.0));
            let is_covered = cover.iter().any(|instance| instance.region().intersection(&walker) == walker);
            assert_eq!(is_covered, time <= 3.0, "at {time} s, {rate} frames and {speed} pixels a second");
            assert!(cover.len() == usize::from(is_covered));
            assert!((live.byte_size() > 0) == is_covered);
        }
    }
}

#[test]
fn an_object_in_the_same_place_is_another_after_a_cut_or_with_another_class_and_colour() {
    for (class_id, colour, ground, is_same) in
        [(0, BLUE, 0, true), (1, RED, 0, true), (0, RED, 255, false), (0, BLUE, 255, false), (1, BLUE, 0, false)]
    {
        let mut tracker = Tracker::default();
        ids(&mut tracker, 0.0, &[(50.0, RED, 0.9)]);
        let (mut picture, mut instances) = scene(&[(50.0, colour, 0.9)]);
        picture.0.pixels_mut().filter(|pixel| pixel.0 == [0; 3]).for_each(|pixel| pixel.0 = [ground; 3]);
        instances[0].class_id = class_id;
        let id = follow(&mut tracker, 0.1, &picture, &instances)[0].id;
        assert_eq!(id, is_same.then_some(1), "class {class_id} in {colour:?} on {ground}");
    }
}

/// Random squares in shades of one colour, shifted to the left by `pan` pixels.
fn patchwork(colour: [u8; 3], pan: u32) -> Picture {
    Picture(RgbImage::from_fn(320, 240, |x, y| {
        let seed = u64::from((x + pan) / 12 * 100 + y / 12) + (u64::from(colour[0]) << 32);
        let shade = fastrand::Rng::with_seed(seed).u8(..150);
        Rgb(colour.map(|level| level / 2 + shade))
    }))
}

#[test]
fn a_pan_is_followed_through_blank_frames_unless_another_scene_comes_after_them() {
    for (level, has_stamp, next_scene, shift) in
        [(0, false, RED, -24.0), (255, false, RED, -24.0), (0, true, RED, -24.0), (0, false, BLUE, 0.0)]
    {
        let is_stamp = |x, y| has_stamp && x < 80 && y < 12;
        let blank = Picture(RgbImage::from_fn(320, 240, |x, y| Rgb([if is_stamp(x, y) { 128 } else { level }; 3])));
        let before = [0, 4, 8, 12].map(|pan| patchwork(RED, pan));
        let mut tracker = Tracker::default();
        for (frame, picture) in (0..).zip(before.iter().chain([&blank, &blank, &patchwork(next_scene, 24)])) {
            follow(&mut tracker, f64::from(frame) / 10.0, picture, &[]);
        }
        assert!((tracker.camera.point([0.0; 2])[0] - shift).abs() < 1.0, "{level}, {has_stamp}: {:?}", tracker.camera);
    }
}

#[test]
fn a_flash_over_a_plain_ground_ends_no_track() {
    let mut tracker = Tracker::default();
    ids(&mut tracker, 0.0, &[(50.0, BLUE, 0.9), (300.0, [200; 3], 0.9)]);
    follow(&mut tracker, 0.1, &Picture(RgbImage::from_pixel(SIZE.width, SIZE.height, Rgb([255; 3]))), &[]);
    assert_eq!(ids(&mut tracker, 0.2, &[(50.0, BLUE, 0.9), (300.0, [200; 3], 0.9)]), [Some(1), Some(2)]);
}

#[test]
fn a_tracker_for_a_fixed_camera_takes_no_motion_from_the_view() {
    let mut tracker = Tracker::for_fixed_camera();
    follow(&mut tracker, 0.0, &patchwork(RED, 0), &[]);
    follow(&mut tracker, 0.1, &patchwork(RED, 4), &[]);
    assert_eq!(tracker.camera, Similarity::STILL);
}

#[test]
fn in_a_heap_each_track_is_compared_in_full_with_a_few_and_still_finds_its_own() {
    let compared = Cell::new(0);
    let of_place = |track: usize, detection: usize| Some(track.abs_diff(detection) as f32);
    let in_full = |track, detection| of_place(track, detection).inspect(|_| compared.set(compared.get() + 1));
    let [mut tracks, mut detections] = [(); 2].map(|()| (0..500).collect());
    let mut pairs = assign(&mut tracks, &mut detections, Costs { of_place, in_full }, &|| Ok(())).unwrap();
    pairs.sort_unstable();
    assert!(pairs.into_iter().eq((0..500).zip(0..500)));
    assert_eq!(compared.get(), 500 * MAX_CANDIDATES);
}

#[test]
fn tracking_stops_at_whichever_check_fails() {
    let (picture, instances) = scene(&[(50.0, RED, 0.9), (150.0, BLUE, 0.9)]);
    for allowed in 0..6 {
        let (mut tracker, checks) = (Tracker::default(), Cell::new(0));
        follow(&mut tracker, 0.0, &picture, &instances);
        let check = || match checks.replace(checks.get() + 1) < allowed {
            true => Ok(()),
            false => Err(Code::DeadlineExceeded.because("too late")),
        };
        let looks = Looks::of(&FramePixels::Rgb(picture.clone()), &instances, &|_| check());
        assert!(looks.and_then(|looks| tracker.follow(0.1, looks, &instances, |_| true, &check)).is_err());
        assert_eq!(checks.get(), allowed + 1);
    }
}

#[test]
fn no_other_pairs_cost_less_than_those_that_are_assigned() {
    /// The most that any choice of pairs saves, found by trying all.
    fn best(costs: &[[f32; 4]], taken: u8) -> f32 {
        let Some((row, rest)) = costs.split_first() else { return 0.0 };
        let free = (0..4).filter(|column| taken & 1 << column == 0);
        free.map(|column| UNPAIRED - row[column] + best(rest, taken | 1 << column)).fold(best(rest, taken), f32::max)
    }
    let mut rng = fastrand::Rng::with_seed(57);
    for _ in 0..200 {
        let costs: Vec<[f32; 4]> = (0..rng.u8(..6)).map(|_| [(); 4].map(|()| rng.f32() * 5.0)).collect();
        let cost = |track: usize, detection: usize| Some(costs[track][detection]);
        let (mut tracks, mut detections) = ((0..costs.len()).collect(), (0..4).collect());
        let pairs = assign(&mut tracks, &mut detections, Costs { of_place: cost, in_full: cost }, &|| Ok(())).unwrap();
        let saved: f32 = pairs.iter().map(|&(track, detection)| UNPAIRED - costs[track][detection]).sum();
        assert!((saved - best(&costs, 0)).abs() < 1e-4, "{costs:?}");
        assert_eq!((tracks.len() + pairs.len(), detections.len() + pairs.len()), (costs.len(), 4));
    }
}

#[test]
fn a_change_of_light_ends_no_track_and_one_that_was_hidden_meanwhile_is_known_again() {
    for light in [0.2, 0.5, 0.7, 0.9, 1.2] {
        let mut tracker = Tracker::default();
        for frame in 0..30 {
            let walkers = [(50.0, RED, 0.9), (300.0, BLUE, 0.9)];
            let walkers = &walkers[..if (8..13).contains(&frame) { 1 } else { 2 }];
            let (mut picture, instances) = scene(walkers);
            picture.0.pixels_mut().filter(|pixel| pixel.0 == [0; 3]).for_each(|pixel| pixel.0 = [180; 3]);
            if (10..20).contains(&frame) {
                picture.0.iter_mut().for_each(|level| *level = (f32::from(*level) * light) as u8);
            }
            let tracks = follow(&mut tracker, f64::from(frame) / 10.0, &picture, &instances);
            assert!(tracks.iter().zip(1..).all(|(track, id)| track.id == Some(id)), "frame {frame} at {light}");
        }
    }
}

#[test]
fn an_object_that_moves_by_up_to_twice_its_size_in_a_frame_has_one_id_from_its_third() {
    for (rate, step) in [2.0, 10.0, 30.0].into_iter().flat_map(|rate| (1..=20).map(move |step| (rate, 5 * step))) {
        let mut tracker = Tracker::default();
        ids(&mut tracker, 0.0, &[]);
        let seen = (10..390).step_by(step).zip(1..);
        let found: Vec<_> =
            seen.flat_map(|(x, frame)| ids(&mut tracker, f64::from(frame) / rate, &[(x as f32, RED, 0.9)])).collect();
        assert!(found[2..].iter().all(|&id| id == Some(1)), "{step} pixels at {rate} a second: {found:?}");
        assert!(!tracker.is_outrun());
    }
}

#[test]
fn objects_that_cannot_be_followed_get_no_id_and_are_noticed() {
    let mut tracker = Tracker::default();
    ids(&mut tracker, 0.0, &[]);
    for (frame, x) in (1..9).zip([20.0, 200.0, 380.0].into_iter().cycle()) {
        assert_eq!(ids(&mut tracker, f64::from(frame) / 10.0, &[(x, RED, 0.9)]), [None]);
    }
    assert!(tracker.is_outrun());
}

#[test]
fn a_doubtful_track_waits_for_its_id_and_longer_while_it_overlaps_another() {
    for (mut tracker, x, first_frame_with_id) in
        [(Tracker::default(), 300.0, 6), (Tracker::default(), 58.0, 21), (Tracker::trusting(), 58.0, 2)]
    {
        ids(&mut tracker, 0.0, &[(50.0, RED, 0.9)]);
        let has_id =
            |&frame: &u8| ids(&mut tracker, f64::from(frame) / 10.0, &[(50.0, RED, 0.9), (x, BLUE, 0.3)])[1].is_some();
        assert_eq!((1..30).find(has_id), Some(first_frame_with_id), "at {x}");
    }
}

/// For each of 60 frames at 10 a second, the ids and the centres' x that hindsight gives.
fn with_hindsight(walkers_in: impl Fn(u64) -> Vec<Walker>) -> Vec<Vec<(u64, f32)>> {
    let (mut tracker, mut buffer, mut frames) = (Tracker::default(), TrackBuffer::default(), Vec::new());
    for frame in 0..60 {
        let (time, (picture, instances)) = (frame as f64 / 10.0, scene(&walkers_in(frame)));
        buffer.add(frame, time, Similarity::STILL, &instances, &follow(&mut tracker, time, &picture, &instances));
        while let Some(buffered) = buffer.next(frame == 59) {
            frames.push(hindsight(&buffered).iter().map(|found| (found.id, found.rect.centre()[0])).collect());
        }
    }
    frames
}

#[test]
fn hindsight_smooths_jitter_and_fills_a_short_gap_but_not_a_long_one() {
    let is_seen = |frame| frame > 2 && !(10..14).contains(&frame) && !(30..45).contains(&frame);
    let place = |frame: u64| 50.0 + 3.0 * frame as f32;
    let jitter = |frame: u64| if frame.is_multiple_of(2) { 2.0 } else { -2.0 };
    let frames =
        with_hindsight(|frame| is_seen(frame).then(|| (place(frame) + jitter(frame), RED, 0.9)).into_iter().collect());
    for (frame, boxes) in (0..).zip(frames) {
        assert_eq!(boxes.len(), usize::from(is_seen(frame) || (10..14).contains(&frame)), "frame {frame}");
        assert!(boxes.iter().all(|&(id, x)| id == 1 && (x - place(frame)).abs() < 1.0), "frame {frame}: {boxes:?}");
    }
}

#[test]
fn hindsight_drops_a_short_doubtful_track_unless_it_travels_or_lasts() {
    for (frames, step, confidence, is_kept) in
        [(10, 0.0, 0.3, false), (10, 0.0, 0.9, true), (10, 8.0, 0.3, true), (40, 0.0, 0.3, true)]
    {
        let walker =
            |frame: u64| (5..5 + frames).contains(&frame).then_some((50.0 + step * frame as f32, RED, confidence));
        let rows = with_hindsight(|frame| walker(frame).into_iter().collect()).concat();
        assert_eq!(!rows.is_empty(), is_kept, "{frames} frames, {step} pixels, {confidence}");
    }
}

#[test]
fn a_newcomer_at_the_edge_does_not_inherit_the_track_of_one_that_has_left() {
    let mut tracker = Tracker::default();
    for frame in 0..20 {
        ids(&mut tracker, f64::from(frame) / 10.0, &[(352.0 + 2.0 * frame as f32, RED, 0.9)][..]);
    }
    (20..30).for_each(|frame| _ = ids(&mut tracker, f64::from(frame) / 10.0, &[]));
    ids(&mut tracker, 3.0, &[(390.0, RED, 0.9)]);
    assert_eq!(ids(&mut tracker, 3.1, &[(388.0, RED, 0.9)]), [Some(2)]);
}
