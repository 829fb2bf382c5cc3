//! The real library, and the few of its calls that the stand-in makes itself.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use ort::sys::{
    ONNXTensorElementDataType, ORT_API_VERSION, OrtAllocatorType, OrtApi, OrtApiBase, OrtErrorCode, OrtMemType,
    OrtStatusPtr, OrtValue,
};

pub static BASE: LazyLock<&OrtApiBase> = LazyLock::new(|| unsafe {
    let path = std::env::var("FAKE_CUDA_LIBRARY").expect("FAKE_CUDA_LIBRARY must name ONNX Runtime's library");
    let library = Box::leak(Box::new(libloading::Library::new(&path).expect("FAKE_CUDA_LIBRARY cannot be loaded")));
    &*library.get::<unsafe extern "system" fn() -> *const OrtApiBase>(b"OrtGetApiBase").unwrap()()
});

pub static API: LazyLock<&OrtApi> = LazyLock::new(|| unsafe { &*(BASE.GetApi)(ORT_API_VERSION) });

/// An error is a status that the caller will release.
pub type Outcome<T = ()> = Result<T, OrtStatusPtr>;

pub const SUCCESS: OrtStatusPtr = OrtStatusPtr(null_mut());

pub fn check(status: OrtStatusPtr) -> Outcome {
    if status.0.is_null() { Ok(()) } else { Err(status) }
}

pub fn failure(message: &str) -> OrtStatusPtr {
    let message = CString::new(message).unwrap();
    unsafe { (API.CreateStatus)(OrtErrorCode::ORT_FAIL, message.as_ptr()) }
}

pub unsafe fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// A tensor's element type and shape. The first axis is the batch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    pub element: ONNXTensorElementDataType,
    pub shape: Vec<i64>,
}

impl Layout {
    pub unsafe fn of(tensor: *const OrtValue) -> Outcome<Self> {
        let (mut info, mut rank) = (null_mut(), 0);
        let mut element = ONNXTensorElementDataType::ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
        unsafe {
            check((API.GetTensorTypeAndShape)(tensor, &mut info))?;
            check((API.GetTensorElementType)(info, &mut element))?;
            check((API.GetDimensionsCount)(info, &mut rank))?;
            let mut shape = vec![0; rank];
            check((API.GetDimensions)(info, shape.as_mut_ptr(), rank))?;
            (API.ReleaseTensorTypeAndShapeInfo)(info);
            Ok(Self { element, shape })
        }
    }

    pub fn batch(&self) -> usize {
        self.shape[0] as usize
    }

    pub fn with_batch(&self, batch: usize) -> Self {
        Self { element: self.element, shape: [&[batch as i64], &self.shape[1..]].concat() }
    }

    pub fn bytes(&self) -> usize {
        ort::value::TensorElementType::from(self.element)
            .byte_size(self.shape.iter().product::<i64>() as usize)
            .expect("the tensor must hold numbers")
    }
}

/// A tensor in the stand-in's own memory. malloc aligns the bytes for every element type.
pub struct Tensor {
    pub layout: Layout,
    bytes: Vec<u8>,
}

impl Tensor {
    pub unsafe fn first_row_of(tensor: *const OrtValue) -> Outcome<Self> {
        let mut data: *mut c_void = null_mut();
        unsafe {
            let layout = Layout::of(tensor)?.with_batch(1);
            check((API.GetTensorMutableData)(tensor.cast_mut(), &mut data))?;
            let bytes = match layout.bytes() {
                0 => Vec::new(),
                length => std::slice::from_raw_parts(data.cast(), length).to_vec(),
            };
            Ok(Self { layout, bytes })
        }
    }

    pub fn repeated(&self, times: usize) -> Self {
        Self { layout: self.layout.with_batch(self.layout.batch() * times), bytes: self.bytes.repeat(times) }
    }

    /// A value that borrows the bytes. It must be released before the tensor is dropped, and never written to.
    pub unsafe fn view(&self) -> Outcome<*mut OrtValue> {
        let (mut memory, mut value) = (null_mut(), null_mut());
        let (data, Layout { element, shape }) = (self.bytes.as_ptr().cast_mut().cast(), &self.layout);
        unsafe {
            let allocator = OrtAllocatorType::OrtDeviceAllocator;
            check((API.CreateCpuMemoryInfo)(allocator, OrtMemType::OrtMemTypeDefault, &mut memory))?;
            let create = API.CreateTensorWithDataAsOrtValue;
            let status = create(memory, data, self.bytes.len(), shape.as_ptr(), shape.len(), *element, &mut value);
            (API.ReleaseMemoryInfo)(memory);
            check(status).map(|()| value)
        }
    }
}
