"""Draws inputs/test.png: a composed picture that is no part of the training stream."""

import cv2
import numpy as np
from shapes import coverage, outline

WIDTH, HEIGHT = 960, 640
# name, centre, radius, RGB
SHAPES = (
    ("star", (230, 215), 150, (255, 244, 214)),
    ("ring", (700, 400), 165, (240, 240, 245)),
    ("triangle", (520, 160), 115, (205, 235, 225)),
    ("circle", (365, 465), 100, (250, 215, 205)),
    ("circle", (835, 120), 58, (225, 225, 250)),
    ("star", (130, 520), 72, (215, 235, 255)),
)


def main() -> None:
    rng = np.random.default_rng(2026)
    corners = np.array([[(34, 48, 92), (70, 52, 104)], [(22, 78, 100), (40, 44, 78)]], np.float32)
    picture = np.asarray(cv2.resize(corners, (WIDTH, HEIGHT)), np.float32)
    for name, centre, radius, colour in SHAPES:
        cover = coverage([ring * radius + centre for ring in outline(rng, name)], WIDTH, HEIGHT)
        picture += (np.array(colour, np.float32) - picture) * cover[..., None]
    cv2.imwrite("inputs/test.png", picture.round().astype(np.uint8)[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 9])


if __name__ == "__main__":
    main()
