//! A mask's spans as slices of an image.

use image::{ImageBuffer, Pixel};

use crate::mask::Span;

/// The part of `span` that lies inside the image, whose pixels have `N` channels.
pub fn pixels<P: Pixel, const N: usize>(
    image: &mut ImageBuffer<P, Vec<P::Subpixel>>,
    Span { y, x1, x2 }: Span,
) -> &mut [[P::Subpixel; N]] {
    const { assert!(N == P::CHANNEL_COUNT as usize) };
    let row = y as usize * image.width() as usize;
    let span = row + x1 as usize..row + x2.min(image.width()) as usize;
    image.as_chunks_mut().0.get_mut(span).unwrap_or_default()
}
