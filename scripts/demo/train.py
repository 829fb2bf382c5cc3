"""Trains the demo network on drawn shapes and writes it as ONNX. See models/README.md."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from network import ANCHORS, FIRST_COEFFICIENT, PROTOTYPE_STRIDE, STRIDES, Network
from shapes import CLASSES, Instance, scene
from torch import Tensor
from torch.nn.functional import avg_pool2d, one_hot
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

INPUT_SIZE = 320
# (side, pictures): mostly small pictures, which are cheap; the network is fully convolutional.
BATCHES = ((160, 16), (192, 12), (256, 8), (192, 12), (INPUT_SIZE, 6))
MASKS_PER_INSTANCE = 3


def responsible_rows(instance: Instance, size: int) -> Iterator[int]:
    """The rows that should find the instance: anchors of about its size, in the four nearest cells."""
    x1, y1, x2, y2 = instance.box
    side = max(math.sqrt((x2 - x1) * (y2 - y1)), ANCHORS[0][0])
    first_row = 0
    for stride, anchors in zip(STRIDES, ANCHORS, strict=True):
        cells = size // stride
        left, top = math.floor((x1 + x2) / 2 / stride - 0.5), math.floor((y1 + y2) / 2 / stride - 0.5)
        near = [(x, y) for x in (left, left + 1) for y in (top, top + 1) if 0 <= x < cells and 0 <= y < cells]
        for anchor in anchors:
            if 1 / 1.45 < side / anchor < 1.45:
                yield from (first_row + y * cells + x for x, y in near)
            first_row += cells * cells


def overlap(predicted: Tensor, corners: Tensor) -> Tensor:
    """Generalised IoU of [N, 4] boxes as cx, cy, w, h with [N, 4] boxes as corners."""
    low, high = predicted[:, :2] - predicted[:, 2:] / 2, predicted[:, :2] + predicted[:, 2:] / 2
    shared = (high.minimum(corners[:, 2:]) - low.maximum(corners[:, :2])).clamp(min=0).prod(1)
    union = predicted[:, 2:].prod(1) + (corners[:, 2:] - corners[:, :2]).prod(1) - shared
    hull = (high.maximum(corners[:, 2:]) - low.minimum(corners[:, :2])).prod(1)
    return shared / union - (hull - union) / hull


def mask_loss(instance: Instance, coefficients: Tensor, prototypes: Tensor) -> Tensor:
    """Only the box counts, with a margin: masks are cut to their predicted boxes when served."""
    x1, y1, x2, y2 = (edge // PROTOTYPE_STRIDE for edge in instance.box)
    window = np.s_[..., max(y1 - 2, 0) : y2 + 3, max(x1 - 2, 0) : x2 + 3]
    target = avg_pool2d(torch.from_numpy(instance.mask)[None], PROTOTYPE_STRIDE)[window]
    logits = torch.einsum("nc,chw->nhw", coefficients, prototypes[window])
    return cross_entropy(logits, target.expand_as(logits))


def losses(rows: Tensor, prototypes: Tensor, truth: list[list[Instance]], size: int) -> dict[str, Tensor]:
    found = [(index, one, list(responsible_rows(one, size))) for index, many in enumerate(truth) for one in many]
    pictures = [index for index, _, own in found for _ in own]
    instances = [one for _, one, own in found for _ in own]
    positives = [row for _, _, own in found for row in own]
    chosen = rows[pictures, positives]

    fit = overlap(chosen[:, :4], torch.tensor([one.box for one in instances], dtype=torch.float32))
    objectness = torch.zeros(rows.shape[:2])
    objectness[pictures, positives] = fit.detach().clamp(min=0)
    classes = one_hot(torch.tensor([one.class_id for one in instances]), len(CLASSES)).float()
    coefficients = chosen[:, FIRST_COEFFICIENT:].split([len(own) for _, _, own in found])
    planes = prototypes.unbind()
    masks = [
        mask_loss(one, own[torch.randperm(len(own))[:MASKS_PER_INSTANCE]], planes[index])
        for (index, one, _), own in zip(found, coefficients, strict=True)
    ]
    return {
        "box": 3 * (1 - fit).mean(),
        "objectness": cross_entropy(rows[..., 4], objectness, reduction="sum") / len(positives),
        "class": 2 * cross_entropy(chosen[:, 5:FIRST_COEFFICIENT], classes),
        "mask": 4 * torch.stack(masks).mean(),
    }


def train(steps: int, seed: int) -> Network:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = Network()
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.08)
    for step in range(steps):
        size, count = BATCHES[step % len(BATCHES)]
        scenes = [scene(rng, size) for _ in range(count)]
        images = torch.from_numpy(np.stack([picture for picture, _ in scenes])).permute(0, 3, 1, 2) / 255
        rows, prototypes = network(images)
        parts = losses(rows, prototypes, [instances for _, instances in scenes], size)
        optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(step, *(f"{name} {value:.3f}" for name, value in parts.items()), flush=True)
    network.eval()
    return network


def export(network: Network, path: Path) -> None:
    example = (torch.zeros(1, 3, INPUT_SIZE, INPUT_SIZE),)
    torch.onnx.export(
        network,
        example,
        path,
        input_names=["images"],
        output_names=["output0", "output1"],
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"names": repr(dict(enumerate(CLASSES))), "stride": str(STRIDES[-1])})
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("models/demo.onnx"))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    export(train(args.steps, args.seed), args.output)


if __name__ == "__main__":
    main()
