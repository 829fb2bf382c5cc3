//! Files from a small writer that shares no code with the reader. The black-box tests have GDAL's and Pillow's.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use image::{Rgb, RgbImage, imageops};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use tiff::tags::Tag;

use super::WindowedTiff;
use crate::Size;
use crate::codec::{FaintAlpha, Header, Levels};
use crate::error::{Code, Result};

/// Unsigned samples and the way to store them.
struct Tiff {
    width: u32,
    height: u32,
    bands: u32,
    bits: u32,
    /// In the order row, column, band.
    samples: Vec<u32>,
    tile: Option<(u32, u32)>,
    rows_per_strip: u32,
    planar: bool,
    big_endian: bool,
    /// ZSTD, with the horizontal predictor if the samples are whole bytes.
    compressed: bool,
    /// Tags that replace the writer's own.
    tags: Vec<(Tag, Vec<u32>)>,
}

impl Tiff {
    fn row(bands: u32, bits: u32, samples: &[u32], tags: &[(Tag, &[u32])]) -> Self {
        Self {
            width: samples.len() as u32 / bands,
            height: 1,
            bands,
            bits,
            samples: samples.into(),
            tile: None,
            rows_per_strip: 1,
            planar: false,
            big_endian: false,
            compressed: false,
            tags: tags.iter().map(|&(tag, values)| (tag, values.into())).collect(),
        }
    }

    fn random(rng: &mut fastrand::Rng) -> Self {
        let width = rng.u32(1..40);
        let height = rng.u32(1..40);
        let bands = rng.u32(1..6);
        let bits = rng.choice([1, 2, 4, 8, 8, 12, 16, 16]).unwrap();
        let colours = if bands >= 3 && rng.bool() { 3 } else { 1 };
        let mut tags = vec![(Tag::PhotometricInterpretation, vec![if colours == 3 { 2 } else { 1 }])];
        tags.extend((bands > colours).then(|| (Tag::ExtraSamples, vec![0; (bands - colours) as usize])));
        // The top rows may be black, so that some chunks are left out.
        let black = rng.u32(..height) * width * bands;
        let samples = (0..width * height * bands).map(|index| if index < black { 0 } else { rng.u32(..1 << bits) });
        Self {
            samples: samples.collect(),
            tile: rng.bool().then(|| (16 * rng.u32(1..3), 16 * rng.u32(1..3))),
            rows_per_strip: rng.u32(1..50),
            planar: rng.bool(),
            big_endian: rng.bool(),
            compressed: rng.bool(),
            width,
            height,
            bands,
            bits,
            tags,
        }
    }

    fn sample(&self, x: u32, y: u32, band: u32) -> u32 {
        let inside = x < self.width && y < self.height;
        if inside { self.samples[((y * self.width + x) * self.bands + band) as usize] } else { 0 }
    }

    fn predicts(&self) -> bool {
        self.compressed && self.bits.is_multiple_of(8)
    }

    fn number(&self, value: u32, bytes: usize) -> Vec<u8> {
        if self.big_endian { value.to_be_bytes()[4 - bytes..].into() } else { value.to_le_bytes()[..bytes].into() }
    }

    fn encode_row(&self, values: Vec<u32>) -> Vec<u8> {
        if self.bits.is_multiple_of(8) {
            return values.into_iter().flat_map(|value| self.number(value, self.bits as usize / 8)).collect();
        }
        let bits_of = |value: u32| (0..self.bits).rev().map(move |bit| (value >> bit & 1) as u8);
        let bits: Vec<u8> = values.into_iter().flat_map(bits_of).collect();
        bits.chunks(8).map(|byte| byte.iter().enumerate().map(|(index, bit)| bit << (7 - index)).sum()).collect()
    }

    /// A chunk of zeros is left out.
    fn chunk(&self, left: u32, top: u32, bands: &[u32]) -> Vec<u8> {
        let (width, height) = self.tile.unwrap_or((self.width, self.rows_per_strip.min(self.height - top)));
        let value = |x: u32, y: u32, band: u32| {
            let before = if self.predicts() && x > left { self.sample(x - 1, y, band) } else { 0 };
            self.sample(x, y, band).wrapping_sub(before)
        };
        let row = |y| (left..left + width).flat_map(|x| bands.iter().map(move |&band| value(x, y, band))).collect();
        let bytes: Vec<u8> = (top..top + height).flat_map(|y| self.encode_row(row(y))).collect();
        match bytes.iter().any(|&byte| byte > 0) {
            false => Vec::new(),
            true if self.compressed => compress_to_vec(&bytes[..], CompressionLevel::Fastest),
            true => bytes,
        }
    }

