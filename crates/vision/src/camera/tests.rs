use image::RgbImage;

use super::similarity::distance;
use super::*;
use crate::{FramePixels, Picture};

const SIDES: [u32; 2] = [480, 320];

/// An endless patchwork of grey squares, another for each seed.
fn ground(seed: u64, [x, y]: Point) -> f32 {
    let level = |column: f32, row: f32| {
        let cell = ((column as i64 + 5000) * 100_003 + row as i64 + 5000) as u64;
        f32::from(fastrand::Rng::with_seed(cell ^ (seed << 40)).u8(..))
    };
    let side = 14.0;
    let (column, row) = ((x / side).floor(), (y / side).floor());
    // Edges are soft, as a lens leaves them.
    let blend = |position: f32, cell: f32| ((position - cell * side) / 2.0).min(1.0);
    let (across, down) = (blend(x, column), blend(y, row));
    let line = |row: f32| level(column - 1.0, row) * (1.0 - across) + level(column, row) * across;
    line(row - 1.0) * (1.0 - down) + line(row) * down
}

fn frame(mut level: impl FnMut(Point) -> f32) -> Thumbnail {
    let picture =
        RgbImage::from_fn(SIDES[0], SIDES[1], |x, y| [level([x as f32 + 0.5, y as f32 + 0.5]) as u8; 3].into());
    Thumbnail::of(&FramePixels::Rgb(Picture(picture)))
}

fn filmed(pose: Similarity) -> Thumbnail {
    let to_scene = pose.inverse();
    frame(|point| ground(1, to_scene.point(point)))
}

fn assert_near(found: Similarity, expected: Similarity, pixels: f32) {
    for corner in [[0.0, 0.0], SIDES.map(|side| side as f32)] {
        let scene = expected.inverse().point(corner);
        assert!(distance(found.point(scene), corner) < pixels, "{found:?} is not {expected:?}");
    }
}

#[test]
fn poses_compose_invert_and_are_found_from_their_points() {
    let mut rng = fastrand::Rng::with_seed(26);
    for _ in 0..200 {
        let mut point = || [rng.f32() * 400.0, rng.f32() * 300.0];
        let ends = [[[0.0, 0.0], point()], [[400.0, 300.0], point().map(|position| position + 500.0)]];
        let pose = Similarity::between(&ends).unwrap();
        assert!(ends.iter().all(|&[from, to]| distance(pose.point(from), to) < 0.01));
        assert_near(pose.then(pose.inverse()), Similarity::STILL, 0.01);
        assert_near(
            Similarity::between(&[point(), point(), point()].map(|from| [from, pose.point(from)])).unwrap(),
            pose,
            0.1,
        );
    }
}

#[test]
fn a_camera_that_shakes_and_zooms_is_followed_without_drift() {
    let (mut odometer, mut rng) = (Odometer::default(), fastrand::Rng::with_seed(26));
    assert_eq!(odometer.follow(0.0, filmed(Similarity::STILL), &[], false), Similarity::STILL);
    for index in 1..25 {
        let shift = [rng.f32() * 70.0 - 35.0, rng.f32() * 50.0 - 25.0];
        let pose = Similarity::zoom(1.0 - 0.004 * index as f32).shifted(shift);
        assert_near(odometer.follow(f64::from(index) / 10.0, filmed(pose), &[], false), pose, 1.5);
    }
}

#[test]
fn a_pan_is_followed_far_beyond_the_first_view() {
    let mut odometer = Odometer::default();
    for index in 0..40 {
        let pose = Similarity::STILL.shifted([-21.3 * index as f32, 2.0 * index as f32]);
        assert_near(odometer.follow(f64::from(index) / 10.0, filmed(pose), &[], false), pose, 3.0);
    }
    assert_eq!(odometer.follow(4.0, frame(|point| ground(2, point)), &[], true), Similarity::STILL);
}

#[test]
fn a_fast_view_is_placed_in_every_frame() {
    for [x, y] in [[63.0, 0.0], [0.0, -50.0]] {
        let mut odometer = Odometer::default();
        for index in 0..8 {
            let pose = Similarity::STILL.shifted([x * index as f32, y * index as f32]);
            assert_near(odometer.follow(f64::from(index) / 10.0, filmed(pose), &[], false), pose, 3.0);
        }
    }
}

#[test]
fn a_fixed_camera_stays_still_through_noise_and_a_lorry_that_fills_the_view() {
    let (mut odometer, mut rng) = (Odometer::default(), fastrand::Rng::with_seed(26));
    for index in 0..40 {
        let front = 35.0 * (index as f32 - 2.0);
        let level = |[x, y]: Point| {
            let is_lorry = (front - 750.0..front).contains(&x);
            (if is_lorry { ground(2, [x - front, y]) } else { ground(1, [x, y]) }) + 8.0 * rng.f32()
        };
        assert_eq!(
            odometer.follow(f64::from(index) / 10.0, frame(level), &[], false),
            Similarity::STILL,
            "frame {index}"
        );
    }
}

#[test]
fn a_lorry_that_stood_for_long_leaves_the_pose_as_it_found_it() {
    let mut odometer = Odometer::default();
    let with_lorry = |left: f32| frame(|[x, y]| if x > left { ground(2, [x - left, y]) } else { ground(1, [x, y]) });
    let lefts = [500.0, 0.0, 0.0].into_iter().chain((0..20).map(|step| 30.0 * step as f32));
    let poses: Vec<Similarity> = (0..)
        .zip(lefts)
        .map(|(index, left)| {
            odometer.follow(f64::from(index.min(3)) * 20.0 + f64::from(index) / 10.0, with_lorry(left), &[], false)
        })
        .collect();
    assert_eq!(poses.last(), Some(&Similarity::STILL));
}

#[test]
fn a_belt_whose_pattern_repeats_never_throws_the_pose_back() {
    let mut odometer = Odometer::default();
    for index in 0..30 {
        let pose = Similarity::STILL.shifted([9.0 * index as f32, 0.0]);
        let belt = frame(|point| {
            let [x, y] = pose.inverse().point(point);
            ground(1, [x.rem_euclid(98.0), y])
        });
        assert_near(odometer.follow(f64::from(index) / 10.0, belt, &[], false), pose, 3.0);
    }
}

#[test]
fn a_frame_of_any_size_is_taken() {
    for (width, height) in [(1, 1), (2000, 3), (3, 2000), (47, 45), (961, 50)] {
        let (mut odometer, mut rng) = (Odometer::default(), fastrand::Rng::with_seed(26));
        let noise = FramePixels::Rgb(Picture(RgbImage::from_fn(width, height, |_, _| [rng.u8(..); 3].into())));
        assert!(
            (0..3)
                .all(|index| odometer.follow(f64::from(index), Thumbnail::of(&noise), &[], false) == Similarity::STILL)
        );
    }
}
