"""Makes and judges ONNX files for the tests of int8, with ONNX's and ONNX Runtime's own tools."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image


def opset_12(source, target):
    """In opset 12, Split has its sizes as an attribute. The demo has no Split, so its colours are parted and joined."""
    model = onnx.load(source)
    model.graph.node[0].input[0] = "joined"
    model.graph.node.insert(0, helper.make_node("Concat", ["red", "others"], ["joined"], axis=1))
    model.graph.node.insert(0, helper.make_node("Split", ["images"], ["red", "others"], axis=1, split=[1, 2]))
    for node in model.graph.node:
        if node.op_type == "Reshape":
            del node.attribute[:]
        if node.op_type == "Resize" and not node.input[1]:
            node.input[1] = f"{node.output[0]}/roi"
            model.graph.initializer.append(numpy_helper.from_array(np.zeros(0, np.float32), node.input[1]))
    model.opset_import[0].version = 12
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, target)


def check(source, quantised):
    before, after = onnx.load(source), onnx.load(quantised)
    onnx.checker.check_model(after, full_check=True)
    assert before.metadata_props and after.metadata_props == before.metadata_props
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
    assert all(node.domain == "" for node in after.graph.node)
    weights = [numpy_helper.to_array(one) for one in after.graph.initializer if one.data_type == onnx.TensorProto.INT8]
    assert max(np.abs(one.astype(int)).max() for one in weights) == 63
    assert after.ByteSize() < before.ByteSize() * 0.6


def convolutions(source, target, *photos):
    """Ultralytics quantises only the convolutions, and leaves ONNX Runtime's other settings as they are."""
    from onnxruntime import disable_telemetry_events, quantization

    class Photos(quantization.CalibrationDataReader):
        pictures = (np.asarray(Image.open(photo).convert("RGB").resize((640, 640)), np.float32) for photo in photos)
        feeds = ({"images": picture.transpose(2, 0, 1)[None] / 255} for picture in pictures)

        def get_next(self):
            return next(self.feeds, None)

    disable_telemetry_events()
    others = [node.name for node in onnx.load(source).graph.node if node.op_type != "Conv"]
    quantization.quantize_static(source, target, Photos(), nodes_to_exclude=others)


{"opset-12": opset_12, "check": check, "convolutions": convolutions}[sys.argv[1]](*sys.argv[2:])
