//! Frames of any size and any shape of pixel, on one canvas of square pixels.

use fast_image_resize::images::{TypedCroppedImageMut, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use seggate_vision::{Picture, Placement, Resize, Size, Window};

/// Scaling to an even side leaves pixels that are all but square, and not worth resampling.
const NEARLY_SQUARE: f64 = 0.01;

/// One side is stretched until the pixels are square, as in a browser. `sample_aspect` is their width to their height.
pub fn shown_size(stored: Size, sample_aspect: (u32, u32)) -> Size {
    let ratio = f64::from(sample_aspect.0) / f64::from(sample_aspect.1);
    if !ratio.is_normal() || (ratio - 1.0).abs() < NEARLY_SQUARE {
        return stored;
    }
    let stretch = |side: u32, by: f64| (f64::from(side) * by.max(1.0)).round() as u32;
    Size::new(stretch(stored.width, ratio), stretch(stored.height, 1.0 / ratio))
}

/// The picture in the proportions of `shown`, as large as the canvas allows, in its middle, and on black.
pub fn letterbox(picture: Picture, shown: Size, canvas: Size) -> anyhow::Result<Picture> {
    let stored = picture.size();
    let Placement { x, y } = Placement::new(Window::whole(shown), canvas, Resize::Letterbox);
    let source = TypedImageRef::<U8x3>::from_buffer(stored.width, stored.height, picture.rgb())?;
    let mut result = RgbImage::new(canvas.width, canvas.height);
    let mut whole = TypedImage::<U8x3>::from_buffer(canvas.width, canvas.height, &mut result)?;
    let mut middle = TypedCroppedImageMut::from_ref(&mut whole, x.offset, y.offset, x.length, y.length)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&source, &mut middle, &options)?;
    Ok(Picture(result))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_become_square_and_no_side_shrinks() {
        let shown = |sample_aspect| shown_size(Size::new(720, 480), sample_aspect).to_string();
        assert_eq!([(32, 27), (8, 9)].map(shown), ["853x480", "720x540"]);
        assert_eq!([(1, 1), (0, 1), (1, 0), (0, 0), (405, 406)].map(shown), ["720x480"; 5]);
    }

    #[test]
    fn any_frame_lies_in_the_middle_in_its_own_proportions() {
        let mut rng = fastrand::Rng::with_seed(57);
        for _ in 0..200 {
            let [stored, canvas] = [(); 2].map(|()| Size::new(rng.u32(1..40), rng.u32(1..40)));
            let shown = shown_size(stored, (rng.u32(..4), rng.u32(..4)));
            let white = Picture(RgbImage::from_pixel(stored.width, stored.height, [255; 3].into()));
            let result = letterbox(white, shown, canvas).unwrap();
            assert_eq!(result.size(), canvas);

            let is_white = |x: u32, y: u32| result.0[(x, y)].0 == [255; 3];
            let width = (0..canvas.width).filter(|&x| is_white(x, (canvas.height - 1) / 2)).count() as u32;
            let height = (0..canvas.height).filter(|&y| is_white((canvas.width - 1) / 2, y)).count() as u32;
            assert!(width == canvas.width || height == canvas.height, "{shown} in {canvas}");
            let skew = (width * shown.height).abs_diff(height * shown.width);
            assert!(skew <= shown.width.max(shown.height), "{shown} in {canvas} became {width}x{height}");
        }
    }
}
