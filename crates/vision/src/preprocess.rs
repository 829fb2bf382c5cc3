//! A picture to the model's input tensor.

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use half::f16;

use super::frame_pixels::FramePixels;
use super::geometry::{Placement, Resize, Size, Window};
use super::picture::Picture;
use super::samples::{resize_samples, resize_yuv};
use crate::error::{Code, Result};
use crate::tensor::{DataType, Element, Tensor, TensorSpec};

/// The grey that YOLO models see around a letterboxed picture in training.
const PADDING: u8 = 114;
/// The size given to an input that takes any, if nothing says better.
const USUAL_SIZE: Size = Size::new(640, 640);
pub const MAX_INPUT_SIDE: u32 = 8192;

/// A larger fixed batch is no picture input, and would be mostly waste.
const MAX_BATCH: usize = 64;

/// For each channel, the mean that is taken off its values from 0 to 1, and the deviation that they are divided by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standardisation {
    pub mean: [f32; 3],
    pub deviation: [f32; 3],
}

impl Standardisation {
    pub const IMAGENET: Self = Self { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };
}

/// A model's picture input: RGB or grey, from 0 to 1 as floats and from 0 to 255 as bytes.
#[derive(Clone, Debug)]
pub struct InputFormat {
    name: String,
    data_type: DataType,
    /// How many pictures the model takes at once. The first is the real one, and the others are blank.
    pub batch: usize,
    /// The number of channels: 3, or 1 for grey.
    pub channels: usize,
    /// Whether the shape is `[batch, height, width, channels]` rather than `[batch, channels, height, width]`.
    pub channels_last: bool,
    pub size: Size,
    /// Whether the model takes other sizes too.
    pub has_free_sides: bool,
    /// How floats are then scaled, if they are.
    pub standardisation: Option<Standardisation>,
}

impl InputFormat {
    pub const EXPECTED: &str = "one FP32, FP16 or UINT8 input [batch, channels, height, width] or [batch, height, width, channels], with 3 channels or 1";

    /// `wanted` settles the axes that the model leaves free.
    pub fn recognise(inputs: &[TensorSpec], wanted: Option<Size>) -> Option<Self> {
        let [input] = inputs else { return None };
        let [batch, ref picture @ ..] = input.shape[..] else { return None };
        let (channels, channels_last, height, width) = match *picture {
            [Some(3), height, width] => (3, false, height, width),
            [height, width, Some(3)] => (3, true, height, width),
            [Some(1), height, width] => (1, false, height, width),
            [height, width, Some(1)] => (1, true, height, width),
            [None, height, width] => (3, false, height, width),
            _ => return None,
        };
        let side = |axis: Option<usize>, free: u32| {
            axis.map_or(Some(free), |side| side.try_into().ok()).filter(|side| (1..=MAX_INPUT_SIDE).contains(side))
        };
        let wanted = wanted.unwrap_or(USUAL_SIZE);
        let has_picture_type = input.is_float() || input.data_type == DataType::Uint8;
        Some(Self {
            name: input.name.clone(),
            data_type: has_picture_type.then(|| input.data_type.clone())?,
            batch: Some(batch.unwrap_or(1)).filter(|batch| (1..=MAX_BATCH).contains(batch))?,
            channels,
            channels_last,
            size: Size::new(side(width, wanted.width)?, side(height, wanted.height)?),
            has_free_sides: width.is_none() && height.is_none(),
            standardisation: None,
        })
    }

    /// The window of `picture` that `placement` maps, as the model takes it.
    pub fn tensor(&self, picture: &Picture, placement: Placement) -> Result<Tensor> {
        let pixels =
            resize(picture, placement).map_err(|cause| Code::Internal.because(format!("resizing failed: {cause}")))?;
        self.tensor_of_resized(pixels, placement)
    }

    /// As [`Self::tensor`], from only the pixels where the placement's [`Lines`](super::Lines) cross.
    pub fn tensor_of_samples(&self, samples: &Picture, placement: Placement) -> Result<Tensor> {
        self.tensor_of_resized(resize_samples(samples, placement), placement)
    }

