//! Commands that are killed at random moments, and then run again.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use image::imageops::{FilterType, resize};
use serde_json::Value;

use crate::predict::folder;
use crate::support::clips::{drifting, frames};
use crate::support::{TEST_PNG, files_under, in_repo, pixels, run, seggate, signal, wait_until};

const PICTURES: u32 = 24;

/// The whole lines of a run that was signalled at a random moment, after at least one line and at most `most`.
fn lines_until_killed(folder: &Path, arguments: &[&str], name: &str, most: u32, rng: &mut fastrand::Rng) -> Vec<Value> {
    let printed = folder.join("lines");
    let mut child = seggate(folder).args(arguments).stdout(File::create(&printed).unwrap()).spawn().unwrap();
    let count = rng.usize(1..=most as usize);
    wait_until("it is under way", || fs::read_to_string(&printed).unwrap().lines().count() >= count);
    std::thread::sleep(Duration::from_millis(rng.u64(..400)));
    signal(name, &[child.id()]);
    child.wait().unwrap();
    fs::read_to_string(printed).unwrap().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn write_pictures(folder: &Path) {
    fs::create_dir_all(folder.join("in/deep")).unwrap();
    let source = pixels(TEST_PNG);
    for number in 0..PICTURES {
        let name = format!("in/{}{number}.png", if number % 2 == 0 { "deep/" } else { "" });
        resize(&source, 200 + number, 140, FilterType::Nearest).save(folder.join(name)).unwrap();
    }
}

#[test]
fn a_dataset_has_all_that_was_reported_and_nothing_else_after_a_rerun() {
    let mut rng = fastrand::Rng::with_seed(23);
    for name in ["TERM", "KILL", "KILL", "KILL"] {
        let folder = folder(&[]);
        write_pictures(folder.path());
        let arguments = ["predict", "in", "--dataset=set"];
        let lines = lines_until_killed(folder.path(), &arguments, name, PICTURES / 2, &mut rng);
        let set = files_under(&folder.path().join("set"));
        for line in &lines {
            let stem =
                line["request_info"]["file_id"].as_str().unwrap().trim_start_matches("in").trim_end_matches("png");
            let has = |extension: &str| set.iter().any(|name| name.ends_with(&format!("{stem}{extension}")));
            assert!(
                has("png") && has("txt") && folder.path().join(line["output"].as_str().unwrap()).exists(),
                "{line}"
            );
        }
        fs::write(folder.path().join("other.txt"), "a\nb\nc\nd").unwrap();
        assert!(!run(seggate(folder.path()).args(arguments).arg("--labels=other.txt")).0);

        assert!(run(seggate(folder.path()).args(arguments).arg("--skip-existing")).0);
        let counts = ["set", "outputs"].map(|name| files_under(&folder.path().join(name)).len() as u32);
        assert_eq!(counts, [2 * PICTURES + 1, 2 * PICTURES], "{:?}", files_under(folder.path()));
    }
}

#[test]
fn a_run_that_skips_every_result_still_removes_a_killed_writers_lock() {
    let model = in_repo("models/demo.onnx");
    for command in ["predict", "redact"] {
        let folder = folder(&[]);
        fs::create_dir_all(folder.path().join("in/deep")).unwrap();
        pixels(TEST_PNG).save(folder.path().join("in/deep/a.png")).unwrap();
        let arguments = [command, "in", "--outputs=out", "--skip-existing", "--model", &model];
        assert!(run(seggate(folder.path()).args(arguments)).0);
        let results = files_under(&folder.path().join("out"));

        File::create(folder.path().join("out/deep/.seggate-lock-8527a891e2241369.part")).unwrap();
        let (succeeded, _, log) = run(seggate(folder.path()).args(arguments));
        assert!(succeeded && log.contains("0 done, 1 skipped"), "{log}");
        assert_eq!(files_under(&folder.path().join("out")), results);
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_redaction_has_all_that_was_reported_and_nothing_else_after_a_rerun_with_ffmpeg() {
    let mut rng = fastrand::Rng::with_seed(24);
    let arguments = ["redact", "in", "--outputs=out", "--model", &in_repo("models/demo.onnx")];
    for (name, is_in_video) in [("TERM", false), ("KILL", false), ("TERM", true), ("KILL", true)] {
        let folder = folder(&[]);
        if is_in_video {
            fs::create_dir(folder.path().join("in")).unwrap();
            // The first has the first line, and the second is under way then.
            (0..2).for_each(|number| drifting(&folder.path().join(format!("in/{number}.mp4")), 10, &[]));
        } else {
            write_pictures(folder.path());
        }
        for line in
            lines_until_killed(folder.path(), &arguments, name, if is_in_video { 1 } else { PICTURES / 2 }, &mut rng)
        {
            let result = folder.path().join(line["output"].as_str().unwrap());
            assert!(if is_in_video { frames(&result).len() == 10 } else { image::open(result).is_ok() }, "{line}");
        }
        assert!(run(seggate(folder.path()).args(arguments)).0);
        assert_eq!(files_under(&folder.path().join("out")), files_under(&folder.path().join("in")));
    }
}
