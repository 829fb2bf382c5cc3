//! Whole pictures through a backend in this process: retries, replicas and model swaps.

use futures_util::future::join_all;
use seggate_vision::error::Code;

use super::*;
use crate::backend::Backend;
use crate::backend::fake::{FakeBackend, balanced};
use crate::models::Catalog;
use crate::pipeline::{Input, Limits, MIB, Mode};

const LIMITS: Limits = Limits {
    videos: 1,
    cameras: 0,
    backend_wait: Duration::ZERO,
    body_bytes: MIB,
    megapixels: 1,
    tiles: 100,
    deadline: Duration::from_secs(300),
    is_deadline_firm: true,
    memory_bytes: 256 * MIB,
    running: 2,
    mode: Mode::Server { max_queue: 0 },
};

async fn segmenter(backend: Arc<dyn Backend>) -> Arc<Segmenter> {
    Segmenter::new(Catalog::with_backend(backend).await, LIMITS).unwrap()
}

fn black(side: u32) -> Input {
    let mut file = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(side, side).write_to(&mut file, image::ImageFormat::Bmp).unwrap();
    Input::Bytes(file.into_inner().into())
}

async fn run(request: &ModelRequest, input: Input) -> Result<Outcome> {
    request.run(&input.load(&request.segmenter).await?, Needs { masks: false, pixels: false }).await
}

/// The name of the one object that the fake finds, which is right if it sorts first among its names.
async fn name_by(request: &ModelRequest) -> Result<String> {
    let outcome = run(request, black(32)).await?;
    let Segmentation { instances, profile, .. } = &*outcome.segmentation;
    let [instance] = &instances[..] else { panic!("{instances:?}") };
    Ok(instance.class_name(&profile.names))
}

async fn name(segmenter: &Arc<Segmenter>, version: Option<&str>) -> Result<String> {
    name_by(&ModelRequest::open(segmenter, Options { version: version.map(Into::into), ..Options::default() }, "")?)
        .await
}

#[tokio::test(start_paused = true)]
async fn one_request_runs_more_pictures_than_the_queue_has_slots() {
    let segmenter = segmenter(FakeBackend::with_classes(&["cat"])).await;
    let request = ModelRequest::open(&segmenter, Options::default(), "").unwrap();
    assert_eq!(join_all([(); 9].map(|()| name_by(&request))).await, vec![Ok("cat".to_owned()); 9]);
    assert_eq!(segmenter.load().reserved_bytes, 0);
}

#[tokio::test(start_paused = true)]
async fn only_an_unavailable_backend_gets_three_more_tries() {
    for (failure, failures, expected, calls) in [
        (Code::BackendUnavailable, 3, Ok("cat".into()), 4),
        (Code::BackendUnavailable, 4, Err(Code::BackendUnavailable), 4),
        (Code::ModelFailed, 1, Err(Code::BadBackendReply), 1),
    ] {
        let fake = FakeBackend::with_classes(&["cat"]);
        fake.fail_inferences(vec![failure; failures]);
        let result = name(&segmenter(fake.clone()).await, None).await;
        assert_eq!((result.map_err(|error| error.code), fake.inferences()), (expected, calls));
    }
}

