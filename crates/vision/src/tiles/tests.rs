//! Scenes whose every window is answered with exact masks.

use super::*;
use crate::error::{Code, Result};
use crate::mask::Mask;
use crate::{Detections, Filter, Instance, Rect, Size, Window};

const PICTURE: Size = Size::new(172, 64);

fn instance(mask: Mask, confidence: f32) -> Option<Instance> {
    Some(Instance { class_id: 0, confidence, rect: mask.bounds()?, mask: Some(mask) })
}

/// What a faultless model finds in a window: each separate part of each object.
fn exact(objects: &[Mask], window: Window) -> Vec<Instance> {
    objects
        .iter()
        .flat_map(|object| object.within(window).components())
        .filter_map(|part| instance(part, 0.9))
        .collect()
}

/// `model` is given each window's index too.
fn merged(tiling: Tiling, model: impl FnMut(usize, Window) -> Vec<Instance>) -> Vec<Instance> {
    merged_with(tiling, &Filter::above(0.25), model).unwrap().instances
}

fn merged_with(
    tiling: Tiling,
    filter: &Filter,
    mut model: impl FnMut(usize, Window) -> Vec<Instance>,
) -> Result<Detections> {
    let answer = |(index, window)| Detections { instances: model(index, window), ..Detections::default() };
    let found = tiling.windows().into_iter().enumerate().map(answer).collect();
    merge(tiling, found, filter, &|| Ok(()))
}

/// This tiling's tiles start at 0, 36, 72 and 108.
fn strip() -> Tiling {
    Tiling::new(PICTURE, Size::new(64, 64), Tile::Auto { warn: true }, 0.2)
}

fn block(columns: std::ops::Range<u32>, rows: std::ops::Range<u32>) -> Mask {
    Mask::from_fn(PICTURE, |x, y| columns.contains(&x) && rows.contains(&y))
}

#[track_caller]
fn assert_finds(found: &[Instance], objects: &[Mask]) {
    let masks: Vec<&Mask> = found.iter().flat_map(|found| &found.mask).collect();
    let boxes: Vec<Rect> = found.iter().map(|found| found.rect).collect();
    assert!(masks.len() == objects.len(), "{boxes:?}");
    assert!(objects.iter().all(|object| masks.contains(&object)), "{boxes:?}");
}

#[test]
fn random_shapes_come_back_exactly_wherever_the_seams_fall() {
    let mut rng = fastrand::Rng::with_seed(42);
    for round in 0..300 {
        let size = Size::new(rng.u32(100..200), rng.u32(40..160));
        // Each is a few thick strokes, which makes bars, hooks and loops. A later one may touch an earlier one.
        let mut objects: Vec<Mask> = Vec::new();
        for _ in 0..6 {
            let mut end = (rng.u32(..size.width), rng.u32(..size.height));
            let strokes = (0..rng.usize(1..5)).map(|index| {
                let start = end;
                end = if index % 2 == 0 { (rng.u32(..size.width), end.1) } else { (end.0, rng.u32(..size.height)) };
                let (x, y) = (start.0.min(end.0), start.1.min(end.1));
                let stroke = Window { x, y, size: Size::new(start.0.abs_diff(end.0) + 3, start.1.abs_diff(end.1) + 3) };
                Mask::filling(stroke.rect()).within(Window::whole(size))
            });
            let object = Mask::union(&strokes.collect::<Vec<_>>());
            if objects.iter().all(|earlier| earlier.intersection(&object).area() == 0) {
                objects.push(object);
            }
        }
        let tiling = Tiling::new(size, size, Tile::Side(rng.u32(32..80)), 0.15 + 0.4 * rng.f32());
        let sees_whole = round % 2 == 0;
        let found =
            merged(tiling, |index, window| if index > 0 || sees_whole { exact(&objects, window) } else { Vec::new() });
        println!("round {round}: {tiling:?}");
        assert_finds(&found, &objects);
    }
}

