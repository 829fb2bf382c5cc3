//! The library's interface, with the demo model, or with a fake where a test must hold the backend's answers back.

use std::time::Duration;

use futures_util::stream;
use seggate_vision::Tile;

use super::*;
use crate::backend::fake::FakeBackend;
use crate::models::Catalog;
use crate::pipeline::machine::MemoryBounds;
use crate::pipeline::{LimitSettings, Settings};

const SHAPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../inputs/test.png");

async fn demo(limits: LimitSettings) -> Arc<Segmenter> {
    Segmenter::open(Settings { limits, ..Settings::default() }).await.unwrap()
}

async fn on_fake(fake: Arc<FakeBackend>) -> Arc<Segmenter> {
    let limits = LimitSettings { max_running: Some(6), ..LimitSettings::default() };
    Segmenter::new(Catalog::with_backend(fake).await, limits.resolve(0, MemoryBounds::of_this_process())).unwrap()
}

fn black(width: u32, height: u32) -> PictureSource {
    PictureSource::rgb(width, height, vec![0; (3 * width * height) as usize]).unwrap()
}

#[tokio::test]
async fn every_form_of_a_picture_gives_the_same_instances() {
    let segmenter = demo(LimitSettings::default()).await;
    let options = segmenter.options();
    let by_path = segmenter.segment(Path::new(SHAPES), &options).await.unwrap();
    assert!(by_path.instances[0].mask.is_some());

    let pixels = image::open(SHAPES).unwrap().into_rgb8();
    let pixels = PictureSource::rgb(pixels.width(), pixels.height(), pixels.into_raw()).unwrap();
    for picture in [std::fs::read(SHAPES).unwrap().into(), pixels] {
        assert_eq!(segmenter.segment(picture, &options).await.unwrap().instances, by_path.instances);
    }
}

#[tokio::test]
async fn a_model_is_opened_from_its_file() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/demo.onnx");
    let segmenter = Segmenter::open(Settings::for_model(file)).await.unwrap();
    assert!(!segmenter.segment(Path::new(SHAPES), &segmenter.options()).await.unwrap().instances.is_empty());
}

#[tokio::test]
async fn a_refusal_names_the_setting_in_place_of_a_flag() {
    let segmenter = demo(LimitSettings { max_megapixels: 1, ..LimitSettings::default() }).await;
    let refusal = segmenter.segment(black(1001, 1000), &Options::default()).await.err().unwrap();
    assert_eq!(refusal.message, "1001x1000 is over the limit of 1 megapixels (max_megapixels)");
}

#[tokio::test]
async fn a_limit_of_zero_is_refused() {
    let limits = LimitSettings { max_running: Some(0), ..LimitSettings::default() };
    let refusal = Segmenter::open(Settings { limits, ..Settings::default() }).await.err().unwrap();
    assert_eq!(refusal.to_string(), "max_running must be above zero");
}

#[test]
fn pixels_that_do_not_fit_their_size_are_refused() {
    for (width, height, length) in [(2, 2, 11), (2, 2, 13), (0, 0, 0), (u32::MAX, u32::MAX, 3)] {
        let refusal = PictureSource::rgb(width, height, vec![0; length]).err();
        assert_eq!(refusal.map(|error| error.code), Some(Code::UnsupportedPicture), "{width}x{height}");
    }
}

#[tokio::test]
async fn options_out_of_their_range_are_refused() {
    let segmenter = on_fake(FakeBackend::with_classes(&["cat"])).await;
    for options in [
        Options { conf: 25.0, ..Options::default() },
        Options { iou: f32::NAN, ..Options::default() },
        Options { tile: Tile::Side(0), ..Options::default() },
        Options { tile_overlap: 1.0, ..Options::default() },
    ] {
        let refusal = segmenter.segment(black(64, 64), &options).await.err();
        assert_eq!(refusal.map(|error| error.code), Some(Code::BadOption), "{:?}", options.changes());
    }
}

#[tokio::test]
async fn a_stream_keeps_each_result_in_its_pictures_place() {
    let segmenter = on_fake(FakeBackend::with_classes(&["cat"])).await;
    let pictures = [black(2000, 2000), Path::new("missing.png").into(), b"text".to_vec().into(), black(32, 32)];
    let results = segmenter.stream(stream::iter(pictures), &Options::default()).await.unwrap();
    let widths: Vec<_> = results.map(|result| result.ok().map(|found| found.size.width)).collect().await;
    assert_eq!(widths, [Some(2000), None, None, Some(32)]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_has_max_running_pictures_in_flight() {
    let fake = FakeBackend::with_classes(&["cat"]);
    let segmenter = on_fake(fake.clone()).await;
    let mut results = segmenter.stream(stream::repeat(black(32, 32)), &Options::default()).await.unwrap();
    fake.set_hung(true);
    assert!(tokio::time::timeout(Duration::from_secs(1), results.next()).await.is_err());
    assert_eq!(fake.inferences(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_is_kept_holds_no_permit() {
    let segmenter = on_fake(FakeBackend::with_classes(&["cat"])).await;
    let _kept = segmenter.segment(black(32, 32), &Options::default()).await.unwrap();
    assert_eq!((segmenter.load().running, segmenter.load().reserved_bytes), (0, 0));
}