    fn write(&self) -> Vec<u8> {
        let (chunk_width, chunk_height) = self.tile.unwrap_or((self.width, self.rows_per_strip));
        let bands: Vec<u32> = (0..self.bands).collect();
        // The header's eight bytes are filled in last.
        let mut file = vec![0; 8];
        let mut offsets = Vec::new();
        let mut lengths = Vec::new();
        for plane in bands.chunks(if self.planar { 1 } else { bands.len() }) {
            for top in (0..self.height).step_by(chunk_height as usize) {
                for left in (0..self.width).step_by(chunk_width as usize) {
                    let chunk = self.chunk(left, top, plane);
                    offsets.push(if chunk.is_empty() { 0 } else { file.len() as u32 });
                    lengths.push(chunk.len() as u32);
                    file.extend(chunk);
                }
            }
        }
        let mut tags = vec![
            (Tag::ImageWidth, vec![self.width]),
            (Tag::ImageLength, vec![self.height]),
            (Tag::BitsPerSample, vec![self.bits]),
            (Tag::Compression, vec![if self.compressed { 50_000 } else { 1 }]),
            (Tag::PhotometricInterpretation, vec![1]),
            (Tag::SamplesPerPixel, vec![self.bands]),
            (Tag::PlanarConfiguration, vec![1 + u32::from(self.planar)]),
            (Tag::Predictor, vec![1 + u32::from(self.predicts())]),
        ];
        if self.tile.is_some() {
            tags.extend([(Tag::TileWidth, vec![chunk_width]), (Tag::TileLength, vec![chunk_height])]);
            tags.extend([(Tag::TileOffsets, offsets), (Tag::TileByteCounts, lengths)]);
        } else {
            tags.push((Tag::RowsPerStrip, vec![chunk_height]));
            tags.extend([(Tag::StripOffsets, offsets), (Tag::StripByteCounts, lengths)]);
        }
        let tags = tags.into_iter().chain(self.tags.clone()).map(|(tag, values)| (tag.to_u16(), values));
        self.add_directory(file, tags.collect())
    }

    fn add_directory(&self, mut file: Vec<u8>, tags: BTreeMap<u16, Vec<u32>>) -> Vec<u8> {
        let mut directory = self.number(tags.len() as u32, 2);
        for (tag, values) in tags {
            let (field_type, width) = if values.iter().all(|&value| value < 1 << 16) { (3, 2) } else { (4, 4) };
            let mut field: Vec<u8> = values.iter().flat_map(|&value| self.number(value, width)).collect();
            if field.len() > 4 {
                let offset = self.number(file.len() as u32, 4);
                file.extend(std::mem::replace(&mut field, offset));
            }
            field.resize(4, 0);
            let count = self.number(values.len() as u32, 4);
            directory.extend([self.number(tag.into(), 2), self.number(field_type, 2), count, field].concat());
        }
        let signature = if self.big_endian { b"MM\0*" } else { b"II*\0" };
        let header = [&signature[..], &self.number(file.len() as u32, 4)].concat();
        [&header, &file[8..], &directory, &[0; 4]].concat()
    }
}

fn decode(file: &[u8]) -> Result<RgbImage> {
    let header = Header::read(file)?;
    if header.decoding_bytes > 32 << 20 {
        return Err(Code::MemoryExceeded.because(""));
    }
    Ok(header.decode(file, &Default::default(), Levels::Full, FaintAlpha::Kept)?.picture.0)
}

#[test]
fn every_way_to_store_bands_gives_the_same_picture() {
    let mut rng = fastrand::Rng::with_seed(41);
    for case in 0..300 {
        let mut tiff = Tiff::random(&mut rng);
        let shown = if tiff.bands >= 3 { [0, 1, 2] } else { [0; 3] };
        let level = |value: u32| (f64::from(value) * 255.0 / f64::from((1 << tiff.bits) - 1)).round() as u8;
        let colour = |x, y| Rgb(shown.map(|band| level(tiff.sample(x, y, band))));
        let expected = RgbImage::from_fn(tiff.width, tiff.height, colour);
        assert!(decode(&tiff.write()).unwrap() == expected, "case {case}");

        tiff.tags.push((Tag::Orientation, vec![6]));
        assert!(decode(&tiff.write()).unwrap() == imageops::rotate90(&expected), "case {case}");
    }
}