    /// As [`Self::tensor`], for a video frame. The result is the same as if the whole frame had been converted to RGB.
    pub fn tensor_of_frame(&self, frame: &FramePixels, placement: Placement) -> Result<Tensor> {
        let frame = match frame {
            FramePixels::Rgb(picture) => return self.tensor(picture, placement),
            FramePixels::Yuv(frame) => frame,
        };
        if let Some(pixels) = resize_yuv(frame, placement) {
            return self.tensor_of_resized(pixels, placement);
        }
        let Placement { x, y } = placement;
        let size = Size::new(x.source, y.source);
        self.tensor(&frame.picture(Window { x: x.start, y: y.start, size }), placement.of_reduced(size))
    }

    fn tensor_of_resized(&self, pixels: Vec<u8>, placement: Placement) -> Result<Tensor> {
        let fraction = |level: u8| f32::from(level) / 255.0;
        let size = placement.input();
        match self.data_type {
            DataType::Uint8 => self.batch_of(size, self.lay_out(pixels, placement, |level| level)),
            _ if self.standardisation.is_some() => {
                let mut values = self.lay_out(pixels, placement, fraction);
                self.standardise(size, &mut values);
                match self.data_type {
                    DataType::Fp16 => self.batch_of(size, values.into_iter().map(f16::from_f32).collect()),
                    _ => self.batch_of(size, values),
                }
            }
            DataType::Fp16 => {
                let levels: [f16; 256] = std::array::from_fn(|level| f16::from_f32(fraction(level as u8)));
                self.batch_of(size, self.lay_out(pixels, placement, |level| levels[usize::from(level)]))
            }
            _ => self.batch_of(size, self.lay_out(pixels, placement, fraction)),
        }
    }

    /// One picture's elements, with the padding. `pixels` is `[y.length, x.length, 3]`.
    fn lay_out<T: Element>(&self, pixels: Vec<u8>, placement: Placement, value: impl Fn(u8) -> T) -> Vec<T> {
        match (self.channels, self.channels_last) {
            (1, _) => interleaved(&pixels.as_chunks().0.iter().map(luma).collect::<Vec<_>>(), 1, placement, value),
            (_, true) => interleaved(&pixels, 3, placement, value),
            (_, false) => planes(&pixels, placement, value),
        }
    }

    fn standardise(&self, size: Size, values: &mut [f32]) {
        let Some(Standardisation { mean, deviation }) = self.standardisation else { return };
        let run = if self.channels_last { 1 } else { size.pixels() as usize };
        for (values, channel) in values.chunks_exact_mut(run).zip((0..self.channels).cycle()) {
            for value in values {
                *value = (*value - mean[channel]) / deviation[channel];
            }
        }
    }

    fn batch_of<T: Element>(&self, size: Size, mut values: Vec<T>) -> Result<Tensor> {
        let Self { batch, channels, .. } = *self;
        let (width, height) = (size.width as usize, size.height as usize);
        values.resize(batch * values.len(), T::zeroed());
        let shape =
            if self.channels_last { [batch, height, width, channels] } else { [batch, channels, height, width] };
        Tensor::from_vec(&self.name, shape.into(), values)
    }

    /// An input for a trial run. Its slanting bands make a model of rotated boxes show some angles.
    pub fn test_pattern(&self) -> Result<Tensor> {
        let bands =
            |x: u32, y: u32| [x + y, 3 * x + 512 - y, x + 4 * y].map(|slope| (slope / 24 % 3 * 110) as u8).into();
        let picture = Picture(image::RgbImage::from_fn(256, 256, bands));
        self.tensor(&picture, Placement::new(Window::whole(picture.size()), self.size, Resize::Stretch))
    }
}

/// A pixel's grey by the weights of BT.601, which OpenCV uses to load a picture for training.
fn luma(&[red, green, blue]: &[u8; 3]) -> u8 {
    ((299 * u32::from(red) + 587 * u32::from(green) + 114 * u32::from(blue) + 500) / 1000) as u8
}

