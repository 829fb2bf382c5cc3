//! A picture to the model's input tensor.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use half::f16;

use super::{Picture, Placement, Size};
use crate::error::{Code, Result};
use crate::tensor::{DataType, Element, Tensor, TensorSpec};

/// The grey that YOLO models see around a letterboxed picture in training.
const PADDING: u8 = 114;
/// The side given to an input axis of any length.
const USUAL_SIDE: usize = 640;
const MAX_SIDE: usize = 8192;

/// A model's picture input: `[1, 3, height, width]`, RGB, from 0 to 1.
#[derive(Clone, Debug)]
pub struct Input {
    name: String,
    data_type: DataType,
    pub size: Size,
}

impl Input {
    pub const EXPECTED: &str = "one FP32 or FP16 input [1, 3, height, width]";

    pub fn recognise(inputs: &[TensorSpec]) -> Option<Self> {
        let [input] = inputs else { return None };
        let [None | Some(1), None | Some(3), height, width] = input.shape[..] else { return None };
        let side = |axis: Option<usize>| Some(axis.unwrap_or(USUAL_SIDE)).filter(|side| (1..=MAX_SIDE).contains(side));
        let size = Size::new(side(width)? as u32, side(height)? as u32);
        input.is_float().then(|| Self { name: input.name.clone(), data_type: input.data_type.clone(), size })
    }

    pub fn tensor(&self, picture: &Picture, placement: Placement) -> Result<Tensor> {
        let pixels = resize(picture, Size::new(placement.x.length, placement.y.length))
            .map_err(|cause| Code::Internal.because(format!("resizing failed: {cause}")))?;
        let shape = vec![1, 3, self.size.height as usize, self.size.width as usize];
        match self.data_type {
            DataType::Fp16 => Tensor::from_vec(&self.name, shape, planes::<f16>(&pixels, placement)),
            _ => Tensor::from_vec(&self.name, shape, planes::<f32>(&pixels, placement)),
        }
    }

    /// An input with nothing in it, for asking a model the shapes of its outputs.
    pub fn blank(&self) -> Result<Tensor> {
        let picture = Picture(image::RgbImage::new(1, 1));
        self.tensor(&picture, Placement::new(picture.size(), self.size, super::Resize::Stretch))
    }
}

fn resize(picture: &Picture, to: Size) -> anyhow::Result<Vec<u8>> {
    let source = TypedImageRef::<U8x3>::from_buffer(picture.0.width(), picture.0.height(), &picture.0)?;
    let mut resized = vec![0; to.pixels() as usize * 3];
    // Two taps at any scale, like OpenCV's INTER_LINEAR in training. `Convolution` would smooth more.
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Interpolation(FilterType::Bilinear));
    Resizer::new().resize_typed(&source, &mut TypedImage::from_buffer(to.width, to.height, &mut resized)?, &options)?;
    Ok(resized)
}

/// Interleaved `[y.length, x.length, 3]` bytes to padded `[3, y.input, x.input]` floats, each written once.
fn planes<T: Element>(pixels: &[u8], Placement { x, y }: Placement) -> Vec<T> {
    let levels: [T; 256] = std::array::from_fn(|level| T::from_f32(level as f32 / 255.0));
    let (width, height) = (x.input as usize, y.input as usize);
    let padding = levels[usize::from(PADDING)];
    let mut planes = Vec::with_capacity(3 * height * width);
    for channel in 0..3 {
        let rows = pixels.as_chunks::<3>().0.chunks_exact(x.length as usize);
        for (row, pixels) in (channel * height + y.offset as usize..).zip(rows) {
            planes.resize(row * width + x.offset as usize, padding);
            planes.extend(pixels.iter().map(|pixel| levels[usize::from(pixel[channel])]));
        }
    }
    planes.resize(3 * height * width, padding);
    planes
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::vision::Resize;

    fn input(data_type: DataType, shape: &[i64]) -> Option<Input> {
        Input::recognise(&[TensorSpec::new("images", data_type, shape)])
    }

    #[test]
    fn a_red_picture_fills_the_first_plane_inside_grey_padding() {
        let red = Picture(RgbImage::from_pixel(16, 6, Rgb([255, 0, 0])));
        for data_type in [DataType::Fp32, DataType::Fp16] {
            let input = input(data_type, &[1, 3, 6, 8]).unwrap();
            let tensor = input.tensor(&red, Placement::new(red.size(), input.size, Resize::Letterbox)).unwrap();
            for index in 0..3 * 6 * 8 {
                let expected = match (index / 48, index % 48 / 8) {
                    (0, 1..=3) => 1.0,
                    (_, 1..=3) => 0.0,
                    _ => 114.0 / 255.0,
                };
                assert!((tensor.get(index) - expected).abs() < 1e-3, "element {index}");
            }
        }
    }

    #[test]
    fn shrinking_takes_two_taps() {
        // At a quarter of the size, the taps are the two middle pixels of each four.
        let stripes = Picture(RgbImage::from_fn(16, 4, |x, _| Rgb([[255, 40, 60, 255][x as usize % 4]; 3])));
        assert_eq!(resize(&stripes, Size::new(4, 1)).unwrap(), [50; 12]);
    }

    #[test]
    fn only_a_float_picture_input_is_recognised() {
        assert_eq!(input(DataType::Fp32, &[-1, 3, -1, -1]).unwrap().size, Size::new(640, 640));
        assert_eq!(input(DataType::Fp32, &[1, 3, 608, 1280]).unwrap().size, Size::new(1280, 608));
        for shape in [&[1, 1, 64, 64][..], &[4, 3, 64, 64], &[1, 3, 0, 64], &[1, 3, 64, 1 << 40], &[64]] {
            assert!(input(DataType::Fp32, shape).is_none(), "{shape:?}");
        }
        assert!(input(DataType::named("INT64"), &[1, 3, 64, 64]).is_none());
    }
}
