use super::*;
use crate::geo::{GeoTags, Sidecars};
use crate::{Size, Window};

const UPRIGHT: [Vector; 2] = [[1.0, 0.0], [0.0, -1.0]];

fn block(x: u32, y: u32, width: u32, height: u32) -> Mask {
    Mask::of_windows([Window { x, y, size: Size::new(width, height) }].into_iter())
}

/// The pixels whose centres lie in a rectangle on the plane, around the pixel corner 100,100.
fn drawn([length, width, angle]: [f64; 3], [right, down]: [Vector; 2]) -> Mask {
    let (sine, cosine) = angle.to_radians().sin_cos();
    Mask::from_fn(Size::new(200, 200), |column, row| {
        let [x, y] = [0, 1].map(|axis| (f64::from(column) - 99.5) * right[axis] + (f64::from(row) - 99.5) * down[axis]);
        (x * cosine + y * sine).abs() < length / 2.0 && (y * cosine - x * sine).abs() < width / 2.0
    })
}

#[test]
fn an_upright_rectangle_is_exact_at_any_size_and_place() {
    let mut rng = fastrand::Rng::with_seed(40);
    let random = (0..100).map(|_| [rng.u32(1..90), rng.u32(1..90)]);
    for [width, height] in random.chain([[1, 1], [900_000, 1], [1, 70_000]]) {
        let Measurement { area, length, width: shorter, angle, centroid, unit } =
            Measurement::of(&block(99_000, 7, width, height), None, None).unwrap();
        let [width, height] = [width, height].map(f64::from);
        assert_eq!([area, length, shorter], [width * height, width.max(height), width.min(height)]);
        assert_eq!(angle, if width < height { 90.0 } else { 0.0 });
        assert_eq!((centroid, unit), ([99_000.0 + width / 2.0, 7.0 + height / 2.0], "px"));
    }
}

#[test]
fn a_drawn_rectangle_gives_its_sides_and_angle_whatever_the_shape_of_a_pixel() {
    let mut rng = fastrand::Rng::with_seed(41);
    for round in 0..200 {
        let ((sine, cosine), tall) = ((7.0 * rng.f64()).sin_cos(), 1.0 + rng.f64());
        let steps = if round % 2 == 0 { UPRIGHT } else { [[cosine, sine], [tall * sine, -tall * cosine]] };
        let [length, width, angle] = [100.0 + 70.0 * rng.f64(), 20.0 + 50.0 * rng.f64(), 180.0 * rng.f64() - 90.0];
        let mask = drawn([length, width, angle], steps);
        let found = Measurement::on_plane(&mask, centroid(&mask).unwrap(), steps, "m").unwrap();

        let diagonal = steps[1][0].hypot(steps[1][1]).hypot(1.0);
        let case = format!("{length} by {width} at {angle}: {found:?}");
        let errors = [found.length - length, found.width - width];
        assert!(errors.iter().all(|error| (-diagonal..1.5 * diagonal).contains(error)), "{case}");
        assert!((found.angle - angle).to_radians().sin().abs() < 0.03 && found.angle.abs() <= 90.0, "{case}");
        assert!((found.area / (length * width) - 1.0).abs() < 0.06 && found.centroid == [100.0; 2], "{case}");
    }
}

#[test]
fn no_direction_gives_a_smaller_rectangle() {
    let mut rng = fastrand::Rng::with_seed(42);
    for _ in 0..300 {
        let blocks: Vec<Mask> =
            (0..rng.usize(1..5)).map(|_| block(rng.u32(..50), rng.u32(..50), rng.u32(1..4), rng.u32(1..4))).collect();
        let mask = Mask::union(&blocks);
        let found = Measurement::of(&mask, None, None).unwrap();
        let corners: Vec<Vector> = outer_corners(&mask).map(|corner| corner.map(f64::from)).collect();
        for half_degrees in 0..180 {
            let direction = (f64::from(half_degrees) / 2.0).to_radians().sin_cos().into();
            let other = Rectangle::around(&corners, direction).unwrap().area();
            assert!((found.area..other * 1.005).contains(&(found.length * found.width)), "{mask:?}");
        }
    }
}

#[test]
fn an_empty_mask_has_no_size() {
    assert_eq!(Measurement::of(&Mask::default(), None, None), None);
}

#[test]
fn a_map_gives_metres_on_the_ground_unless_a_pixel_size_is_given() {
    let measured = |world_file: &str, system: &str, pixel_size| {
        let sidecars =
            Sidecars { world_file: Some(world_file.into()), projection: Some(system.into()), ..Sidecars::default() };
        let place = Georeference::read(&GeoTags::default(), &sidecars).unwrap();
        let found = Measurement::of(&block(0, 0, 30, 20), pixel_size, place.as_ref()).unwrap();
        ([found.length, found.width, found.angle].map(|value| (value * 100.0).round() / 100.0), found.unit)
    };
    // At 60 degrees north, a degree of longitude is 55,800 m, and one of latitude is 111,412 m.
    let in_degrees = "0.00001\n0\n0\n-0.00001\n10\n60\n";
    assert_eq!(measured(in_degrees, "EPSG:4326", None), ([22.28, 16.74, 90.0], "m"));
    // UTM shrinks its central meridian by 0.9996. These rows lead 4 m east for every 3 m north.
    let rotated = "0.8\n0.6\n0.6\n-0.8\n500000\n5000000\n";
    assert_eq!(measured(rotated, "EPSG:32633", None), ([30.01, 20.01, 36.87], "m"));
    assert_eq!(measured(rotated, "", None), ([30.0, 20.0, 0.0], "px"));
    assert_eq!(measured(rotated, "EPSG:32633", Some(PixelSize { side: 0.5, unit: "mm" })), ([15.0, 10.0, 0.0], "mm"));
}