fn resize(picture: &Picture, Placement { x, y }: Placement) -> anyhow::Result<Vec<u8>> {
    let whole = TypedImageRef::<U8x3>::from_buffer(picture.0.width(), picture.0.height(), &picture.0)?;
    let source = TypedCroppedImage::new(whole, x.start, y.start, x.source, y.source)?;
    let to = Size::new(x.length, y.length);
    let mut resized = vec![0; to.pixels() as usize * 3];
    // Two taps at any scale, like OpenCV's INTER_LINEAR in training. `Convolution` would smooth more.
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Interpolation(FilterType::Bilinear));
    Resizer::new().resize_typed(&source, &mut TypedImage::from_buffer(to.width, to.height, &mut resized)?, &options)?;
    Ok(resized)
}

fn interleaved<T: Element>(
    pixels: &[u8],
    channels: usize,
    Placement { x, y }: Placement,
    value: impl Fn(u8) -> T,
) -> Vec<T> {
    let (width, height) = (x.input as usize, y.input as usize);
    let mut values = Vec::with_capacity(channels * height * width);
    for (row, pixels) in (y.offset as usize..).zip(pixels.chunks_exact(channels * x.length as usize)) {
        values.resize(channels * (row * width + x.offset as usize), value(PADDING));
        values.extend(pixels.iter().map(|&level| value(level)));
    }
    values.resize(channels * height * width, value(PADDING));
    values
}

