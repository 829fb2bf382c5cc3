//! The entries of the C API that differ from the real library's.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;

use ort::sys::{
    OrtApi, OrtCUDAProviderOptionsV2, OrtEnv, OrtPrepackedWeightsContainer, OrtRunOptions, OrtSession,
    OrtSessionOptions, OrtStatusPtr, OrtValue, os_char,
};
use parking_lot::Mutex;

use crate::real::{API, Layout, Outcome, SUCCESS, check, failure, text};
use crate::{gpu, replay};

const NO_FALLBACK_KEY: &CStr = c"session.disable_cpu_ep_fallback";

/// What has been kept from the real library, by the address of the session options.
static WITHHELD: Mutex<BTreeMap<usize, Withheld>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default)]
struct Withheld {
    gpu: Option<usize>,
    no_fallback: bool,
}

pub fn table() -> OrtApi {
    OrtApi {
        GetAvailableProviders: available_providers,
        ReleaseAvailableProviders: release_providers,
        CreateCUDAProviderOptions: create_cuda_options,
        UpdateCUDAProviderOptions: update_cuda_options,
        ReleaseCUDAProviderOptions: release_cuda_options,
        SessionOptionsAppendExecutionProvider_CUDA_V2: append_cuda,
        AddSessionConfigEntry: add_config_entry,
        CloneSessionOptions: clone_options,
        ReleaseSessionOptions: release_options,
        CreateSession: create_from_file,
        CreateSessionFromArray: create_from_memory,
        CreateSessionWithPrepackedWeightsContainer: create_from_file_sharing,
        CreateSessionFromArrayWithPrepackedWeightsContainer: create_from_memory_sharing,
        ReleaseSession: release_session,
        Run: run,
        ..OrtApi::clone(&API)
    }
}

fn status_of(steps: impl FnOnce() -> Outcome) -> OrtStatusPtr {
    steps().err().unwrap_or(SUCCESS)
}

unsafe extern "system" fn available_providers(names: *mut *mut *mut c_char, count: *mut c_int) -> OrtStatusPtr {
    const NAMES: &[*const c_char] = &[c"CUDAExecutionProvider".as_ptr(), c"CPUExecutionProvider".as_ptr()];
    unsafe { (*names, *count) = (NAMES.as_ptr().cast_mut().cast(), NAMES.len() as c_int) };
    SUCCESS
}

extern "system" fn release_providers(_: *mut *mut c_char, _: c_int) -> OrtStatusPtr {
    SUCCESS
}

/// The stand-in's CUDA options are a boxed `usize`: the GPU's number.
unsafe extern "system" fn create_cuda_options(cuda: *mut *mut OrtCUDAProviderOptionsV2) -> OrtStatusPtr {
    unsafe { *cuda = Box::into_raw(Box::new(0_usize)).cast() };
    SUCCESS
}

unsafe extern "system" fn update_cuda_options(
    cuda: *mut OrtCUDAProviderOptionsV2,
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
) -> OrtStatusPtr {
    let gpu = unsafe { &mut *cuda.cast::<usize>() };
    if let Some(index) = (0..count).find(|&index| unsafe { text(*keys.add(index)) } == "device_id") {
        *gpu = unsafe { text(*values.add(index)) }.parse().expect("device_id must be a number");
    }
    status_of(|| gpu::check_device(*gpu).map_err(|message| failure(&message)))
}

unsafe extern "system" fn release_cuda_options(cuda: *mut OrtCUDAProviderOptionsV2) {
    drop(unsafe { Box::from_raw(cuda.cast::<usize>()) });
}

unsafe extern "system" fn append_cuda(
    options: *mut OrtSessionOptions,
    cuda: *const OrtCUDAProviderOptionsV2,
) -> OrtStatusPtr {
    WITHHELD.lock().entry(options.addr()).or_default().gpu = Some(unsafe { *cuda.cast() });
    SUCCESS
}

unsafe extern "system" fn add_config_entry(
    options: *mut OrtSessionOptions,
    key: *const c_char,
    value: *const c_char,
) -> OrtStatusPtr {
    if unsafe { CStr::from_ptr(key) } != NO_FALLBACK_KEY {
        return unsafe { (API.AddSessionConfigEntry)(options, key, value) };
    }
    WITHHELD.lock().entry(options.addr()).or_default().no_fallback = unsafe { text(value) } == "1";
    SUCCESS
}

fn withheld_from(options: *const OrtSessionOptions) -> Withheld {
    WITHHELD.lock().get(&options.addr()).copied().unwrap_or_default()
}

