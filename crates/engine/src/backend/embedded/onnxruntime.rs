//! ONNX Runtime, loaded from its shared library at start-up.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use half::f16;
use ort::AsPointer;
use ort::environment::Environment;
use ort::ep::cuda::ConvAlgorithmSearch;
use ort::ep::{ArenaExtendStrategy, CPU, CUDA, ExecutionProvider};
use ort::memory::Allocator;
use ort::session::builder::SessionBuilder;
use ort::session::{SessionInputValue, SharedSessionInner};
use ort::value::{DynValue, Outlet, TensorElementType, TensorRef};
use parking_lot::Mutex;
use seggate_vision::tensor::{DataType, Tensor, TensorSpec};

use super::library_path;
use super::session::{Inputs, ModelFile, OutOfMemory, Session, elements};

/// ONNX Runtime has no code for a lack of memory. Its arena, CUDA, and cuDNN or cuBLAS say it in these words.
const OUT_OF_MEMORY: [&str; 3] = ["Failed to allocate memory", "out of memory", "ALLOC_FAILED"];

#[derive(Clone)]
pub struct Library {
    environment: Arc<Environment>,
    path: PathBuf,
}

#[derive(Clone, Copy)]
pub struct CudaSettings {
    pub gpu: u8,
    /// Without this, a graph is refused if any of its nodes has no CUDA kernel.
    pub allows_cpu_nodes: bool,
    /// FP16 convolutions are faster with their channels last.
    pub prefers_channels_last: bool,
}

struct OnnxSession {
    session: ort::session::Session,
    /// Only the CPU's provider may run a session on several threads at once, so a session on a GPU has this lock.
    gpu_turn: Option<Mutex<()>>,
}

impl Library {
    /// A process can load only one ONNX Runtime, with one environment, which all its models therefore share.
    pub fn open(path: Option<&Path>) -> anyhow::Result<Self> {
        static LOADED: Mutex<Option<Library>> = Mutex::new(None);
        let mut loaded = LOADED.lock();
        let library = match &*loaded {
            Some(library) => library,
            None => loaded.insert(Self::load(path)?),
        };
        let is_the_one_named = path.is_none_or(|path| path.canonicalize().ok() == library.path.canonicalize().ok());
        ensure!(is_the_one_named, "this process has loaded {} already", library.path.display());
        Ok(library.clone())
    }

    fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let path =
            path.map(Path::to_owned).or_else(library_path::usual).context("there is no home folder to look in")?;
        ensure!(path.is_file(), "there is no {}; scripts/install-onnxruntime installs it", path.display());
        let path = std::path::absolute(path)?;
        let environment = ort::init_from(&path)?.with_telemetry(false).build()?;
        Ok(Self { environment: Arc::new(environment), path })
    }

    /// Whether this is a build for NVIDIA's GPUs. It says nothing about the machine.
    pub fn has_cuda(&self) -> bool {
        CUDA::is_available().unwrap_or(false)
    }

    pub fn check_gpu(&self, gpu: u8) -> anyhow::Result<()> {
        ensure!(
            self.has_cuda(),
            "{} is for the CPU alone; `pip install 'seggate[cuda]'` brings onnxruntime-gpu and CUDA",
            self.path.display()
        );
        library_path::preload_cuda(&self.path);
        let builder = self.cuda_builder(CudaSettings { gpu, allows_cpu_nodes: true, prefers_channels_last: false });
        builder.map(drop).with_context(|| format!("GPU {gpu} cannot be used; it needs NVIDIA's driver, CUDA and cuDNN"))
    }

    pub fn open_on_cpu(&self, file: &ModelFile, threads: usize, inputs: Inputs) -> anyhow::Result<Box<dyn Session>> {
        let mut builder = self.builder(threads)?;
        if cfg!(target_arch = "x86_64") {
            // On x86, convolutions keep their channels in blocks. SiLU as one fused operator lacks that layout, so every
            // map would be reordered twice, which costs more than the fusion saves.
            builder = builder.with_disabled_optimizers("QuickGeluFusion").map_err(<ort::Error>::from)?;
        }
        if inputs == Inputs::Crops {
            // ONNX Runtime would keep a plan for each size, and the memory of the largest crop.
            let without_arena = CPU::default().with_arena_allocator(false).build();
            builder = builder.with_memory_pattern(false).map_err(<ort::Error>::from)?;
            builder = builder.with_execution_providers([without_arena]).map_err(<ort::Error>::from)?;
        }
        Ok(Box::new(OnnxSession { session: commit(builder, file)?, gpu_turn: None }))
    }

    pub fn open_on_gpu(&self, file: &ModelFile, settings: CudaSettings) -> anyhow::Result<Box<dyn Session>> {
        let session = commit(self.cuda_builder(settings)?, file)?;
        Ok(Box::new(OnnxSession { session, gpu_turn: Some(Mutex::default()) }))
    }

    fn builder(&self, threads: usize) -> ort::Result<SessionBuilder> {
        // ONNX Runtime would otherwise count the host's cores, not the container's, and spin on them between runs.
        let builder = ort::session::Session::builder(&self.environment)?;
        Ok(builder.with_intra_threads(threads)?.with_intra_op_spinning(false)?)
    }

    fn cuda_builder(&self, settings: CudaSettings) -> anyhow::Result<SessionBuilder> {
        let mut cuda = CUDA::default()
            .with_device_id(settings.gpu.into())
            // The exhaustive search finds kernels that are no faster, and takes seven times as long.
            .with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic)
            // A session with one shape never grows, so doubling its arena would only waste memory.
            .with_arena_extend_strategy(ArenaExtendStrategy::SameAsRequested);
        if settings.prefers_channels_last {
            cuda = cuda.with_prefer_nhwc(true);
        }
        let mut builder = self.builder(1)?;
        if !settings.allows_cpu_nodes {
            builder = builder.with_config_entry("session.disable_cpu_ep_fallback", "1").map_err(<ort::Error>::from)?;
        }
        Ok(builder.with_execution_providers([cuda.build().error_on_failure()]).map_err(<ort::Error>::from)?)
    }
}

