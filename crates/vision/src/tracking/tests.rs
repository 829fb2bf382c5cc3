use std::cell::Cell;

use image::{Rgb, RgbImage};

use super::assignment::{Costs, MAX_CANDIDATES, match_greedily};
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

#[test]
fn in_a_heap_each_track_is_compared_in_full_with_a_few_and_still_finds_its_own() {
    let compared = Cell::new(0);
    let of_place = |track: usize, detection: usize| Some(track.abs_diff(detection) as f32);
    let in_full = |track, detection| of_place(track, detection).inspect(|_| compared.set(compared.get() + 1));
    let [mut tracks, mut detections] = [(); 2].map(|()| (0..500).collect());
    let pairs = match_greedily(&mut tracks, &mut detections, Costs { of_place, in_full }, &|| Ok(())).unwrap();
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