#[test]
fn samples_mean_what_the_tags_say() {
    const PHOTOMETRIC: Tag = Tag::PhotometricInterpretation;
    let rgb_and = |extras: &[u32], samples: &[u32]| {
        Tiff::row(samples.len() as u32, 8, samples, &[(PHOTOMETRIC, &[2]), (Tag::ExtraSamples, extras)])
    };
    let on_a_map = |bits: u32, samples: &[u32]| {
        let tags = [(PHOTOMETRIC, &[2][..]), (Tag::ExtraSamples, &[2]), (Tag::GeoKeyDirectoryTag, &[1, 1, 0, 0])];
        Tiff::row(4, bits, samples, &tags)
    };
    let floats = |values: [f32; 3]| Tiff::row(3, 32, &values.map(f32::to_bits), &[(Tag::SampleFormat, &[3])]);
    let palette = |map: &[u32]| Tiff::row(1, 1, &[1], &[(PHOTOMETRIC, &[3]), (Tag::ColorMap, map)]);
    for (name, tiff, colour) in [
        ("near infrared", rgb_and(&[0], &[50, 0, 0, 51]), [50, 0, 0]),
        ("associated alpha", rgb_and(&[1], &[50, 0, 0, 51]), [254, 204, 204]),
        ("unassociated alpha", rgb_and(&[2], &[50, 0, 0, 51]), [214, 204, 204]),
        ("alpha after near infrared", rgb_and(&[0, 2], &[50, 0, 0, 9, 51]), [214, 204, 204]),
        ("near infrared that GDAL calls alpha", on_a_map(8, &[50, 0, 0, 51]), [50, 0, 0]),
        ("faint near infrared of 16 bits", on_a_map(16, &[50 * 257, 0, 0, 3]), [50, 0, 0]),
        ("no data on a map", on_a_map(8, &[50, 0, 0, 0]), [255; 3]),
        ("undeclared alpha", Tiff::row(4, 8, &[50, 0, 0, 51], &[(PHOTOMETRIC, &[2])]), [214, 204, 204]),
        ("grey and alpha", Tiff::row(2, 8, &[50, 51], &[(Tag::ExtraSamples, &[2])]), [214; 3]),
        ("white is zero", Tiff::row(1, 4, &[3], &[(PHOTOMETRIC, &[0])]), [204; 3]),
        ("lowest bit first", Tiff::row(1, 8, &[1], &[(Tag::FillOrder, &[2])]), [128; 3]),
        ("CMYK", Tiff::row(4, 8, &[255, 0, 51, 51], &[(PHOTOMETRIC, &[5])]), [0, 204, 163]),
        ("palette", palette(&[0, 0x1111, 0, 0x2200, 0, 0xffff]), [0x11, 0x22, 0xff]),
        ("palette of 8-bit entries", palette(&[0, 0x11, 0, 0x22, 0, 0xff]), [0x11, 0x22, 0xff]),
        ("floats to 1", floats([0.0, 0.2, 1.0]), [0, 51, 255]),
        ("floats to 255", floats([0.0, 51.0, 200.0]), [0, 51, 200]),
        ("signed", Tiff::row(3, 16, &[0xffff, 6553, 32_767], &[(Tag::SampleFormat, &[2])]), [0, 51, 255]),
    ] {
        assert_eq!(*decode(&tiff.write()).unwrap(), colour, "{name}");
    }
}

