//! The page with a real model.

use crate::browser::{STREET_CLIP, run};

#[test]
#[ignore = "needs the real data, ffmpeg, Node.js and Chromium: run scripts/test"]
fn the_pages_blurred_video_hides_the_labelled_people_with_ffmpeg() {
    run(STREET_CLIP);
}