#[test]
fn a_whole_picture_that_blurs_two_lines_into_one_neither_joins_them_nor_adds_a_third() {
    let band = |offsets: std::ops::Range<u32>| Mask::from_fn(PICTURE, |x, y| offsets.contains(&y.wrapping_sub(x / 4)));
    let lines = [band(0..3), band(6..9)];
    let found =
        merged(strip(), |index, window| if index == 0 { exact(&[band(0..9)], window) } else { exact(&lines, window) });
    assert_finds(&found, &lines);
}

#[test]
fn a_large_object_that_some_tiles_miss_keeps_the_whole_pictures_mask() {
    let wall = [block(5..167, 10..50)];
    for blind in [&[1, 2, 3, 4][..], &[2, 3], &[3, 4]] {
        let found =
            merged(strip(), |index, window| if blind.contains(&index) { Vec::new() } else { exact(&wall, window) });
        assert_finds(&found, &wall);
    }
}

#[test]
fn a_faint_piece_completes_an_object_but_makes_none() {
    let bar = [block(10..90, 5..15)];
    let found = merged(strip(), |index, window| match index {
        1 => exact(&bar, window),
        2 => {
            [bar[0].within(window), block(68..70, 40..50)].into_iter().filter_map(|mask| instance(mask, 0.15)).collect()
        }
        _ => Vec::new(),
    });
    assert_finds(&found, &bar);
    assert_eq!(found[0].confidence, 0.9);
}

#[test]
fn a_cut_piece_is_dropped_if_another_tile_saw_its_place_and_found_nothing() {
    let found =
        merged(strip(), |index, _| instance(block(58..64, 5..15), 0.9).filter(|_| index == 1).into_iter().collect());
    assert_finds(&found, &[]);
}

#[test]
fn a_detectors_boxes_join_and_other_classes_do_not() {
    let objects = [block(10..160, 5..15), block(55..70, 30..40)];
    let found = merged(strip(), |index, window| {
        let boxes = exact(&objects, window).into_iter().filter(|_| index > 0);
        boxes.flat_map(|found| [0, 1].map(|class_id| Instance { class_id, mask: None, ..found })).collect()
    });
    assert_eq!(found.len(), 4);
    for class_id in [0, 1] {
        for rect in objects.iter().filter_map(Mask::bounds) {
            assert!(found.contains(&Instance { class_id, confidence: 0.9, rect, mask: None }), "{found:?}");
        }
    }
}

#[test]
fn a_hand_that_no_tile_recognises_stays_with_its_person() {
    let body = block(45..167, 5..60);
    let person = [Mask::union([&body, &block(5..45, 30..35)])];
    let found = merged(strip(), |index, window| match index {
        0 => exact(&person, window),
        _ => exact(std::slice::from_ref(&body), window),
    });
    assert_finds(&found, &person);
    assert_eq!(Some(found[0].rect), person[0].bounds());
}

#[test]
fn tiles_never_uncover_what_the_whole_picture_would_hide() {
    let mut rng = fastrand::Rng::with_seed(82);
    let size = Size::new(120, 90);
    let mut compared = 0;
    for round in 0..400 {
        let thresholds = vec![0.25, 0.1 + 0.5 * rng.f32()];
        let filter = Filter { thresholds, hides: true, agnostic: rng.bool(), ..Filter::above(0.25) };
        let tiling = Tiling::new(size, size, Tile::Side(rng.u32(32..80)), 0.5 * rng.f32());
        let objects: Vec<_> = (0..5).map(|_| [120.0, 90.0, 100.0, 80.0].map(|most| most * rng.f32())).collect();
        // Each window misses some objects, and has its own idea of the others' extent, class and mask.
        let mut guess = |&[cx, cy, width, height]: &[f32; 4], window: Window| {
            let mut near = |value: f32| value + 16.0 * (rng.f32() - 0.5);
            let extent = Rect::around(near(cx), near(cy), near(width).abs(), near(height).abs()).inside(size);
            let filled = Mask::filling(extent).within(window);
            let density = [0.0, 0.6, 1.0, 1.0][rng.usize(..4)];
            let mask = Mask::covering(filled.spans().iter().copied().filter(|_| rng.f32() < density));
            let (class_id, confidence) = (usize::from(rng.u8(..5) == 0), rng.f32());
            let found =
                Instance { class_id, confidence, rect: filled.bounds()?, mask: (round % 4 > 0).then_some(mask) };
            filter.for_pieces().admits(class_id, confidence).then_some(found)
        };
        let mut answers = Vec::new();
        for window in tiling.windows() {
            answers.push(objects.iter().filter_map(|object| guess(object, window)).collect::<Vec<_>>());
        }

        let tiled = merged_with(tiling, &filter, |index, _| answers[index].clone()).unwrap().instances;
        let untiled = answers[0].iter().filter(|found| filter.admits(found.class_id, found.confidence));
        for (found, margin) in untiled.flat_map(|found| [(found, 0.0), (found, 0.08)]) {
            let hidden = found.region_with_margin(margin, size);
            let covers = |other: &Instance| other.region_with_margin(margin, size).intersection(&hidden) == *hidden;
            assert!(tiled.iter().any(covers), "round {round}: {:?}", found.rect);
            compared += 1;
        }
    }
    assert!(compared > 1000);
}

