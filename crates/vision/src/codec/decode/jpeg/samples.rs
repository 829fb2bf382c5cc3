//! Decodes a JPEG strip by strip, and keeps only some of its rows and columns.

use image::metadata::Orientation;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

use crate::{Lines, Size};

/// The decoder writes into the caller's buffer only if that has room for its tallest strip.
const STRIP_ROWS: usize = 36;

/// The size of a stored picture once it is upright.
pub fn upright_size(stored: Size, orientation: Orientation) -> Size {
    if is_on_its_side(orientation) { Size::new(stored.height, stored.width) } else { stored }
}

fn is_on_its_side(orientation: Orientation) -> bool {
    use Orientation::*;
    matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH)
}

/// The lines of the stored picture that become these lines of the upright one.
pub fn stored_lines(Lines { rows, columns }: Lines, upright: Size, orientation: Orientation) -> Lines {
    use Orientation::*;
    let mirrored = |lines: Vec<u32>, count: u32| lines.into_iter().rev().map(|line| count - 1 - line).collect();
    let runs_left = matches!(orientation, FlipHorizontal | Rotate180 | Rotate90 | Rotate270FlipH);
    let runs_up = matches!(orientation, FlipVertical | Rotate180 | Rotate270 | Rotate270FlipH);
    let columns = if runs_left { mirrored(columns, upright.width) } else { columns };
    let rows = if runs_up { mirrored(rows, upright.height) } else { rows };
    if is_on_its_side(orientation) { Lines { rows: columns, columns: rows } } else { Lines { rows, columns } }
}

/// The RGB bytes where the rows and columns of `lines` cross, as `[rows, columns, 3]`. Gives `None` for anything but an
/// intact YCbCr file, which leaves the rest to the decoder of whole pictures.
pub fn read_samples(file: &[u8], size: Size, lines: &Lines) -> Option<Vec<u8>> {
    let width = size.width as usize;
    let options = DecoderOptions::default().set_strict_mode(false);
    let options = options.set_max_width(width).set_max_height(size.height as usize);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().ok()?;
    decoder.input_colorspace().filter(|&space| space == ColorSpace::YCbCr)?;

    let mut scanlines = decoder.scanline_output();
    let mut strip = vec![[0; 3]; STRIP_ROWS * width];
    let mut strip_rows = 0..0;
    let mut samples = Vec::with_capacity(lines.rows.len() * lines.columns.len());
    for row in lines.rows.iter().map(|&row| row as usize) {
        while row >= strip_rows.end {
            let status = scanlines.read_scanlines(strip.as_flattened_mut(), 3 * width).ok()?;
            let ScanlineReadStatus::RowsProcessed { rows: count @ 1.. } = status else { return None };
            strip_rows = strip_rows.end..strip_rows.end + count;
        }
        let pixels = &strip[(row - strip_rows.start) * width..][..width];
        samples.extend(lines.columns.iter().map(|&column| pixels[column as usize]));
    }
    scanlines.finish().ok()?;
    Some(samples.into_flattened())
}
