use super::*;
use crate::Size;

const FRAME: Size = Size { width: 960, height: 720 };

/// At ten frames a second. Also gives whether the view has drifted far.
fn steadied(camera_motion: CameraMotion, poses: &[Similarity]) -> (Vec<Similarity>, bool) {
    let mut steadier = Steadier::new(camera_motion);
    let follow = |(index, &pose)| steadier.follow(f64::from(index) / 10.0, pose, FRAME).drawn;
    let drawn = (0..).zip(poses).map(follow).collect();
    (drawn, steadier.has_drifted_far())
}

fn along_x(shifts: impl IntoIterator<Item = f32>) -> Vec<Similarity> {
    shifts.into_iter().map(|x| Similarity::STILL.shifted([x, 0.0])).collect()
}

fn is_still(poses: &[Similarity]) -> bool {
    poses.iter().all(|&pose| pose == Similarity::STILL)
}

#[test]
fn a_belt_never_moves_a_line_whatever_its_speed_and_its_stops() {
    for speed in [0.5, 3.0, 8.0, 30.0] {
        let steady = along_x((0..900).map(|index| speed * index as f32));
        let with_stops = along_x((0..900).map(|index| speed * (index / 30 * 10 + (index % 30).min(10)) as f32));
        for poses in [steady, with_stops] {
            let (drawn, has_drifted_far) = steadied(CameraMotion::Shake, &poses);
            assert!(is_still(&drawn) && has_drifted_far, "{speed}");
        }
    }
}

#[test]
fn a_pan_is_followed_only_if_it_is_asked_for() {
    let poses = along_x((0..200).map(|index| 8.0 * index as f32));
    assert_eq!(steadied(CameraMotion::Pan, &poses), (poses.clone(), false));
    assert_eq!(steadied(CameraMotion::None, &poses), (vec![Similarity::STILL; 200], false));
}

#[test]
fn a_wide_swing_with_jitter_and_zoom_is_followed() {
    let mut rng = fastrand::Rng::with_seed(37);
    for _ in 0..300 {
        let swings = [96.0, 72.0].map(|reach: f32| (reach, 4.0 + 4.0 * rng.f32(), 6.0 * rng.f32()));
        let (jitter, zoom) = (rng.choice([0.0, 31.0]).unwrap(), rng.choice([0.0, 0.15]).unwrap());
        let view = |index: u16| {
            let shift = swings.map(|(reach, slowness, phase)| {
                let swing = 0.7 * reach * (f32::from(index) / slowness + phase).sin();
                reach + (swing + jitter * (rng.f32() - 0.5)).clamp(-reach, reach)
            });
            Similarity::zoom(1.0 - zoom * (f32::from(index) / 9.0).sin().powi(2)).shifted(shift)
        };
        let views: Vec<Similarity> = (0..300).map(view).collect();
        let poses: Vec<Similarity> = views.iter().map(|&view| views[0].change_to(view)).collect();
        let (drawn, has_drifted_far) = steadied(CameraMotion::Shake, &poses);
        assert!(drawn[40..] == poses[40..] && !has_drifted_far, "{swings:?}, {jitter}, {zoom}");
    }
}

#[test]
fn a_knock_is_followed_and_many_knocks_do_not_carry_a_line_away() {
    let poses = along_x((0..900).map(|index| (20 * ((index + 29) / 30)) as f32));
    let (drawn, _) = steadied(CameraMotion::Shake, &poses);
    assert_eq!(drawn[29], poses[29]);
    assert!(drawn.iter().all(|pose| pose.point([0.0; 2])[0] <= 120.0));
}

#[test]
fn after_a_lorry_has_carried_the_view_off_shake_is_followed_about_the_lines_own_place() {
    let lorry = (0..60).map(|index| 24.0 * index.min(24) as f32);
    let shake = || [10.0, -10.0].into_iter().cycle().take(30);
    let (drawn, _) = steadied(CameraMotion::Shake, &along_x(lorry.chain(shake().map(|x| 576.0 + x))));
    assert!(is_still(&drawn[..60]));
    assert_eq!(drawn[62..], along_x(shake())[2..]);
}

#[test]
fn a_camera_that_vibrates_over_a_belt_does_not_lose_its_line() {
    let mut rng = fastrand::Rng::with_seed(37);
    for speed in [1.0, 8.0] {
        let poses = along_x((0..900).map(|index| speed * index as f32 + 8.0 * rng.f32()));
        let (drawn, _) = steadied(CameraMotion::Shake, &poses);
        assert!(is_still(&drawn[(420.0 / speed) as usize..]), "{speed}");
    }
}