/// Taking every third byte needs shuffles that plain x86-64 lacks, so the CPU's own version is chosen at run time.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn planes<T: Element>(pixels: &[u8], placement: Placement, value: impl Fn(u8) -> T) -> Vec<T> {
    let Placement { x, y } = placement;
    let width = x.input as usize;
    let length = x.length as usize;
    let area = width * y.input as usize;
    let mut values = vec![value(PADDING); 3 * area];
    let (red, rest) = values.split_at_mut(area);
    let (green, blue) = rest.split_at_mut(area);
    for (row, pixels) in (y.offset as usize..).zip(pixels.as_chunks::<3>().0.chunks_exact(length)) {
        let start = row * width + x.offset as usize;
        let [red, green, blue] = [&mut *red, &mut *green, &mut *blue].map(|plane| &mut plane[start..][..length]);
        for (((red, green), blue), pixel) in red.iter_mut().zip(green).zip(blue).zip(pixels) {
            (*red, *green, *blue) = (value(pixel[0]), value(pixel[1]), value(pixel[2]));
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;

    /// The elements of an input tensor of any type.
    fn values(tensor: &Tensor) -> Vec<f32> {
        match tensor.data_type() {
            DataType::Uint8 => tensor.bytes().iter().map(|&level| level.into()).collect(),
            DataType::Fp16 => bytemuck::cast_slice::<_, f16>(tensor.bytes()).iter().map(|half| half.to_f32()).collect(),
            _ => bytemuck::cast_slice(tensor.bytes()).to_vec(),
        }
    }

    fn letterboxed(input: &InputFormat, picture: &Picture, window: Window) -> Vec<f32> {
        values(&input.tensor(picture, Placement::new(window, input.size, Resize::Letterbox)).unwrap())
    }

    fn input(data_type: DataType, shape: &[i64]) -> Option<InputFormat> {
        InputFormat::recognise(&[TensorSpec::new("images", data_type, shape)], None)
    }

    #[test]
    fn a_red_picture_fills_the_first_plane_inside_grey_padding() {
        let red = Picture(RgbImage::from_pixel(16, 6, Rgb([255, 0, 0])));
        for data_type in [DataType::Fp32, DataType::Fp16] {
            let input = input(data_type, &[1, 3, 6, 8]).unwrap();
            let values = letterboxed(&input, &red, Window::whole(red.size()));
            assert_eq!(values.len(), 3 * 6 * 8);
            for (index, value) in values.into_iter().enumerate() {
                let expected = match (index / 48, index % 48 / 8) {
                    (0, 1..=3) => 1.0,
                    (_, 1..=3) => 0.0,
                    _ => 114.0 / 255.0,
                };
                assert!((value - expected).abs() < 1e-3, "element {index}");
            }
        }
    }

    #[test]
    fn every_order_and_type_holds_the_same_picture() {
        let mut rng = fastrand::Rng::with_seed(21);
        for _ in 0..100 {
            let picture =
                Picture(RgbImage::from_fn(rng.u32(1..90), rng.u32(1..90), |_, _| Rgb([(); 3].map(|()| rng.u8(..)))));
            let (height, width) = (rng.i64(4..70), rng.i64(4..70));
            let tensor = |data_type, shape: [i64; 4]| {
                letterboxed(&input(data_type, &shape).unwrap(), &picture, Window::whole(picture.size()))
            };
            let planar = tensor(DataType::Fp32, [1, 3, height, width]);
            let [floats, bytes] = [DataType::Fp32, DataType::Uint8].map(|kind| tensor(kind, [1, height, width, 3]));
            let pixels = (height * width) as usize;
            for index in 0..3 * pixels {
                let expected = planar[index % 3 * pixels + index / 3];
                assert_eq!([floats[index], bytes[index] / 255.0], [expected; 2]);
            }
        }
    }

    #[test]
    fn grey_a_fixed_batch_and_imagenets_scale_are_laid_out_rightly() {
        let picture = Picture(RgbImage::from_pixel(2, 1, Rgb([255, 102, 0])));
        let window = Window::whole(picture.size());
        let grey = letterboxed(&input(DataType::Uint8, &[2, 1, 2, 2]).unwrap(), &picture, window);
        assert_eq!(grey, [136.0, 136.0, 114.0, 114.0, 0.0, 0.0, 0.0, 0.0]);

        let [red, green, blue] = [(1.0 - 0.485) / 0.229, (0.4 - 0.456) / 0.224, -0.406 / 0.225];
        for (shape, expected) in
            [([1, 3, 1, 2], [red, red, green, green, blue, blue]), ([1, 1, 2, 3], [red, green, blue, red, green, blue])]
        {
            let input = InputFormat {
                standardisation: Some(Standardisation::IMAGENET),
                ..input(DataType::Fp32, &shape).unwrap()
            };
            assert_eq!(letterboxed(&input, &picture, window), expected);
        }
    }

    #[test]
    fn shrinking_takes_two_taps() {
        // At a quarter of the size, the taps are the two middle pixels of each four.
        let stripes = Picture(RgbImage::from_fn(16, 4, |x, _| Rgb([[255, 40, 60, 255][x as usize % 4]; 3])));
        let placement = Placement::new(Window::whole(stripes.size()), Size::new(4, 1), Resize::Stretch);
        assert_eq!(resize(&stripes, placement).unwrap(), [50; 12]);
    }

    #[test]
    fn any_window_gives_the_tensor_of_that_part_cut_out() {
        let mut rng = fastrand::Rng::with_seed(29);
        let picture = Picture(RgbImage::from_fn(90, 70, |_, _| Rgb([(); 3].map(|()| rng.u8(..)))));
        let input = input(DataType::Fp32, &[1, 3, 32, 32]).unwrap();
        for _ in 0..100 {
            let (x, y) = (rng.u32(..90), rng.u32(..70));
            let size = Size::new(rng.u32(1..=90 - x), rng.u32(1..=70 - y));
            let part = Picture(image::imageops::crop_imm(&picture.0, x, y, size.width, size.height).to_image());
            let expected = letterboxed(&input, &part, Window::whole(size));
            assert!(letterboxed(&input, &picture, Window { x, y, size }) == expected, "{size:?} at {x}, {y}");
        }
    }

    #[test]
    fn only_a_picture_input_is_recognised() {
        assert_eq!(input(DataType::Fp32, &[-1, 3, -1, -1]).unwrap().size, Size::new(640, 640));
        assert_eq!(input(DataType::Fp32, &[1, 3, 608, 1280]).unwrap().size, Size::new(1280, 608));
        for shape in [&[1, 4, 64, 64][..], &[65, 3, 64, 64], &[1, 3, 0, 64], &[1, 3, 64, 1 << 40], &[64]] {
            assert!(input(DataType::Fp32, shape).is_none(), "{shape:?}");
        }
        assert!(input(DataType::named("INT64"), &[1, 3, 64, 64]).is_none());
    }
}
