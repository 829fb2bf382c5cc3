//! seggate's own stages, on a 1366x768 picture and a made-up reply with 12 objects: `cargo bench --bench stages`.

// The library exports none of this, so it is compiled in from its source.
#![allow(dead_code, unused_imports)]

#[path = "../src/error.rs"]
mod error;
#[path = "../src/tensor.rs"]
mod tensor;
#[path = "../src/vision/mod.rs"]
mod vision;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use half::f16;
use tensor::{DataType, Element, Tensor, TensorSpec};
use vision::{
    Canvas, Filter, Fonts, Header, Hints, Input, Layout, Mask, Picture, Placement, Render, Resize, Size, Style,
};

const SOURCE: Size = Size::new(1366, 768);
const INPUT: Size = Size::new(640, 640);
const FILTER: Filter =
    Filter { thresholds: Vec::new(), other_classes: 0.25, iou: 0.45, agnostic: false, max_detections: 300 };

fn picture() -> Picture {
    let pixels =
        image::RgbImage::from_fn(SOURCE.width, SOURCE.height, |x, y| [x, y, x ^ y].map(|level| level as u8).into());
    let mut file = std::io::Cursor::new(Vec::new());
    pixels.write_to(&mut file, image::ImageFormat::Bmp).unwrap();
    Header::read(file.get_ref()).unwrap().decode(file.get_ref()).unwrap()
}

fn placement() -> Placement {
    Placement::new(SOURCE, INPUT, Resize::Letterbox)
}

/// Ten rows pass for each object. `at` gives the index of a row's column.
fn table(shape: [usize; 3], first_class: usize, at: impl Fn(usize, usize) -> usize) -> Tensor {
    let mut values = vec![0.01f32; shape.iter().product()];
    for (row, object) in (0..120).map(|index| (index * 67, index % 12)) {
        let (cx, cy) = (80.0 + (object % 4) as f32 * 150.0, 200.0 + (object / 4) as f32 * 120.0);
        for (column, value) in [(0, cx), (1, cy), (2, 140.0), (3, 110.0), (4, 0.9), (first_class + object, 0.95)] {
            values[at(row, column)] = value;
        }
    }
    Tensor::from_vec("rows", shape.into(), values).unwrap()
}

fn yolov5() -> Tensor {
    table([1, 25200, 117], 5, |row, column| row * 117 + column)
}

fn prototypes<T: Element>(convert: fn(f32) -> T) -> Tensor {
    let wave =
        |index: usize| convert(((index % 160) as f32 / 6.0).sin() + ((index / 160 % 160) as f32 / 5.0).cos() + 0.5);
    Tensor::from_vec("prototypes", vec![1, 32, 160, 160], (0..32 * 160 * 160).map(wave).collect()).unwrap()
}

fn layout(reply: &[Tensor; 2]) -> Layout {
    Layout::recognise(INPUT, &reply.each_ref().map(Tensor::spec), Hints::default()).unwrap()
}

fn preprocess(bench: &mut Criterion) {
    let picture = picture();
    for (data_type, shape) in
        [(DataType::Fp32, [1, 3, 640, 640]), (DataType::Fp16, [1, 3, 640, 640]), (DataType::Uint8, [1, 640, 640, 3])]
    {
        let name = format!("preprocess/{data_type}");
        let input = Input::recognise(&[TensorSpec::new("images", data_type, &shape)], None).unwrap();
        bench.bench_function(&name, |run| run.iter(|| input.tensor(&picture, placement())));
    }
}

fn detect(bench: &mut Criterion) {
    for table in [yolov5(), table([1, 116, 8400], 4, |row, column| column * 8400 + row)] {
        let reply = [table, prototypes(|value| value)];
        let layout = layout(&reply);
        let count = || vision::detect(&layout, &reply, placement(), &FILTER).unwrap().detections.len();
        assert_eq!(count(), 12);
        bench.bench_function(&format!("detect/{}", layout.family), |run| run.iter(count));
    }
}

fn masks(bench: &mut Criterion) {
    for prototypes in [prototypes(|value| value), prototypes(f16::from_f32)] {
        let (name, reply) = (format!("masks/{}", prototypes.data_type()), [yolov5(), prototypes]);
        let layout = layout(&reply);
        let found = vision::detect(&layout, &reply, placement(), &FILTER).unwrap();
        bench.bench_function(&name, |run| run.iter(|| found.masks(0.5).unwrap().map(|mask| mask.area()).sum::<u64>()));
    }
}

fn results(bench: &mut Criterion) {
    let (reply, picture, fonts) = ([yolov5(), prototypes(|value| value)], picture(), Fonts::new(None).unwrap());
    let layout = layout(&reply);
    let found = vision::detect(&layout, &reply, placement(), &FILTER).unwrap();
    let masks: Vec<Mask> = found.masks(0.5).unwrap().collect();
    bench.bench_function("rle", |run| {
        run.iter(|| masks.iter().map(|mask| vision::coco_rle(mask, SOURCE)).collect::<Vec<_>>())
    });
    bench.bench_function("polygons", |run| {
        run.iter(|| masks.iter().map(|mask| vision::polygons(mask, 0.0)).collect::<Vec<_>>())
    });
    let draw = |picture| {
        let style = Style { boxes: true, labels: true, opacity: 0.45, fonts: &fonts, names: &[] };
        let mut canvas = Canvas::new(picture, Render::Overlay, style, &found.detections);
        masks.iter().enumerate().for_each(|(index, mask)| canvas.add(index, mask));
        canvas.finish()
    };
    bench.bench_function("overlay", |run| run.iter_batched(|| picture.clone(), draw, BatchSize::PerIteration));
}

criterion_group!(stages, preprocess, detect, masks, results);
criterion_main!(stages);
