//! seggate's own stages, on a 1366x768 picture and a made-up reply with 12 objects: `cargo bench --bench stages`.

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use half::f16;
use seggate_vision::tensor::{DataType, Element, Tensor, TensorSpec};
use seggate_vision::{
    self as vision, ColorBy, Filter, Fonts, FramePixels, Head, Hints, InputFormat, Instance, Looks, Picture, Placement,
    Render, Resize, Size, Style, Window, Yuv, YuvMatrix,
};

const SOURCE: Size = Size::new(1366, 768);
const INPUT: Size = Size::new(640, 640);

fn picture() -> Picture {
    Picture(image::RgbImage::from_fn(SOURCE.width, SOURCE.height, |x, y| [x, y, x ^ y].map(|level| level as u8).into()))
}

fn placement() -> Placement {
    Placement::new(Window::whole(SOURCE), INPUT, Resize::Letterbox)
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

fn head(reply: &[Tensor; 2]) -> Box<dyn Head> {
    vision::recognise(INPUT, &reply.each_ref().map(Tensor::spec), Hints::default(), None).unwrap()
}

fn instances(head: &dyn Head, reply: &[Tensor], mask_threshold: Option<f32>) -> Vec<Instance> {
    head.decode(reply, placement(), &Filter { mask_threshold, ..Filter::above(0.25) }).unwrap().instances.collect()
}

fn preprocess(bench: &mut Criterion) {
    let picture = picture();
    for (data_type, shape) in
        [(DataType::Fp32, [1, 3, 640, 640]), (DataType::Fp16, [1, 3, 640, 640]), (DataType::Uint8, [1, 640, 640, 3])]
    {
        let name = format!("preprocess/{data_type}");
        let input = InputFormat::recognise(&[TensorSpec::new("images", data_type, &shape)], None).unwrap();
        bench.bench_function(&name, |run| run.iter(|| input.tensor(&picture, placement())));
    }
}

fn detect(bench: &mut Criterion) {
    for table in [yolov5(), table([1, 116, 8400], 4, |row, column| column * 8400 + row)] {
        let reply = [table, prototypes(|value| value)];
        let head = head(&reply);
        let count = || instances(&*head, &reply, None).len();
        assert_eq!(count(), 12);
        bench.bench_function(&format!("detect/{}", head.layout()), |run| run.iter(count));
    }
}

/// The time includes that of `detect/yolov5`.
fn masks(bench: &mut Criterion) {
    for prototypes in [prototypes(|value| value), prototypes(f16::from_f32)] {
        let name = format!("detect and masks/{}", prototypes.data_type());
        let reply = [yolov5(), prototypes];
        let head = head(&reply);
        bench.bench_function(&name, |run| run.iter(|| instances(&*head, &reply, Some(0.5))));
    }
}

fn results(bench: &mut Criterion) {
    let reply = [yolov5(), prototypes(|value| value)];
    let instances = instances(&*head(&reply), &reply, Some(0.5));
    let masks = || instances.iter().flat_map(|instance| &instance.mask);
    bench.bench_function("rle", |run| {
        run.iter(|| masks().map(|mask| vision::coco_rle(mask, SOURCE)).collect::<Vec<_>>())
    });
    bench.bench_function("polygons", |run| {
        run.iter(|| masks().map(|mask| vision::polygons(mask, 0.0)).collect::<Vec<_>>())
    });

    let picture = picture();
    let fonts = Fonts::new(None).unwrap();
    let style = Style {
        boxes: true,
        labels: true,
        color_by: ColorBy::Class,
        opacity: 0.45,
        margin: 0.0,
        fonts: &fonts,
        names: &[],
        tracks: None,
    };
    let draw = |picture| vision::draw(picture, &instances, Render::Overlay, &style, &|| Ok(()));
    bench.bench_function("overlay", |run| run.iter_batched(|| picture.clone(), draw, BatchSize::PerIteration));
}

/// A grey frame as a decoder gives it.
fn full_hd(luma: impl Fn(u32, u32) -> u8) -> FramePixels {
    let size = Size::new(1920, 1080);
    let mut planes = image::GrayImage::from_fn(size.width, size.height, |x, y| [luma(x, y)].into()).into_raw();
    planes.resize(Yuv::byte_size(size) as usize, 128);
    FramePixels::Yuv(Yuv::new(size, planes, YuvMatrix::new([0.2126, 0.0722], true)).unwrap())
}

/// A 1080p frame to the model's input, and to RGB for drawing.
fn frame(bench: &mut Criterion) {
    let frame = full_hd(|x, y| (x ^ y) as u8);
    let input = InputFormat::recognise(&[TensorSpec::new("images", DataType::Uint8, &[1, 640, 640, 3])], None).unwrap();
    let placement = Placement::new(Window::whole(frame.size()), INPUT, Resize::Letterbox);
    bench.bench_function("frame/tensor", |run| run.iter(|| input.tensor_of_frame(&frame, placement)));
    bench.bench_function("frame/rgb", |run| run.iter(|| frame.picture()));
}

/// All that tracking costs for a 1080p frame without objects, which is mostly following the camera.
fn camera(bench: &mut Criterion) {
    let patchwork = |[left, top]: [u32; 2]| {
        let level =
            |x: u32, y: u32| fastrand::Rng::with_seed(u64::from((x + left) / 37 * 1000 + (y + top) / 37)).u8(..);
        full_hd(level)
    };
    let shaking = [[60, 60], [0, 110], [130, 20], [70, 0]].map(patchwork).to_vec();
    // Each jump is so far that a new key frame is taken.
    let panning = (0..16).map(|step| patchwork([250 * step.min(16 - step), 0])).collect();
    for (name, frames) in [("fixed", vec![shaking[0].clone()]), ("shaking", shaking), ("panning fast", panning)] {
        let mut tracker = vision::Tracker::default();
        let mut frames = (0..).zip(frames.iter().cycle());
        let mut follow = || {
            let (index, frame) = frames.next().unwrap();
            let looks = Looks::of(frame, &[], &|_| Ok(())).unwrap();
            tracker.follow(f64::from(index) / 25.0, looks, &[], |_| true, &|| Ok(())).unwrap();
            tracker.camera
        };
        assert_eq!([follow(), follow()][1] == vision::Similarity::STILL, name == "fixed");
        bench.bench_function(&format!("camera/{name}"), |run| run.iter(&mut follow));
    }
}

criterion_group!(stages, preprocess, detect, masks, results, frame, camera);
criterion_main!(stages);
