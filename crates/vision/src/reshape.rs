//! Dilating, moving and scaling masks, on their spans.

use super::geometry::{Rect, Size};
use super::mask::{Mask, Span};

/// Adds every pixel of the picture that is within `radius` of the mask.
///
/// The structuring element is the octagon around that circle, which is the sum of four line segments. So this takes a
/// few passes over the spans, whatever the radius.
pub fn dilate(mask: &Mask, radius: u32, picture: Size) -> Mask {
    let diagonal = (f64::from(radius) * (1.0 - std::f64::consts::FRAC_1_SQRT_2)) as u32;
    let straight = radius - 2 * diagonal;
    // Coordinates have no sign, so the sweeps all go right and down, and the result is moved back by the radius.
    let widen = |span: &Span| Span { x1: span.x1 + 2 * diagonal, x2: span.x2 + 2 * (diagonal + straight), ..*span };
    let mut swept = Mask::covering(mask.spans().iter().map(widen));
    for (lean, length) in [(0, straight), (1, diagonal), (-1, diagonal)] {
        swept = sweep_down(swept, lean, 2 * length);
    }
    let back = |span: &Span| {
        let y = span.y.checked_sub(radius).filter(|&y| y < picture.height)?;
        Some(Span { y, x1: span.x1.saturating_sub(radius), x2: span.x2.saturating_sub(radius).min(picture.width) })
    };
    Mask::covering(swept.spans().iter().filter_map(back))
}

/// Dilates by a line segment that goes `rows` down, and `lean` pixels to the right with each row.
fn sweep_down(mut mask: Mask, lean: i32, rows: u32) -> Mask {
    let mut done = 0;
    while done < rows {
        // Each copy doubles the length so far.
        let step = (done + 1).min(rows - done);
        let aside = |x: u32| x.saturating_add_signed(lean * step as i32);
        let copy = mask.spans().iter().map(|span| Span { y: span.y + step, x1: aside(span.x1), x2: aside(span.x2) });
        mask = Mask::covering(mask.spans().iter().copied().chain(copy));
        done += step;
    }
    mask
}

/// Moves and scales the mask with its box, and clips it to the picture.
pub fn moved(mask: &Mask, from: Rect, to: Rect, picture: Size) -> Mask {
    let column = |x: u32| (to.x1 + (x as f32 - from.x1) * to.width() / from.width()).round() as u32;
    let row = |y: u32| (to.y1 + (y as f32 - from.y1) * to.height() / from.height()).round() as u32;
    let spans = mask.spans().iter().flat_map(|span| {
        let (x1, x2) = (column(span.x1), column(span.x2).min(picture.width));
        (row(span.y)..row(span.y + 1).min(picture.height)).map(move |y| Span { y, x1, x2 })
    });
    Mask::covering(spans)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dilated_mask_has_all_within_the_radius_and_little_beyond() {
        let mut rng = fastrand::Rng::with_seed(53);
        for _ in 0..300 {
            let size = Size::new(rng.u32(1..60), rng.u32(1..60));
            let mut dots = image::GrayImage::new(size.width, size.height);
            (0..rng.usize(1..4))
                .for_each(|_| dots.put_pixel(rng.u32(..size.width), rng.u32(..size.height), [255].into()));
            let within = |radius: u32| {
                let disc = imageproc::morphology::dilate(&dots, imageproc::distance_transform::Norm::L2, radius as u8);
                Mask::from_fn(size, |x, y| disc[(x, y)][0] > 0)
            };
            let radius = rng.u32(..30);
            let result = dilate(&within(0), radius, size);
            let (least, most) = (within(radius), within(radius + radius / 11 + 2));
            assert_eq!(result.intersection(&least), least, "{radius}");
            assert_eq!(result.intersection(&most), result, "{radius}");
        }
    }

    #[test]
    fn a_moved_mask_has_the_pixels_that_its_own_are_mapped_to() {
        let mut rng = fastrand::Rng::with_seed(54);
        let picture = Size::new(40, 40);
        for _ in 0..300 {
            let (mask, size) = Mask::random(&mut rng);
            let from = Rect { x1: 0.0, y1: 0.0, x2: size.width as f32, y2: size.height as f32 };
            let (left, top, scale) = (rng.i32(-30..30), rng.i32(-30..30), rng.i32(1..4));
            let (x1, y1) = (left as f32, top as f32);
            let to = Rect { x1, y1, x2: x1 + scale as f32 * from.x2, y2: y1 + scale as f32 * from.y2 };
            let source = |at: u32, start: i32| u32::try_from((at as i32 - start).div_euclid(scale)).ok();
            let expected = Mask::from_fn(picture, |x, y| {
                source(x, left).zip(source(y, top)).is_some_and(|(x, y)| mask.contains(x, y))
            });
            assert_eq!(moved(&mask, from, to, picture), expected);
        }
    }
}
