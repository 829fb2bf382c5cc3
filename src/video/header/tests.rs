use std::io::Cursor;

use super::*;

const SIZE: Size = Size::new(320, 240);

fn read(file: &[u8], container: Container, video: usize) -> Header {
    Header::read(Cursor::new(file), container, video, SIZE)
}

fn boxed(name: &str, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 8).to_be_bytes(), name.as_bytes(), &body].concat()
}

fn numbers(name: &str, values: &[i32]) -> Vec<u8> {
    boxed(name, &[&values.iter().flat_map(|value| value.to_be_bytes()).collect::<Vec<_>>()])
}

fn video_track(more: &[u8]) -> Vec<u8> {
    let table = boxed("stsd", &[&[0; 8], &boxed("hvc1", &[&[0; 78], &boxed("hvcC", &[]), more])]);
    let media = boxed("mdia", &[&boxed("hdlr", &[&[0; 8], b"vide"]), &boxed("minf", &[&boxed("stbl", &[&table])])]);
    boxed("trak", &[&media])
}

/// The sound lasts 2 seconds, at 48,000 ticks each. An edit is its length in milliseconds, and its start in ticks.
fn movie(edits: &[[i32; 2]]) -> Vec<u8> {
    let entries = edits.iter().flat_map(|&[length, start]| [length, start, 1 << 16]);
    let list = numbers("elst", &[0, edits.len() as i32].into_iter().chain(entries).collect::<Vec<_>>());
    let media = boxed("mdia", &[&numbers("mdhd", &[0, 0, 0, 48_000, 96_000]), &boxed("hdlr", &[&[0; 8], b"soun"])]);
    let sound = boxed("trak", &[&boxed("edts", &[&list]), &media]);
    let cropped = video_track(&numbers("clap", &[200, 1, 440, 2, -20, 1, 0, 1]));
    let clock = numbers("mvhd", &[0, 0, 0, 1000, 2000]);
    let index = boxed("moov", &[&clock, &video_track(&numbers("almo", &[0])), &sound, &cropped]);
    [boxed("mdat", &[b"clap"]), index].concat()
}

fn matroska() -> Vec<u8> {
    let element = |id: &[u8], body: &[u8]| [id, &[0x80 | body.len() as u8], body].concat();
    let settings = [(0xcc, 20), (0xdd, 100), (0xaa, 40), (0xb0, 2), (0xba, 1)];
    let settings = settings.map(|(id, value)| element(&[0x54, id], &[value])).concat();
    let entries = [element(&[0xe1], &[]), element(&[0xe0], &[]), element(&[0xe0], &settings)];
    let tracks = element(b"\x16\x54\xae\x6b", &entries.map(|entry| element(&[0xae], &entry)).concat());
    [element(b"\x1a\x45\xdf\xa3", b"head"), b"\x18\x53\x80\x67\xff".into(), element(&[0xec], &[0; 9]), tracks].concat()
}

#[test]
fn each_video_track_has_its_own_crop_and_alpha() {
    let [first, second] = [0, 1].map(|video| read(&movie(&[[2000, 0]]), Container::Mp4, video));
    assert_eq!(first, Header { has_alpha_layer: true, ..Header::default() });
    let crop = Crop { left: 40, top: 10, right: 80, bottom: 10, sample_aspect: None };
    assert_eq!(second, Header { crop: Some(crop), ..Header::default() });

    let crop = Crop { left: 20, top: 0, right: 100, bottom: 40, sample_aspect: Some(2.0) };
    assert_eq!([0, 1].map(|video| read(&matroska(), Container::Matroska, video).crop), [None, Some(crop)]);
}

#[test]
fn sound_is_trimmed_by_a_cut_anywhere_but_not_by_priming_or_a_delay() {
    let is_trimmed = |edits: &[[i32; 2]]| read(&movie(edits), Container::Mp4, 0).may_trim_sound;
    assert!(!is_trimmed(&[[1940, 2112]]) && !is_trimmed(&[[500, -1], [2000, 0]]));
    assert!(is_trimmed(&[[1000, 48_000]]) && is_trimmed(&[[1000, 0]]) && is_trimmed(&[[500, 0], [500, 72_000]]));
}

#[test]
fn a_garbled_header_never_crops_everything() {
    let mut rng = fastrand::Rng::with_seed(58);
    for (whole, container) in [(movie(&[[2000, 0]]), Container::Mp4), (matroska(), Container::Matroska)] {
        for _ in 0..3000 {
            let mut file = whole.clone();
            for _ in 0..rng.usize(1..4) {
                let byte = [0, 1, 0xff, rng.u8(..)][rng.usize(..4)];
                file[rng.usize(..whole.len())] = byte;
            }
            file.truncate(rng.usize(..4 * whole.len()));
            if let Some(Crop { left, top, right, bottom, .. }) = read(&file, container, 1).crop {
                assert!(left + right < SIZE.width && top + bottom < SIZE.height);
            }
        }
    }
}
