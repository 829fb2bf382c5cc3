"""The demo network: a small feature pyramid whose outputs have the YOLOv5-seg layout."""

import torch
from shapes import CLASSES
from torch import Tensor, nn
from torch.nn.functional import interpolate

STRIDES = (8, 16, 32)
ANCHORS = ((18, 27, 40), (56, 76, 100), (136, 190, 260))  # square sides in pixels, per stride
PROTOTYPES = 32
PROTOTYPE_STRIDE = 4
FIRST_COEFFICIENT = 5 + len(CLASSES)
COLUMNS = FIRST_COEFFICIENT + PROTOTYPES


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class Stage(nn.Module):
    """Halves the resolution, then refines."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shrink = conv(inputs, outputs, stride=2)
        self.refine = conv(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        features = self.shrink(features)
        return features + self.refine(features)


class Merge(nn.Module):
    """Brings coarse features up to the next finer level."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.project = conv(coarse, fine, kernel=1)
        self.blend = conv(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.blend(fine + interpolate(self.project(coarse), scale_factor=2.0))


class Head(nn.Module):
    """One row per anchor and cell: cx, cy, w, h in pixels, then logits, then mask coefficients."""

    def __init__(self, inputs: int, stride: int, anchors: tuple[int, ...]) -> None:
        super().__init__()
        self.stride = stride
        self.anchors = torch.tensor(anchors, dtype=torch.float32).view(1, -1, 1, 1, 1)
        self.predict = nn.Conv2d(inputs, len(anchors) * COLUMNS, 1)
        with torch.no_grad():
            self.predict.get_parameter("bias")[4::COLUMNS] = -5  # almost every cell is background

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = (int(side) for side in features.shape)
        raw = self.predict(features).reshape(batch, -1, COLUMNS, height, width).permute(0, 1, 3, 4, 2)
        cells = torch.tensor([[(x, y) for x in range(width)] for y in range(height)], dtype=torch.float32)
        centre = (raw[..., :2].sigmoid() * 2 + (cells - 0.5)) * self.stride
        size = (raw[..., 2:4].sigmoid() * 2) ** 2 * self.anchors
        return torch.cat([centre, size, raw[..., 4:]], dim=-1).reshape(batch, -1, COLUMNS)


class Network(nn.Module):
    """[B, 3, H, W] in 0..1 to rows [B, N, COLUMNS] and prototypes [B, 32, H/4, W/4]."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv(3, 16, stride=2)
        self.by4, self.by8, self.by16, self.by32 = Stage(16, 24), Stage(24, 40), Stage(40, 56), Stage(56, 56)
        self.context = conv(56, 56)
        self.up16, self.up8, self.up4 = Merge(56, 56), Merge(56, 40), Merge(40, 24)
        self.prototypes = nn.Conv2d(24, PROTOTYPES, 1)
        self.heads = nn.ModuleList(map(Head, (40, 56, 56), STRIDES, ANCHORS))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        by4 = self.by4(self.stem(images))
        by8 = self.by8(by4)
        by16 = self.by16(by8)
        by32 = self.by32(by16)
        by32 = by32 + self.context(by32)
        by16 = self.up16(by32, by16)
        by8 = self.up8(by16, by8)
        rows = torch.cat([head(level) for head, level in zip(self.heads, (by8, by16, by32), strict=True)], dim=1)
        if not self.training:  # the losses want logits; the layout wants probabilities
            scores = rows[..., 4:FIRST_COEFFICIENT].sigmoid()
            rows = torch.cat([rows[..., :4], scores, rows[..., FIRST_COEFFICIENT:]], dim=-1)
        return rows, self.prototypes(self.up4(by8, by4))
