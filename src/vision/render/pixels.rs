//! A mask's spans as slices of an image.

use image::{ImageBuffer, Pixel};

use crate::vision::mask::Span;

/// The part of `span` that lies inside the image, whose pixels have `N` channels.
pub fn pixels<P: Pixel, const N: usize>(
    image: &mut ImageBuffer<P, Vec<P::Subpixel>>,
    Span { y, x1, x2 }: Span,
) -> &mut [[P::Subpixel; N]] {
    const { assert!(N == P::CHANNEL_COUNT as usize) };
    let width = image.width();
    let row = image.as_chunks_mut().0.chunks_exact_mut(width as usize).nth(y as usize);
    row.and_then(|row| row.get_mut(x1 as usize..x2.min(width) as usize)).unwrap_or_default()
}