unsafe extern "system" fn clone_options(
    options: *const OrtSessionOptions,
    copy: *mut *mut OrtSessionOptions,
) -> OrtStatusPtr {
    status_of(|| unsafe {
        check((API.CloneSessionOptions)(options, copy))?;
        let withheld = withheld_from(options);
        WITHHELD.lock().insert((*copy).addr(), withheld);
        Ok(())
    })
}

unsafe extern "system" fn release_options(options: *mut OrtSessionOptions) {
    WITHHELD.lock().remove(&options.addr());
    unsafe { (API.ReleaseSessionOptions)(options) }
}

/// What the four ways to create a session share. `create_real` writes the new session to `session`.
unsafe fn create(
    options: *const OrtSessionOptions,
    session: *mut *mut OrtSession,
    create_real: impl FnOnce() -> OrtStatusPtr,
) -> OrtStatusPtr {
    status_of(|| unsafe {
        let Withheld { gpu, no_fallback } = withheld_from(options);
        if no_fallback && gpu.is_some() {
            gpu::check_all_nodes_run_on_cuda().map_err(failure)?;
        } else if no_fallback {
            check((API.AddSessionConfigEntry)(options.cast_mut(), NO_FALLBACK_KEY.as_ptr(), c"1".as_ptr()))?;
        }
        check(create_real())?;
        if let Some(gpu) = gpu {
            gpu::add_session((*session).addr(), gpu);
        }
        Ok(())
    })
}

unsafe extern "system" fn create_from_file(
    environment: *const OrtEnv,
    path: *const os_char,
    options: *const OrtSessionOptions,
    session: *mut *mut OrtSession,
) -> OrtStatusPtr {
    unsafe { create(options, session, || (API.CreateSession)(environment, path, options, session)) }
}

unsafe extern "system" fn create_from_memory(
    environment: *const OrtEnv,
    model: *const c_void,
    length: usize,
    options: *const OrtSessionOptions,
    session: *mut *mut OrtSession,
) -> OrtStatusPtr {
    unsafe { create(options, session, || (API.CreateSessionFromArray)(environment, model, length, options, session)) }
}

unsafe extern "system" fn create_from_file_sharing(
    environment: *const OrtEnv,
    path: *const os_char,
    options: *const OrtSessionOptions,
    weights: *mut OrtPrepackedWeightsContainer,
    session: *mut *mut OrtSession,
) -> OrtStatusPtr {
    let create_real = API.CreateSessionWithPrepackedWeightsContainer;
    unsafe { create(options, session, || create_real(environment, path, options, weights, session)) }
}

unsafe extern "system" fn create_from_memory_sharing(
    environment: *const OrtEnv,
    model: *const c_void,
    length: usize,
    options: *const OrtSessionOptions,
    weights: *mut OrtPrepackedWeightsContainer,
    session: *mut *mut OrtSession,
) -> OrtStatusPtr {
    let create_real = API.CreateSessionFromArrayWithPrepackedWeightsContainer;
    unsafe { create(options, session, || create_real(environment, model, length, options, weights, session)) }
}

unsafe extern "system" fn release_session(session: *mut OrtSession) {
    gpu::remove_session(session.addr());
    unsafe { (API.ReleaseSession)(session) }
}

/// A CUDA session's first input is taken to be its batch of pictures.
unsafe extern "system" fn run(
    session: *mut OrtSession,
    options: *const OrtRunOptions,
    input_names: *const *const c_char,
    inputs: *const *const OrtValue,
    input_count: usize,
    output_names: *const *const c_char,
    output_count: usize,
    outputs: *mut *mut OrtValue,
) -> OrtStatusPtr {
    status_of(|| unsafe {
        let run_real = |inputs, names, count, outputs| {
            check((API.Run)(session, options, input_names, inputs, input_count, names, count, outputs))
        };
        let Some(on_gpu) = gpu::session(session.addr()) else {
            return run_real(inputs, output_names, output_count, outputs);
        };
        let layout = Layout::of(*inputs)?;
        let names: Vec<String> = (0..output_count).map(|index| text(*output_names.add(index))).collect();
        let admission = gpu::admit(session.addr(), &layout);
        gpu::log_run(&on_gpu, &layout, &names, admission.is_err());
        admission.map_err(|message| failure(&message))?;
        if !gpu::file_exists("FAKE_CUDA_REPLAY") {
            return run_real(inputs, output_names, output_count, outputs);
        }
        for (index, name) in names.iter().enumerate() {
            *outputs.add(index) = replay::output(*inputs, name, |pictures, answer| {
                let recorded_inputs = [&[pictures], &slice::from_raw_parts(inputs, input_count)[1..]].concat();
                run_real(recorded_inputs.as_ptr(), output_names.add(index), 1, answer)
            })?;
        }
        replay::take_time(on_gpu.gpu, layout.batch());
        Ok(())
    })
}