#[test]
fn the_best_come_first_and_a_windows_cap_is_not_the_pictures() {
    let filter = |max_merged| Filter { max_detections: 2, max_merged, ..Filter::above(0.25) };
    for (is_capped, max_merged, count, truncated) in [(false, 9, 3, false), (true, 9, 3, true), (false, 1, 1, true)] {
        let mut found: Vec<Detections> = strip().windows().iter().map(|_| Detections::default()).collect();
        found[1]
            .instances
            .extend([(0, 0.7), (20, 0.5)].map(|(y, conf)| instance(block(0..9, y..y + 9), conf).unwrap()));
        found[1].truncated = is_capped;
        found[4].instances.extend(instance(block(160..170, 0..9), 0.8));
        let merged = merge(strip(), found, &filter(max_merged), &|| Ok(())).unwrap();
        assert_eq!((merged.instances[0].confidence, merged.instances.len(), merged.truncated), (0.8, count, truncated));
    }
}

#[test]
fn the_work_follows_the_number_of_objects_and_a_pile_of_boxes_is_refused() {
    // A box in every eighth pixel of each axis, wholly inside each window that shows it.
    let grid = |window: Window| {
        let starts = |from: u32, side: u32| (from.next_multiple_of(8) + 2..from + side - 4).step_by(8);
        let corners = starts(window.x, window.size.width)
            .flat_map(|x| starts(window.y, window.size.height).map(move |y| (x as f32, y as f32)));
        let rects = corners.map(|(x, y)| Rect { x1: x, y1: y, x2: x + 3.0, y2: y + 3.0 });
        rects.map(|rect| Instance { class_id: 0, confidence: 0.9, rect, mask: None }).collect::<Vec<_>>()
    };
    let steps_for_each_object = |side: u32| {
        let tiling = Tiling::new(Size::new(side, side), Size::new(64, 64), Tile::Auto { warn: true }, 0.25);
        let answer = |window| Detections { instances: grid(window), ..Detections::default() };
        let steps = std::cell::Cell::new(0);
        let count_step = || {
            steps.set(steps.get() + 1);
            Ok(())
        };
        let found = tiling.windows().into_iter().map(answer).collect();
        let objects = merge(tiling, found, &Filter::above(0.25), &count_step).unwrap().instances.len();
        assert_eq!(objects, (side as usize / 8).pow(2));
        steps.get() as f32 / objects as f32
    };
    assert!(steps_for_each_object(1024) < 1.2 * steps_for_each_object(256));

    let pile = vec![instance(block(40..60, 0..9), 0.9).unwrap(); 2 * links::MAX_PAIRS.isqrt()];
    let refusal =
        merged_with(strip(), &Filter::above(0.25), |index, _| if index == 1 { pile.clone() } else { Vec::new() });
    assert_eq!(refusal.unwrap_err().code, Code::TooManyTiles);
}

