//! Decompresses one strip or tile.

use std::io::Cursor;

use image::codecs::webp::WebPDecoder;
use image::{DynamicImage, ImageDecoder, ImageFormat};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tiff::decoder::{Decoder, Limits};
use tiff::tags::{ByteOrder, CompressionMethod, PhotometricInterpretation, Tag, Type};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::storage::Storage;
use super::tags::refusal;
use crate::Size;
use crate::codec::decode::common::is_complete;
use crate::codec::decode::file_format::FileFormat;
use crate::error::{Error, Result};

/// The most memory that [`decompress`] takes for a chunk of this stored length.
pub fn working_bytes(storage: &Storage, stored_length: u64) -> u64 {
    let buffers = match storage.compression {
        // These decoders hold the chunk in forms of their own, besides their output.
        CompressionMethod::ZSTD | CompressionMethod::ModernJPEG | CompressionMethod::WebP => 4,
        _ => 1,
    };
    let copies = 1 + u64::from(storage.reversed_bits);
    storage.chunk_bytes().saturating_mul(buffers).saturating_add(copies * stored_length)
}

/// Gives at least the chunk's first `rows`, with samples of whole bytes in this machine's byte order.
pub fn decompress(storage: &Storage, stored: &[u8], rows: u32) -> Result<Vec<u8>> {
    let reversed: Option<Vec<u8>> =
        storage.reversed_bits.then(|| stored.iter().map(|byte| byte.reverse_bits()).collect());
    let data = reversed.as_deref().unwrap_or(stored);
    let samples = match storage.compression {
        // JPEG and WebP have a bit order of their own.
        CompressionMethod::ModernJPEG => jpeg(storage, stored),
        CompressionMethod::WebP => webp(storage, stored),
        CompressionMethod::ZSTD => plain_bands(storage, CompressionMethod::None, &zstd(storage, data)?, rows),
        compression => plain_bands(storage, compression, data, rows),
    }?;
    if (samples.len() as u64) < storage.row_bytes() * u64::from(rows) {
        return Err(damaged("a strip or tile has too few rows"));
    }
    Ok(samples)
}

/// Has the `tiff` crate decompress the chunk and undo its predictor.
///
/// The crate keeps every sample as it is only in a grey picture. So the chunk is given to it as a file of its own,
/// with one strip of grey bands.
fn plain_bands(storage: &Storage, compression: CompressionMethod, data: &[u8], rows: u32) -> Result<Vec<u8>> {
    // The crate refuses most packed depths. They have no predictor or byte order, so they can pass as bytes.
    let as_bytes = storage.is_packed() && compression != CompressionMethod::Fax4;
    let fields = [
        (Tag::ImageWidth, if as_bytes { storage.row_bytes() as u32 } else { storage.chunk_size.width }),
        (Tag::ImageLength, rows),
        (Tag::BitsPerSample, if as_bytes { 8 } else { storage.bits.into() }),
        (Tag::Compression, compression.to_u16().into()),
        (Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16().into()),
        (Tag::SamplesPerPixel, if as_bytes { 1 } else { storage.bands_per_chunk() as u32 }),
        (Tag::Predictor, storage.predictor.into()),
        (Tag::SampleFormat, storage.sample_format.to_u16().into()),
    ];
    let file = one_strip_file(storage.byte_order, &fields, data);
    let mut decoder = Decoder::new(Cursor::new(file)).map_err(refusal)?.with_limits(Limits::unlimited());
    let mut samples = vec![0; storage.row_bytes() as usize * rows as usize];
    decoder.read_chunk_bytes(0, &mut samples).map_err(refusal)?;
    Ok(samples)
}

/// A TIFF of a header, a directory and then the strip, so that a strip which is too short meets the file's end.
fn one_strip_file(byte_order: ByteOrder, fields: &[(Tag, u32)], strip: &[u8]) -> Vec<u8> {
    let big_endian = byte_order == ByteOrder::BigEndian;
    let short = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
    let long = if big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
    let entry_count = fields.len() + 2;
    let strip_offset = 8 + 2 + 12 * entry_count + 4;
    let strip_fields = [(Tag::StripOffsets, strip_offset as u32), (Tag::StripByteCounts, strip.len() as u32)];

    let mut file = Vec::with_capacity(strip_offset + strip.len());
    file.extend(if big_endian { b"MM\0*" } else { b"II*\0" });
    file.extend(long(8));
    file.extend(short(entry_count as u16));
    for &(tag, value) in fields.iter().chain(&strip_fields) {
        file.extend(short(tag.to_u16()));
        file.extend(short(Type::LONG.to_u16()));
        file.extend(long(1));
        file.extend(long(value));
    }
    // No directory follows.
    file.extend(long(0));
    file.extend(strip);
    file
}

/// Stops once a chunk's worth has come out, however much more the data holds.
fn zstd(storage: &Storage, mut data: &[u8]) -> Result<Vec<u8>> {
    let mut decoder = FrameDecoder::new();
    decoder.init(&mut data).map_err(damaged)?;
    let enough = BlockDecodingStrategy::UptoBytes(storage.chunk_bytes() as usize + 1);
    if !decoder.decode_blocks(&mut data, enough).map_err(damaged)? {
        return Err(damaged("a strip or tile is longer than its size calls for"));
    }
    Ok(decoder.collect().unwrap_or_default())
}

/// Gives the components as they are coded, since only the TIFF's tags say what they mean.
fn jpeg(storage: &Storage, data: &[u8]) -> Result<Vec<u8>> {
    // The shared tables and the chunk are joined without the tables' end marker and the chunk's start marker.
    let file = match storage.jpeg_tables.strip_suffix(&[0xff, 0xd9]) {
        Some(tables) => [tables, data.get(2..).unwrap_or_default()].concat(),
        None => data.to_vec(),
    };
    let options = DecoderOptions::default().set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&file), options);
    decoder.decode_headers().map_err(damaged)?;
    let (info, coded) = decoder.info().zip(decoder.input_colorspace()).ok_or_else(|| damaged("a JPEG has no frame"))?;
    let size = Size::new(info.width.into(), info.height.into());
    check_embedded(storage, &file, ImageFormat::Jpeg, size)?;
    if coded.num_components() != storage.bands_per_chunk() {
        return Err(damaged("a JPEG has the wrong number of bands"));
    }
    decoder.set_options(options.jpeg_set_out_colorspace(coded));
    decoder.decode().map_err(damaged)
}

fn webp(storage: &Storage, data: &[u8]) -> Result<Vec<u8>> {
    let decoder = WebPDecoder::new(Cursor::new(data)).map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    check_embedded(storage, data, ImageFormat::WebP, Size::new(width, height))?;
    let image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    // The encoder drops the alpha of a chunk that is opaque.
    match storage.bands_per_chunk() {
        3 => Ok(image.into_rgb8().into_raw()),
        4 => Ok(image.into_rgba8().into_raw()),
        _ => Err(damaged("a WebP has the wrong number of bands")),
    }
}

/// A chunk that is a picture file has a size of its own, for which no memory was reserved.
fn check_embedded(storage: &Storage, file: &[u8], format: ImageFormat, size: Size) -> Result<()> {
    if size.width != storage.chunk_size.width || size.height > storage.chunk_size.height {
        return Err(damaged("a strip or tile has the wrong size"));
    }
    if is_complete(file, format, size) { Ok(()) } else { Err(FileFormat::Tiff.truncated()) }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    FileFormat::Tiff.damaged(cause)
}