/// The clock stands still, so the watcher cannot notice first: the second call is the retry.
#[tokio::test(start_paused = true)]
async fn a_picture_that_meets_another_model_is_run_again_on_it() {
    for version in [None, Some("1")] {
        let fake = FakeBackend::with_classes(&["cat"]);
        let segmenter = segmenter(fake.clone()).await;
        assert_eq!(name(&segmenter, version).await.unwrap(), "cat");
        fake.serve("1", &["dog", "bird"]);
        assert_eq!(name(&segmenter, version).await.unwrap(), "bird");
        assert_eq!(fake.inferences(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn each_version_has_its_own_names() {
    let fake = FakeBackend::with_classes(&["cat", "dog"]);
    fake.serve("2", &["dog", "bird"]);
    let segmenter = segmenter(fake).await;
    assert_eq!(name(&segmenter, Some("1")).await.unwrap(), "cat");
    assert_eq!(name(&segmenter, None).await.unwrap(), "bird");
    assert_eq!(name(&segmenter, Some("3")).await.unwrap_err().code, Code::ModelNotFound);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_fails_costs_no_picture() {
    let fakes = [(); 2].map(|()| FakeBackend::with_classes(&["cat"]));
    let segmenter = segmenter(balanced(&fakes)).await;
    fakes[0].fail_inferences([Code::BackendUnavailable; 9]);
    for _ in 0..4 {
        assert_eq!(name(&segmenter, None).await.unwrap(), "cat");
    }
    assert_eq!(fakes.map(|fake| fake.inferences()), [1, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_new_version_with_the_same_tensors_never_gets_the_old_names() {
    let fake = FakeBackend::with_classes(&["cat", "dog"]);
    let segmenter = segmenter(balanced(std::slice::from_ref(&fake))).await;
    fake.serve("2", &["dog", "cat"]);
    assert_eq!(name(&segmenter, None).await.unwrap(), "cat");
}

#[tokio::test(start_paused = true)]
async fn a_call_counts_as_running_until_the_backend_has_finished_it() {
    let fake = FakeBackend::with_classes(&["cat"]);
    let segmenter = segmenter(fake.clone()).await;
    fake.set_hung(true);
    let give_up = || tokio::time::timeout(Duration::from_secs(1), name(&segmenter, None));
    assert!(give_up().await.is_err());
    // The second one meets its deadline instead.
    assert_eq!(name(&segmenter, None).await.unwrap_err().code, Code::DeadlineExceeded);
    assert_eq!(give_up().await.unwrap().unwrap_err().code, Code::Overloaded);
    assert_eq!((fake.inferences(), segmenter.load().running), (2, 2));

    fake.set_hung(false);
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((segmenter.load().running, segmenter.load().reserved_bytes), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_servers_tiles_run_on_half_of_the_permits() {
    let (fake, segmenter) = with_abandoned_tiles(LIMITS.mode).await;
    assert_eq!((fake.inferences(), segmenter.load().running), (4, 4));
}

#[tokio::test(start_paused = true)]
async fn a_batchs_tiles_run_on_all_permits() {
    let (fake, segmenter) = with_abandoned_tiles(Mode::Batch).await;
    assert_eq!((fake.inferences(), segmenter.load().running), (8, 8));
}

#[tokio::test(start_paused = true)]
async fn abandoned_tiles_stop_counting_once_the_backend_has_finished_them() {
    let (fake, segmenter) = with_abandoned_tiles(LIMITS.mode).await;
    fake.set_hung(false);
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((fake.inferences(), segmenter.load().running, segmenter.load().reserved_bytes), (4, 0, 0));
}

#[test]
fn only_a_batchs_lone_video_gets_all_turns() {
    let frames = |mode, videos| Limits { running: 8, mode, videos, ..LIMITS }.frames_in_flight();
    assert_eq!([frames(Mode::Batch, 1), frames(Mode::Batch, 2), frames(LIMITS.mode, 1)], [8, 4, 4]);
}

/// A hung backend with the calls of a tiled picture whose caller has given up. There are eight run permits.
async fn with_abandoned_tiles(mode: Mode) -> (Arc<FakeBackend>, Arc<Segmenter>) {
    let fake = FakeBackend::with_classes(&["cat"]);
    let limits = Limits { running: 8, mode, ..LIMITS };
    let segmenter = Segmenter::new(Catalog::with_backend(fake.clone()).await, limits).unwrap();
    fake.set_hung(true);
    let options = Options { tile: Tile::Auto { warn: true }, ..Options::default() };
    let request = ModelRequest::open(&segmenter, options, "").unwrap();
    assert!(tokio::time::timeout(Duration::from_secs(1), run(&request, black(200))).await.is_err());
    (fake, segmenter)
}
