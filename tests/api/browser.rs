//! The page and Swagger UI in headless Chromium. The tests themselves are in tests/browser, and each is one here.

mod stack;

use std::process::Command;

use crate::support::{in_repo, output_of};

/// This one needs the real data, and is run with those tests.
pub const STREET_CLIP: &str = "a street clip";

const FILES: [(&str, &str); 8] = [
    ("swagger.test.js", include_str!("../browser/swagger.test.js")),
    ("page.test.js", include_str!("../browser/page.test.js")),
    ("downloads.test.js", include_str!("../browser/downloads.test.js")),
    ("state.test.js", include_str!("../browser/state.test.js")),
    ("moving.test.js", include_str!("../browser/moving.test.js")),
    ("faults.test.js", include_str!("../browser/faults.test.js")),
    ("hiding.test.js", include_str!("../browser/hiding.test.js")),
    ("cameras.test.js", include_str!("../browser/cameras.test.js")),
];

/// Runs the one test whose title starts with these words.
pub fn run(title: &str) {
    let (file, _) = FILES.iter().find(|(_, text)| text.contains(&format!("\ntest(\"{title}"))).unwrap();
    let mut node = Command::new("node");
    node.args(["--test", "--test-reporter=tap", &format!("--test-name-pattern=^{title}")])
        .arg(in_repo(&format!("tests/browser/{file}")))
        .env("SEGGATE_TEST_BINARY", env!("CARGO_BIN_EXE_seggate"));
    let printed = output_of(&mut node);
    assert!(printed.contains("\n# pass 1\n"), "{printed}");
    println!("{printed}");
}

macro_rules! browser_tests {
    ($($name:ident: $title:literal,)*) => {
        $(
            #[test]
            #[ignore = "needs Node.js and Chromium: run scripts/test"]
            fn $name() {
                run($title);
            }
        )*

        #[test]
        fn every_test_of_the_page_is_listed() {
            let titles = [$($title,)* STREET_CLIP];
            assert_eq!(FILES.iter().map(|(_, text)| text.matches("\ntest(").count()).sum::<usize>(), titles.len());
        }
    };
}

browser_tests! {
    upload_filter_and_download: "upload, see, filter",
    tiles: "a large picture",
    highlights: "a mask and its row",
    names_stay_text: "names stay text",
    drop_and_paste: "a picture can be dropped",
    backend_not_ready: "the page says when",
    swagger_ui: "Swagger UI uploads",
    swagger_job_of_a_file: "Swagger's form for /jobs has",
    swagger_job_of_a_file_id: "Swagger's form for /jobs takes",
    swagger_urls: "Swagger's upload forms",
    swagger_on_a_phone: "Swagger UI fits",
    api_key: "the page and Swagger UI can send",
    behind_nginx: "behind nginx",
    restart: "a restart with another model",
    retry_and_hang: "trying again takes",
    downloads_match_the_screen: "downloads hold what",
    refusals: "a file may go",
    picture_downloads_under_every_show_with_ffmpeg: "each download of a picture",
    video_downloads_under_every_show_with_ffmpeg: "each download of a video",
    outage_double_click_and_key: "a result and its downloads outlast",
    zoom_and_misnamed_files_with_ffmpeg: "an enlarged picture",
    video_is_kept_until_the_next_with_ffmpeg: "a video comes back",
    drawing_with_ffmpeg: "figures stay in view",
    camera_keeps_its_counts: "the camera keeps",
    unseen_confidence: "a confidence that was set",
    blur_after_reload_with_ffmpeg: "after a reload, Blur",
    hidden_video_is_withheld_with_ffmpeg: "a hidden video is withheld",
    zone_only_counts_with_ffmpeg: "a zone can count",
    mute_with_ffmpeg: "the sound can be left",
    counts_under_blur_with_ffmpeg: "counts under Blur",
    demo_warning_for_pictures: "hiding a picture with",
    demo_warning_with_ffmpeg: "hiding a video or",
    turned_webp: "a turned WebP",
    demo_and_labels: "the demo offers no photo",
    filters_keyboard_and_phone: "filters outlast",
    video_with_ffmpeg: "a video's result plays",
    hiding_defaults: "hiding has the gateway",
    video_stays_and_counts_with_ffmpeg: "a finished video stays",
    video_is_cancelled_with_ffmpeg: "a running video",
    arrow_and_camera_motion_with_ffmpeg: "a line on the frame",
    proxies: "a proxy's refusals",
    tap_and_zoom: "on a phone a tap",
    command_and_downloads: "the command follows",
    twos: "two files, two EXIF",
    own_port: "with a prefix",
    behind_nginx_the_camera: "the camera is shown",
    camera_needs_a_press: "the camera starts only",
    camera_counts_with_ffmpeg: "the camera's counts",
    listed_cameras_with_ffmpeg: "the server's cameras",
}
