use image::{Rgb, RgbImage};

use super::*;
use crate::vision::{Instance, Mask, Picture, Rect, Size};

const SIZE: Size = Size::new(400, 100);
const RED: [u8; 3] = [200, 0, 0];
const BLUE: [u8; 3] = [0, 0, 200];

/// The x of its centre, its colour and its confidence.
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

fn ids(tracker: &mut Tracker, time: f64, walkers: &[Walker]) -> Vec<Option<u64>> {
    let (picture, instances) = scene(walkers);
    let tracks = tracker.follow(time, &picture, &instances, |instance| instance.confidence > 0.25);
    tracks.into_iter().map(|track| track?.id).collect()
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
            let tracks: Vec<_> = tracker.follow(time, &picture, &instances, |_| true).into_iter().flatten().collect();
            buffer.add(frame, time, &instances, &tracks);
            while let Some(buffered) = buffer.next(frame == 59) {
                let mut masks = cover(&buffered, SIZE).into_iter().filter_map(|instance| instance.mask);
                assert!(masks.any(|mask| mask.contains(place(buffered.time) as u32, 50)), "frame {}", buffered.index);
                covered += 1;
            }
        }
        assert_eq!(covered, 60);
    }
}
