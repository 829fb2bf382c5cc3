"""A runtime for MLServer: the ONNX file that the model's settings name, on ONNX Runtime."""

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.errors import InferenceError
from mlserver.types import InferenceRequest, InferenceResponse
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument


class OnnxModel(MLModel):
    async def load(self) -> bool:
        settings = onnxruntime.SessionOptions()
        # Idle threads must not take the cores from the gateway under test.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri, settings)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        names = [tensor.name for tensor in payload.outputs or self.session.get_outputs()]
        try:
            feed = {tensor.name: NumpyCodec.decode_input(tensor) for tensor in payload.inputs}
            arrays = self.session.run(names, feed)
        except (InvalidArgument, ValueError) as error:
            # MLServer answers this one with 400, and any other with 500.
            raise InferenceError(str(error)) from error
        outputs = list(map(NumpyCodec.encode_output, names, arrays))
        return InferenceResponse(model_name=self.name, model_version=self.version, outputs=outputs)
