//! What `seggate redact` leaves in a folder that is about to be published, and its report.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbImage};

use crate::predict::folder;
use crate::redact::{is_black, with_demo};
use crate::support::clips::{codecs, drifting, probe};
use crate::support::{TEST_PNG, files_under, in_repo, pixels, png};

#[test]
fn an_unredacted_copy_is_replaced_and_any_other_file_is_left_and_named() {
    let folder = folder(&["in/copy.png", "in/other.png", "in/old.png", "out/copy.png", "out/old.png.before-1"]);
    let out = folder.path().join("out");
    fs::write(out.join("other.png"), "the user's only copy").unwrap();
    let (succeeded, log) = with_demo(folder.path(), &["in", "--outputs=out"]);
    assert!(
        !succeeded && log.contains("other.png\" is in its result's place") && log.contains("old.png.before-1"),
        "{log}"
    );
    assert_eq!(files_under(&out), ["copy.png", "old.png.before-1", "other.png"]);
    assert!(fs::read(out.join("copy.png")).unwrap() != TEST_PNG);
    assert_eq!(fs::read_to_string(out.join("other.png")).unwrap(), "the user's only copy");

    // A result that someone has touched up is theirs.
    fs::write(out.join("copy.png"), "touched up").unwrap();
    assert!(!with_demo(folder.path(), &["in/copy.png", "--outputs=out", "--margin=0.5"]).0);
    assert_eq!(fs::read_to_string(out.join("copy.png")).unwrap(), "touched up");
}

#[test]
fn a_stricter_run_that_fails_leaves_no_weaker_result() {
    let folder = folder(&["in/a.png"]);
    for failure in ["--max-det=1", "--max-memory-mib=1"] {
        assert!(with_demo(folder.path(), &["in", "--outputs=out", "--classes=star", "--format=jpeg"]).0);
        assert!(!with_demo(folder.path(), &["in", "--outputs=out", failure]).0);
        assert_eq!(files_under(&folder.path().join("out")), [""; 0], "{failure}");
    }
}

#[test]
fn another_days_namesake_is_refused() {
    let folder = folder(&["day1/a.png", "day2/b.png"]);
    fs::copy(in_repo("inputs/astronaut.jpg"), folder.path().join("day2/a.png")).unwrap();
    assert!(with_demo(folder.path(), &["day1", "--outputs=out"]).0);
    let first = fs::read(folder.path().join("out/a.png")).unwrap();
    let (succeeded, log) = with_demo(folder.path(), &["day2", "--outputs=out"]);
    assert!(!succeeded && log.contains("the result of another file"), "{log}");
    assert!(fs::read(folder.path().join("out/a.png")).unwrap() == first && folder.path().join("out/b.png").exists());
}

#[test]
fn only_what_the_same_file_and_settings_made_is_skipped() {
    let folder = folder(&["in/a.png", "in/b.png"]);
    let counts = |flag: &str| with_demo(folder.path(), &["in", "--outputs=out", "--skip-existing", flag]).1;
    assert!(counts("--margin=0.1").contains("2 done, 0 skipped"));
    fs::copy(in_repo("inputs/astronaut.jpg"), folder.path().join("in/b.png")).unwrap();
    assert!(counts("--margin=0.1").contains("1 done, 1 skipped, 0 failed"));
    assert!(counts("--margin=0.2").contains("2 done, 0 skipped"));
}

#[test]
fn another_format_gives_each_picture_a_name_of_its_own() {
    let folder = folder(&["in/a.png", "in/a.jpg", "in/b.tif"]);
    for (format, names) in
        [(ImageFormat::Jpeg, ["a.jpg", "a.png.jpg", "b.jpg"]), (ImageFormat::Png, ["a.jpg.png", "a.png", "b.png"])]
    {
        assert!(with_demo(folder.path(), &["in", "--outputs=out", &format!("--format={format:?}")]).0);
        assert_eq!(files_under(&folder.path().join("out")), names);
        let read = |name| fs::read(folder.path().join("out").join(name)).unwrap();
        assert!(names.iter().all(|name| image::guess_format(&read(name)).unwrap() == format));
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn the_report_shows_only_results_and_the_doubtful_first_and_mute_drops_the_sound_with_ffmpeg() {
    let folder = folder(&["in/a <b>.png"]);
    drifting(&folder.path().join("in/clip.mp4"), 15, &[]);
    fs::write(folder.path().join("in/empty.png"), png(RgbImage::from_pixel(99, 99, [200; 3].into()))).unwrap();
    fs::write(folder.path().join("in/torn.png"), &TEST_PNG[..900]).unwrap();
    assert!(!with_demo(folder.path(), &["in", "--outputs=out", "--report=check.html", "--mute"]).0);
    assert_eq!(codecs(&probe(&folder.path().join("out/clip.mp4"))), ["h264"]);

    let page = fs::read_to_string(folder.path().join("check.html")).unwrap();
    let cards: Vec<&str> = page.split("<figure").skip(1).collect();
    assert!(cards.len() == 5 && cards[0].contains("torn.png") && cards[1].contains("nothing was found"));
    assert!(page.contains("a &lt;b&gt;.png") && page.matches("clip.mp4 at").count() == 2);
    for card in &cards[2..] {
        let thumbnail =
            pixels(&BASE64_STANDARD.decode(card.split("base64,").nth(1).unwrap().split('\'').next().unwrap()).unwrap());
        assert!(is_black(&thumbnail, (thumbnail.width() * 38 / 100, thumbnail.height() * 73 / 100)));
    }
}