/// The objects of a raster whose bands are answered one by one, and the most bytes that were held.
fn joined_by_rows(pyramid: Pyramid, model: impl Fn(Band, Window) -> Vec<Instance>) -> (Vec<Instance>, u64) {
    let mut joiner = Joiner::new(pyramid, Filter::above(0.25));
    let (bands, mut found, mut most_bytes) = (pyramid.bands(), Vec::new(), 0);
    for (index, &band) in bands.iter().enumerate() {
        pyramid.windows(band).for_each(|window| joiner.add(window, band.is_coarse, model(band, window)));
        most_bytes = most_bytes.max(joiner.byte_size());
        found
            .extend(joiner.take_final(bands.get(index + 1).map_or(u32::MAX, |next| next.first.y), &|| Ok(())).unwrap());
    }
    assert_eq!(joiner.byte_size(), 0);
    (found, most_bytes)
}

#[test]
fn a_rasters_objects_come_back_exactly_when_it_is_joined_row_by_row() {
    let mut rng = fastrand::Rng::with_seed(27);
    for round in 0..60 {
        let size = Size::new(rng.u32(60..700), rng.u32(60..700));
        let mut objects: Vec<Mask> = Vec::new();
        for _ in 0..30 {
            let longest = if rng.u8(..4) == 0 { 500 } else { 30 };
            let place = Window {
                x: rng.u32(..size.width - 3),
                y: rng.u32(..size.height - 3),
                size: Size::new(rng.u32(3..longest), rng.u32(3..longest)),
            };
            let object = Mask::filling(place.rect()).within(Window::whole(size));
            if objects.iter().all(|earlier| earlier.intersection(&object).area() == 0) {
                objects.push(object);
            }
        }
        let pyramid = Pyramid::new(Tiling::new(size, size, Tile::Side(rng.u32(32..50)), 0.25), 0.25);
        // In turn: both levels see all, the reduced one sees nothing, and the tiles do not recognise what is far
        // larger.
        let (found, _) = joined_by_rows(pyramid, |band, window| {
            let is_seen = |object: &&Mask| match round % 3 {
                0 => true,
                1 => !band.is_coarse,
                _ => band.is_coarse || object.area() < 2000,
            };
            exact(&objects.iter().filter(is_seen).cloned().collect::<Vec<_>>(), window)
        });
        println!("round {round}");
        assert_finds(&found, &objects);
    }
}

#[test]
fn what_a_raster_holds_does_not_grow_with_its_height_even_if_all_boxes_overlap() {
    let most_bytes = |height: u32| {
        let size = Size::new(200, height);
        // Thin diagonals, whose boxes chain from top to bottom.
        let diagonal =
            |top: u32| Mask::covering((0..20).map(|step| crate::Span { y: top + step, x1: 90 + step, x2: 93 + step }));
        let objects: Vec<Mask> = (0..height - 20).step_by(10).map(diagonal).collect();
        let pyramid = Pyramid::new(Tiling::new(size, size, Tile::Side(64), 0.25), 0.25);
        let (found, most_bytes) = joined_by_rows(pyramid, |_, window| exact(&objects, window));
        assert_finds(&found, &objects);
        most_bytes
    };
    assert!(most_bytes(6000) < 3 * most_bytes(1500) / 2);
}

#[test]
fn the_tiles_that_hold_a_box_are_those_that_a_search_of_all_finds() {
    let mut rng = fastrand::Rng::with_seed(27);
    for _ in 0..2000 {
        let size = Size::new(rng.u32(20..900), rng.u32(20..300));
        let tiling = Tiling::new(size, size, Tile::Side(rng.u32(32..80)), 0.6 * rng.f32()).coarser(rng.u32(1..4), 0.3);
        let rect = Rect::around(size.width as f32 * rng.f32(), size.height as f32 * rng.f32(), 40.0 * rng.f32(), 9.0)
            .inside(size);
        let holds = |window: &Window| window.rect().union(rect) == window.rect();
        let mut expected: Vec<Window> = (0..tiling.rows()).flat_map(|row| tiling.row(row)).filter(holds).collect();
        expected.reverse();
        assert_eq!(tiling.holding(rect).collect::<Vec<_>>(), expected);
    }
}
