#!/usr/bin/env python3
"""Compares the decoding and resizing of images with Pillow's. Needs numpy and Pillow 12 or older.

A case is an image file, and beside it NAME.WxH.rgba with Pillow's upright pixels at that size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, __version__

ORIENTATION_TAG = 0x0112


def picture(random: np.random.Generator, width: int, height: int) -> Image.Image:
    """Gradients under noise, with clear, opaque and partly clear pixels."""
    y, x = np.mgrid[:height, :width]
    gradients = np.dstack([255 * x / width, 255 * y / height, (x + y) % 7 * 42, 500 * x / width - 120])
    return Image.fromarray((gradients + random.normal(0, 30, gradients.shape)).clip(0, 255).astype(np.uint8))


def variants(rgba: Image.Image) -> Iterator[tuple[str, Image.Image, dict[str, Any]]]:
    rgb = rgba.convert("RGB")
    yield "rgb.png", rgb, {}
    yield "alpha.png", rgba, {}
    yield "grey.png", rgb.convert("L"), {}
    yield "grey-alpha.png", rgba.convert("LA"), {}
    yield "grey-16.png", Image.fromarray(np.asarray(rgb.convert("L")).astype(np.uint16) * 257), {}
    yield "one-bit.png", rgb.convert("1"), {}
    yield "palette.png", rgb.quantize(16), {"transparency": 3}
    yield "baseline.jpg", rgb, {}
    yield "progressive.jpg", rgb, {"progressive": True}
    yield "grey.jpg", rgb.convert("L"), {}
    yield "cmyk.jpg", Image.merge("CMYK", rgba.split()), {}
    for orientation, suffix in [*((turn, "jpg") for turn in range(2, 9)), (6, "png")]:
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = orientation
        yield f"exif-{orientation}.{suffix}", rgb, {"exif": exif}
    later_frames = {"save_all": True, "append_images": [rgb.rotate(90)]}
    yield "exif-6.webp", rgb, {"exif": exif}
    yield "lossy.webp", rgba, {}
    yield "lossless.webp", rgba, {"lossless": True}
    yield "animated.webp", rgb, later_frames
    yield "interlaced.gif", rgb.quantize(16), {"transparency": 3, "interlace": True}
    yield "animated.gif", rgb.quantize(16), later_frames


def as_shown(path: Path) -> Image.Image:
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode == "I;16":  # Pillow's own conversion clips where a viewer scales.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB") if image.mode == "CMYK" else image


def write_cases(directory: Path, rounds: int, longest_side: int) -> None:
    random = np.random.default_rng(1)
    for index in range(rounds):
        width, height = (int(side) for side in random.integers(longest_side // 4, longest_side + 1, 2))
        for name, image, options in variants(picture(random, width, height)):
            path = directory / (f"{index}-{name}" if rounds > 1 else name)
            image.save(path, **options)
            shown = as_shown(path)
            size = int(random.integers(2, shown.width + 1)), int(random.integers(2, shown.height + 1))
            expected = shown.resize(size, Image.Resampling.BICUBIC).convert("RGBA")
            path.with_name(f"{path.name}.{size[0]}x{size[1]}.rgba").write_bytes(expected.tobytes())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--check", metavar="TEST_VISION", type=Path, help="run that test program on large cases")
    action.add_argument("--fixtures", metavar="DIR", type=Path, help="write the small cases of tests/data/images")
    arguments = parser.parse_args()
    if int(__version__.split(".")[0]) > 12:
        parser.error("Pillow 13 filters tall images down first, unlike the versions before it; install 'pillow<13'")
    if arguments.fixtures:
        arguments.fixtures.mkdir(parents=True, exist_ok=True)
        write_cases(arguments.fixtures, rounds=1, longest_side=32)
        return 0
    with tempfile.TemporaryDirectory() as directory:
        write_cases(Path(directory), rounds=6, longest_side=800)
        environment = os.environ | {"WASTE_IMAGE_CASES": directory}
        return subprocess.run([arguments.check.resolve(), "[pillow]"], env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