fn commit(mut builder: SessionBuilder, file: &ModelFile) -> anyhow::Result<ort::session::Session> {
    Ok(match file.path() {
        Some(path) => builder.commit_from_file(path)?,
        None => builder.commit_from_memory(&file.read()?)?,
    })
}

impl Session for OnnxSession {
    fn tensors(&self) -> (Vec<TensorSpec>, Vec<TensorSpec>) {
        (self.session.inputs().iter().map(spec).collect(), self.session.outputs().iter().map(spec).collect())
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        let Ok(metadata) = self.session.metadata() else { return BTreeMap::new() };
        let keys = metadata.custom_keys().unwrap_or_default();
        keys.into_iter().filter_map(|key| metadata.custom(&key).map(|value| (key, value))).collect()
    }

    fn run(&self, input: &Tensor, outputs: &[String]) -> anyhow::Result<Vec<Tensor>> {
        let shape = input.shape().to_vec();
        let view: SessionInputValue = match input.data_type() {
            DataType::Fp16 => TensorRef::from_array_view((shape, elements::<f16>(input)?))?.into(),
            DataType::Uint8 => TensorRef::from_array_view((shape, elements::<u8>(input)?))?.into(),
            _ => TensorRef::from_array_view((shape, elements::<f32>(input)?))?.into(),
        };
        let values = self.run_shared(input.name(), &view, outputs).map_err(|cause| {
            let lacks_memory = OUT_OF_MEMORY.iter().any(|words| cause.to_string().contains(words));
            if lacks_memory && self.gpu_turn.is_some() { cause.context(OutOfMemory) } else { cause }
        })?;
        outputs.iter().zip(values).map(|(name, value)| adopt(name, value, self.session.inner())).collect()
    }
}

impl OnnxSession {
    /// `ort` runs a session only through `&mut`, because not every provider is thread-safe. That would take a copy of
    /// the weights for each core (docs/measurements.md has the cost), so this calls the C interface itself.
    #[expect(unsafe_code)]
    fn run_shared(&self, name: &str, input: &SessionInputValue, outputs: &[String]) -> anyhow::Result<Vec<DynValue>> {
        let input_name = CString::new(name)?;
        let output_names = outputs.iter().map(|name| CString::new(&name[..])).collect::<Result<Vec<_>, _>>()?;
        let output_pointers: Vec<_> = output_names.iter().map(|name| name.as_ptr()).collect();
        let mut values = vec![ptr::null_mut(); outputs.len()];
        let _turn = self.gpu_turn.as_ref().map(Mutex::lock);
        // SAFETY: each list has the length that is passed with it, and all outlive the call. ONNX Runtime allows `Run`
        // on several threads at once with the CPU's provider, and `gpu_turn` keeps other threads out of any other.
        unsafe {
            ort::Error::result_from_status((ort::api().Run)(
                self.session.ptr().cast_mut(),
                ptr::null(),
                &input_name.as_ptr(),
                &input.ptr(),
                1,
                output_pointers.as_ptr(),
                output_pointers.len(),
                values.as_mut_ptr(),
            ))?;
        }
        let own = |value| {
            let value = NonNull::new(value).context("an output is missing")?;
            // SAFETY: a run that succeeds hands over each of its outputs, which lie in the host's memory.
            Ok(unsafe { DynValue::from_ptr(value, Some(&Allocator::default())) })
        };
        values.into_iter().map(own).collect()
    }
}

fn spec(outlet: &Outlet) -> TensorSpec {
    let kind = outlet.dtype();
    let data_type = match kind.tensor_type() {
        Some(TensorElementType::Float32) => DataType::Fp32,
        Some(TensorElementType::Float16) => DataType::Fp16,
        Some(TensorElementType::Uint8) => DataType::Uint8,
        Some(TensorElementType::Int32) => DataType::Int32,
        Some(TensorElementType::Int64) => DataType::Int64,
        other => DataType::Other(other.map_or_else(|| kind.to_string(), |element| element.to_string())),
    };
    TensorSpec::new(outlet.name(), data_type, kind.tensor_shape().map_or(&[], |shape| &shape[..]))
}

/// Wraps the engine's own buffer, which is freed with the tensor.
fn adopt(name: &str, value: DynValue, session: Arc<SharedSessionInner>) -> anyhow::Result<Tensor> {
    /// The buffer is from the session's arena, so the session must outlive it.
    struct Owner(DynValue, #[expect(dead_code)] Arc<SharedSessionInner>);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            let singles = self.0.try_extract_tensor::<f32>().map(|(_, values)| bytemuck::cast_slice(values));
            let halves = |_| self.0.try_extract_tensor::<f16>().map(|(_, values)| bytemuck::cast_slice(values));
            let integers = |_| self.0.try_extract_tensor::<i32>().map(|(_, values)| bytemuck::cast_slice(values));
            let longs = |_| self.0.try_extract_tensor::<i64>().map(|(_, values)| bytemuck::cast_slice(values));
            singles.or_else(halves).or_else(integers).or_else(longs).unwrap_or_default()
        }
    }
    let TensorSpec { data_type, shape, .. } = spec(&Outlet::new(name, value.dtype().clone()));
    let Some(shape) = shape.into_iter().collect() else { bail!("output {name:?} has no shape") };
    Ok(Tensor::new(name, data_type, shape, bytes::Bytes::from_owner(Owner(value, session)))?)
}
