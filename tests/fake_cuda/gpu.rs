//! The pretended GPUs: their sessions, their memory and their faults. Errors are in ONNX Runtime's own words.

use std::collections::BTreeMap;
use std::env;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::real::Layout;

/// The live CUDA sessions, by their addresses.
static SESSIONS: Mutex<BTreeMap<usize, Session>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub struct Session {
    /// Counted from 0 in the order of creation.
    number: usize,
    pub gpu: usize,
    /// The input of the first run that was admitted, which is when the session took its memory.
    input: Option<Layout>,
}

fn number_in(variable: &str) -> Option<usize> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

pub fn file_exists(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|path| Path::new(&path).exists())
}

pub fn check_device(gpu: usize) -> Result<(), String> {
    match number_in("FAKE_CUDA_GPUS").unwrap_or(1) {
        0 => Err("CUDA failure 100: no CUDA-capable device is detected ; GPU=-1".into()),
        gpus if gpu < gpus => Ok(()),
        gpus => Err(format!("Invalid device ID: {gpu}, must be between 0 (inclusive) and {gpus} (exclusive).")),
    }
}

pub fn check_all_nodes_run_on_cuda() -> Result<(), &'static str> {
    match number_in("FAKE_CUDA_CPU_NODES") {
        Some(1) => Err("This session contains graph nodes that are assigned to the default CPU EP, \
                        but fallback to CPU EP has been explicitly disabled by the user."),
        _ => Ok(()),
    }
}

pub fn add_session(address: usize, gpu: usize) {
    static CREATED: AtomicUsize = AtomicUsize::new(0);
    SESSIONS.lock().insert(address, Session { number: CREATED.fetch_add(1, Ordering::Relaxed), gpu, input: None });
}

pub fn remove_session(address: usize) {
    SESSIONS.lock().remove(&address);
}

pub fn session(address: usize) -> Option<Session> {
    SESSIONS.lock().get(&address).cloned()
}

/// Decides whether a session may run this input, and gives the session its memory on its first run.
pub fn admit(address: usize, input: &Layout) -> Result<(), String> {
    let mut sessions = SESSIONS.lock();
    let Session { number, gpu, input: first } = &sessions[&address];
    if let Some(first) = first.as_ref().filter(|first| first.shape != input.shape) {
        return Err(format!("session {number} got the shape {:?} after {:?}", input.shape, first.shape));
    }
    let others = sessions.values().filter(|other| other.gpu == *gpu && other.number != *number);
    let taken: usize = others.filter_map(|other| other.input.as_ref()).map(Layout::batch).sum();
    let fits = number_in("FAKE_CUDA_PICTURES").is_none_or(|pictures| taken + input.batch() <= pictures);
    if !fits || (input.batch() > 1 && file_exists("FAKE_CUDA_FULL")) {
        return Err(format!("Failed to allocate memory for requested buffer of size {}", input.bytes()));
    }
    sessions.get_mut(&address).unwrap().input = Some(input.clone());
    Ok(())
}

pub fn log_run(session: &Session, input: &Layout, outputs: &[String], refused: bool) {
    let Some(path) = env::var_os("FAKE_CUDA_LOG") else { return };
    let run = serde_json::json!({
        "session": session.number,
        "gpu": session.gpu,
        "shape": input.shape,
        "type": input.element as i32,
        "outputs": outputs,
        "refused": refused,
    });
    // One write in append mode keeps the lines of concurrent runs whole.
    let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{run}\n").as_bytes()).unwrap();
}
