//! All that holds for a folder holds for a bucket.

use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::Method;

use crate::for_both_stores;
use crate::maps::{features, write_raster};
use crate::predict::file_ids;
use crate::support::store::{ACCESS_KEY, SECRET_KEY};
use crate::support::{Reply, Store, TEST_PNG, clips, fake, in_repo, pixels, png, run, wait_until};

const ODD_NAME: &str = "day 1/a+b%20c #é写真";

for_both_stores! {
    fn results_mirror_the_inputs_and_a_second_run_skips_them(store) {
        for name in [&format!("{ODD_NAME}.png"), "a.jpg", "a.png", "bare", ".hidden/b.png"] {
            store.write(&format!("in/{name}"), TEST_PNG);
        }
        store.write("in/notes.txt", b"no picture");
        store.write("in2/other.png", TEST_PNG);
        let flags = ["--format=yolo", "--skip-existing", "--coco", &store.path("out/all.json")];
        let (succeeded, lines, _) = run(&mut store.command("predict", &flags));
        assert!(succeeded && lines[3]["output"] == store.path(&format!("out/{ODD_NAME}.txt")), "{lines:?}");
        assert_eq!(store.list("out"), ["a.jpg.txt", "a.png.txt", "all.json", "bare.txt", &format!("{ODD_NAME}.txt")]);
        store.write("in/bare", &png(image::imageops::flip_vertical(&pixels(TEST_PNG))));
        let (_, lines, _) = run(&mut store.command("predict", &flags[..2]));
        assert_eq!(lines.iter().map(|line| line["skipped"] == true).collect::<Vec<_>>(), [true, true, false, true]);
        assert_eq!(store.list("out").len(), 5);
    }

    fn other_peoples_files_are_set_aside_and_stop_a_redaction(store) {
        store.write("in/a.png", TEST_PNG);
        store.write("out/a-seg.txt", b"mine");
        store.write("out/a.png", b"mine too");
        for conf in ["--conf=0.3", "--conf=0.4"] {
            assert!(run(&mut store.command("predict", &[conf])).0);
        }
        assert_eq!(store.list("out"), ["a-seg.png", "a-seg.txt", "a-seg.txt.before-1", "a.png"]);
        assert_eq!(store.read("out/a-seg.txt.before-1"), b"mine");

        store.write("in/b.png", TEST_PNG);
        let redact = |flag| run(&mut store.command("redact", &["--model", &in_repo("models/demo.onnx"), "--tile=off", "--skip-existing", flag])).1;
        assert_eq!(redact("--render=fill")[0]["code"], "storage_failed");
        let filled = store.read("out/b.png");
        assert!(store.read("out/a.png") == b"mine too" && pixels(&filled) != pixels(TEST_PNG));
        assert_eq!(redact("--render=fill")[1]["skipped"], true);
        assert!(redact("--render=blur")[1]["detections"].is_number() && store.read("out/b.png") != filled);
    }

    fn any_gateway_serves_a_result_and_no_file_id_leaves_its_folder(store) {
        store.write(&format!("in/{ODD_NAME}.png"), TEST_PNG);
        store.write("secret.png", TEST_PNG);
        let [one, other] = [(); 2].map(|()| store.gateway(&[]));
        let url = one.by_file_id(&format!("{ODD_NAME}.png")).json()["overlay_url"].as_str().unwrap().to_owned();
        let whole = other.get(&url);
        assert!(whole.ok("image/png") == store.read(&format!("out/{ODD_NAME}-seg.png")));
        let with = |name, value: &str| Reply::from(other.request(Method::GET, &url).header(name, value));
        let part = with("range", "bytes=10-19");
        assert!(part.status == 206 && part.body == whole.body[10..20]);
        assert_eq!([with("range", "bytes=99999999-").status, with("if-none-match", whole.headers["etag"].to_str().unwrap()).status], [416, 304]);
        for name in ["../secret.png", "/secret.png", "x/../../secret.png", "s3://bucket/secret.png", "%2E%2E/secret.png", "..\\secret.png"] {
            assert!([400, 404].contains(&one.by_file_id(name).status), "{name}");
        }
        other.get("/outputs/..%2Fsecret.png").is_error(404, "file_not_found", "");
    }

    fn an_uploads_result_expires_even_if_its_gateway_is_gone(store) {
        store.write("out/uploads/mine.png", TEST_PNG);
        store.gateway(&[]).post("", TEST_PNG).json();
        assert_eq!(store.list("out").len(), 2);
        let _other = store.gateway(&["--upload-ttl=3"]);
        wait_until("it has expired", || store.list("out") == ["uploads/mine.png"]);
    }

    fn a_raster_is_read_by_ranges(store) {
        let local = store.folder.path().join("raster.tif");
        write_raster(&local, [2000, 2000], &[[900, 1200]]);
        store.write("in/a.tif", &std::fs::read(local).unwrap());
        let flags = ["--format=geojson", "--max-body-mib=1", "--tile=960", "--skip-existing"];
        assert!(run(&mut store.command("predict", &flags)).0);
        assert_eq!(features(&store.read("out/a.geojson")).len(), 6);
        assert_eq!(run(&mut store.command("predict", &flags)).1[0]["skipped"], true);
    }

    fn a_long_result_arrives_whole(store) {
        let mut rng = fastrand::Rng::with_seed(28);
        let noise = image::RgbImage::from_fn(2000, 1600, |_, _| [(); 3].map(|()| rng.u8(..)).into());
        store.write("in/a.png", &png(noise.clone()));
        store.write("out/a-seg.png", b"mine");
        assert!(run(&mut store.command("predict", &["--format=png", "--conf=1"])).0);
        assert!(store.read("out/a-seg.png").len() > 8 << 20 && pixels(&store.read("out/a-seg.png")) == noise);
        assert_eq!(store.read("out/a-seg.png.before-1"), b"mine");
    }
}

