//! Runs that take a GPU's time and next to none of the CPU's: each repeats one recorded picture's answer.

use std::collections::{BTreeMap, HashMap};
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;

use ort::sys::OrtValue;
use parking_lot::{Condvar, Mutex};

use crate::real::{API, Layout, Outcome, Tensor};

/// A call's time is fitted to yolov8n-seg on an H100, which took 4.6 ms for one picture and 7.1 ms for eight.
const TIME_PER_CALL: Duration = Duration::from_micros(4300);
const TIME_PER_PICTURE: Duration = Duration::from_micros(350);
const CALLS_AT_ONCE: usize = 3;

/// One recording serves all sessions whose pictures have the same layout.
static RECORDINGS: LazyLock<Mutex<HashMap<Layout, Recording>>> = LazyLock::new(Mutex::default);

struct Recording {
    picture: Tensor,
    /// By the output's name and the batch size. Entries are never removed, since callers hold views of them.
    answers: HashMap<(String, usize), Tensor>,
}

/// The output `name` for a batch like `input`. On first need, `run` computes that output for the input that it gets.
pub unsafe fn output(
    input: *const OrtValue,
    name: &str,
    run: impl FnOnce(*const OrtValue, &mut *mut OrtValue) -> Outcome,
) -> Outcome<*mut OrtValue> {
    let layout = unsafe { Layout::of(input) }?;
    let (picture_layout, batch) = (layout.with_batch(1), layout.batch());
    let mut recordings = RECORDINGS.lock();
    if !recordings.contains_key(&picture_layout) {
        let picture = unsafe { Tensor::first_row_of(input) }?;
        recordings.insert(picture_layout.clone(), Recording { picture, answers: HashMap::new() });
    }
    let Recording { picture, answers } = recordings.get_mut(&picture_layout).unwrap();
    let (row_key, batch_key) = ((name.to_owned(), 1), (name.to_owned(), batch));
    if !answers.contains_key(&row_key) {
        answers.insert(row_key.clone(), first_row_of_answer(&picture.repeated(batch), run)?);
    }
    if !answers.contains_key(&batch_key) {
        answers.insert(batch_key.clone(), answers[&row_key].repeated(batch));
    }
    unsafe { answers[&batch_key].view() }
}

fn first_row_of_answer(
    pictures: &Tensor,
    run: impl FnOnce(*const OrtValue, &mut *mut OrtValue) -> Outcome,
) -> Outcome<Tensor> {
    let mut answer = null_mut();
    unsafe {
        let input = pictures.view()?;
        let row = run(input, &mut answer).and_then(|()| Tensor::first_row_of(answer));
        (API.ReleaseValue)(input);
        (API.ReleaseValue)(answer);
        row
    }
}

/// Sleeps for as long as this GPU would take over the batch, after waiting for a turn on it.
pub fn take_time(gpu: usize, batch: usize) {
    static CALLS_BY_GPU: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    static CALL_ENDED: Condvar = Condvar::new();

    let mut calls = CALLS_BY_GPU.lock();
    CALL_ENDED.wait_while(&mut calls, |calls| calls.get(&gpu) == Some(&CALLS_AT_ONCE));
    *calls.entry(gpu).or_default() += 1;
    drop(calls);
    std::thread::sleep(TIME_PER_CALL + TIME_PER_PICTURE * batch as u32);
    *CALLS_BY_GPU.lock().entry(gpu).or_default() -= 1;
    CALL_ENDED.notify_all();
}