#[test]
fn what_cannot_be_read_rightly_is_refused_with_its_cause() {
    for (tags, cause) in [
        (&[(Tag::PhotometricInterpretation, &[8][..])][..], "Lab"),
        (&[(Tag::PhotometricInterpretation, &[6])], "YCbCr"),
        (&[(Tag::Compression, &[6])], "old-style JPEG"),
        (&[(Tag::Compression, &[34_712])], "JPEG 2000"),
        (&[(Tag::SampleFormat, &[6])], "complex"),
        (&[(Tag::Compression, &[5]), (Tag::Predictor, &[3328])], "predictor 3328"),
        (&[(Tag::NewSubfileType, &[1]), (Tag::SubIfd, &[8])], "raw file"),
    ] {
        let error = Header::read(&Tiff::row(3, 8, &[1, 2, 3], tags).write()).unwrap_err();
        assert!(error.code == Code::UnsupportedPicture, "{error}");
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_huge_tile_on_a_small_picture_is_counted_and_refused() {
    let tags = [(Tag::TileWidth, &[1 << 20][..]), (Tag::TileLength, &[1 << 20])];
    let file = Tiff { tile: Some((16, 16)), ..Tiff::row(1, 8, &[1], &tags) }.write();
    let header = Header::read(&file).unwrap();
    assert!(header.decoding_bytes >= 1 << 40);
    assert_eq!(
        header.decode(&file, &Default::default(), Levels::Full, FaintAlpha::Kept).err().unwrap().code,
        Code::PictureTooLarge
    );
}

#[test]
fn a_chunk_that_reaches_past_the_files_end_is_truncated() {
    for compressed in [false, true] {
        let mut tiff = Tiff { compressed, ..Tiff::row(1, 8, &[7; 100], &[]) };
        tiff.tags.push((Tag::StripOffsets, vec![0]));
        tiff.tags[0].1[0] = tiff.write().len() as u32 - 5;
        assert_eq!(decode(&tiff.write()).unwrap_err().code, Code::DamagedPicture);
    }
}

#[test]
fn a_raster_whose_last_chunk_is_cut_short_is_refused_when_it_is_opened() {
    for compressed in [false, true] {
        let mut tiff = Tiff { compressed, width: 50, height: 2, ..Tiff::row(1, 8, &[7; 100], &[]) };
        let open = |tiff: &Tiff| {
            let file: &'static [u8] = tiff.write().leak();
            WindowedTiff::open(Arc::new(file), &Default::default(), Size::new(50, 1), 1, Levels::Full).err()
        };
        assert_eq!(open(&tiff), None);
        tiff.tags.push((Tag::StripOffsets, vec![8, tiff.write().len() as u32 - 5]));
        assert!(open(&tiff).unwrap().message.contains("is truncated;"));
    }
}

#[test]
fn pages_are_counted_without_overviews_or_masks_and_a_loop_ends() {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new_big(&mut file).unwrap();
    for (level, kind) in [(10, 0u32), (20, 1), (30, 2), (40, 4), (50, 0)] {
        let mut page = encoder.new_image::<tiff::encoder::colortype::Gray8>(1, 1).unwrap();
        page.encoder().write_tag(Tag::NewSubfileType, kind).unwrap();
        page.write_data(&[level]).unwrap();
    }
    let mut file = file.into_inner();
    let page = |index| {
        Header::read_page(&file, index)
            .unwrap()
            .decode(&file, &Default::default(), Levels::Full, FaintAlpha::Kept)
            .unwrap()
    };
    assert_eq!(
        [0, 1, 2].map(|index| (page(index).picture.rgb()[0], page(index).warnings.len())),
        [(10, 0), (30, 0), (50, 0)]
    );
    assert!(Header::read_page(&file, 3).is_err());
    let whole =
        Header::read(&file).unwrap().decode(&file, &Default::default(), Levels::Full, FaintAlpha::Kept).unwrap();
    assert!(whole.warnings[0].message.contains("2 of the TIFF's 3 pages"), "{:?}", whole.warnings);

    let last = super::pages(Cursor::new(&file)).unwrap()[2] as usize;
    let link = last + 8 + 20 * usize::from(file[last].max(file[last + 7]));
    file.copy_within(8..16, link);
    assert_eq!(Header::read(&file).unwrap().pages, 3);
    let mut rng = fastrand::Rng::with_seed(43);
    for _ in 0..3000 {
        let mut damaged = file.clone();
        let position = rng.usize(..file.len() - 8);
        damaged[position..position + rng.usize(1..9)].fill(rng.choice([0, 1, 255]).unwrap());
        assert!(super::count_pages(Cursor::new(damaged)) < 20);
    }
}

#[test]
fn no_value_of_any_tag_causes_a_panic() {
    let mut rng = fastrand::Rng::with_seed(42);
    let mut decoded = 0;
    for _ in 0..1500 {
        let mut tiff = Tiff::random(&mut rng);
        for _ in 0..rng.usize(1..4) {
            let tag = rng.choice([256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 317, 320, 322, 323, 338, 339]);
            let value = [rng.u32(..9), rng.u32(..70), rng.u32(..), u32::MAX][rng.usize(..4)];
            tiff.tags.push((Tag::from_u16_exhaustive(tag.unwrap()), vec![value]));
        }
        // `Header` would hide a panic, so the reader is called directly.
        let file = tiff.write();
        let directory = super::pages(Cursor::new(&file)).unwrap()[0];
        if super::measure(&&file[..], directory).is_ok_and(|extent| extent.reading_bytes < 32 << 20) {
            decoded += usize::from(
                super::read(&file, directory, &Default::default())
                    .is_ok_and(|page| page.raster.into_picture(Levels::Auto).is_some()),
            );
        }
    }
    assert!((50..1500).contains(&decoded), "{decoded}");
}