#[test]
#[ignore = "needs MinIO and ffmpeg: run scripts/test"]
fn a_video_keeps_its_container_in_minio_with_ffmpeg() {
    let store = Store::in_minio();
    let local = store.folder.path().join("clip.mov");
    clips::drifting(&local, 5, &[]);
    store.write("in/clip.mov", &std::fs::read(local).unwrap());
    assert!(run(&mut store.command("predict", &["--videos"])).0);
    assert!(run(&mut store.command("redact", &["--model", &in_repo("models/demo.onnx")])).0);
    assert_eq!(store.list("out"), ["clip-seg.mp4", "clip.mov"]);
    assert_eq!(&store.read("out/clip.mov")[8..10], b"qt");
    assert_eq!(
        clips::json_lines(&store.gateway(&[]).get("/video?file_id=clip.mov").text("application/x-ndjson"))[5]["done"],
        true
    );
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn what_is_wrong_is_said_before_the_work_and_no_key_is_shown_with_minio() {
    let store = Store::in_minio();
    store.write("in/a.png", TEST_PNG);
    let refusal = |change: &dyn Fn(&mut std::process::Command)| {
        let mut command = store.command("predict", &[]);
        change(command.env("RUST_LOG", "debug"));
        let (succeeded, lines, log) = run(&mut command);
        assert!(
            !succeeded
                && lines.is_empty()
                && ![ACCESS_KEY, SECRET_KEY, "wrong-key"].iter().any(|key| log.contains(key))
        );
        log
    };
    assert!(refusal(&|command| _ = command.env("AWS_SECRET_ACCESS_KEY", "wrong-key")).contains("secret key is wrong"));
    assert!(
        refusal(&|command| _ = command.env("AWS_ACCESS_KEY_ID", "wrong-key")).contains("does not know the access key")
    );
    assert!(refusal(&|command| _ = command.arg("s3://missing/in")).contains("\"missing\" does not exist"));
    assert!(refusal(&|command| _ = command.env("AWS_SKIP_SIGNATURE", "true")).contains("has denied a listing"));
    assert!(refusal(&|command| _ = command.arg("--dataset=s3://bucket/set")).contains("must be a folder"));
    assert_eq!(run(store.command("predict", &[]).arg("s3://bucket/nothing")).1[1]["code"], "file_not_found");

    // Everybody may now read, and still nobody may write.
    store.allow_anyone(&["s3:ListBucket", "s3:GetObject"]);
    assert!(refusal(&|command| _ = command.env("AWS_SKIP_SIGNATURE", "true")).contains("has denied a write"));
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_connection_that_breaks_during_any_call_loses_nothing_in_minio() {
    let store = Store::in_minio();
    (0..9).for_each(|number| store.write(&format!("in/{number}.png"), TEST_PNG));
    let (proxy, replies) = store.breaking_proxy();
    let (succeeded, lines, _) = run(store.command("predict", &["--format=yolo"]).env("AWS_ENDPOINT_URL", proxy));
    assert!(succeeded && replies.load(Ordering::Relaxed) > 27, "{lines:?}");
    assert_eq!(store.list("out"), Vec::from_iter((0..9).map(|number| format!("{number}.txt"))));
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn two_shards_do_each_of_2500_objects_once_through_a_kill_and_an_outage_of_minio() {
    let mut store = Store::in_minio();
    let small = image::imageops::thumbnail(&pixels(TEST_PNG), 96, 64);
    let pictures = [png(small.clone()), png(image::imageops::flip_vertical(&small))];
    (0..2500).for_each(|number| store.write(&format!("in/{number:04}.png"), &pictures[number % 2]));
    let backend = fake::Backend::tiny();
    let flags = ["--format=yolo", "--skip-existing", "--model=fake", "--backend", &backend.start()];
    let start = |store: &Store, shard: &str, name: &str| {
        let lines = std::fs::File::create(store.folder.path().join(name)).unwrap();
        store
            .command("predict", &flags)
            .args(["--shard", shard])
            .stdout(lines)
            .stderr(Stdio::inherit())
            .spawn()
            .unwrap()
    };
    let folder = store.folder.path().to_owned();
    let text_of = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let (mut first, mut second) = (start(&store, "1/2", "first"), start(&store, "2/2", "killed"));
    wait_until("the run is under way", || text_of("killed").lines().count() > 200);
    store.stop();
    std::thread::sleep(Duration::from_secs(5));
    store.start();
    wait_until("the run goes on", || text_of("killed").lines().count() > 400);
    second.kill().and_then(|()| second.wait()).unwrap();
    assert!(start(&store, "2/2", "resumed").wait().unwrap().success() && first.wait().unwrap().success());

    let lines = clips::json_lines(&(text_of("first") + &text_of("resumed")));
    let mut done = file_ids(&lines);
    done.sort();
    assert!(
        done.iter().map(|id| id.to_string()).eq((0..2500).map(|number| store.path(&format!("in/{number:04}.png"))))
    );
    assert!(lines.iter().filter(|line| line["skipped"] == true).count() > 400 && !text_of("killed").contains("error"));
    let clean = Store::on_disk();
    pictures.iter().zip(["in/0.png", "in/1.png"]).for_each(|(picture, name)| clean.write(name, picture));
    assert!(run(&mut clean.command("predict", &flags)).0);
    let expected = ["out/0.txt", "out/1.txt"].map(|name| clean.read(name));
    assert!(expected[0] != expected[1] && store.list("out").len() == 2500);
    assert!((0..2500).all(|number| store.read(&format!("out/{number:04}.txt")) == expected[number % 2]));
}
