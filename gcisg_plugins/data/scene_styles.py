"""Painting a scene's shapes in the "synthetic" or the "real" style."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from gcisg_plugins.data.street_scene import SCENE_CLASSES, Shape

Style = Literal["synthetic", "real"]

_COLOURS: dict[Style, dict[str, tuple[int, ...]]] = {
    "synthetic": {
        "sky": (0x6EBEFF, 0x82D2FF),
        "asphalt": (0x6E6E78, 0x7D7D87),
        "marking": (0xFFFFFF,),
        "wall": (0xF0C878, 0xE6A08C, 0xC8C8E6, 0xFAE6B4),
        "glass": (0xB4F0FF,),
        "leaves": (0x1EB432, 0x46D23C),
        "bark": (0x8C501E,),
        "paint": (0xE61E1E, 0x1E46E6, 0xFAD200, 0xFF7800),
        "tyre": (0x0A0A0A,),
        "cloth": (0xE628C8, 0x00DCC8, 0xFF4646, 0xF0F028),
        "trousers": (0x1E28A0, 0x281E3C),
        "skin": (0xFFCDA0,),
    },
    "real": {
        "sky": (0xC3C8CD, 0xD7BEA0, 0x96A5B9),
        "asphalt": (0x69645F, 0x78736E, 0x5F6469),
        "marking": (0xB4AA78,),
        "wall": (0x8C5F4B, 0x96918C, 0x6E737D, 0xA59678),
        "glass": (0x37414B, 0x788C9B),
        "leaves": (0x465A32, 0x827832, 0x96642D),
        "bark": (0x463C32,),
        "paint": (0xD2D2D7, 0x963232, 0x324B82, 0x32694B, 0xB4A06E, 0x2D2D37),
        "tyre": (0x1E1E1E,),
        "cloth": (0x32466E, 0x9B463C, 0xC8C3B4, 0x466446, 0xB48C3C),
        "trousers": (0x2D3246, 0x32281E, 0xA0967D),
        "skin": (0xD2A582, 0x8C6446),
    },
}


def paint(
    rng: np.random.Generator, shapes: Sequence[Shape], size: tuple[int, int], style: Style
) -> Image.Image:
    image = Image.new("RGB", size)
    canvas = ImageDraw.Draw(image)
    for shape in shapes:
        colours: dict[str, int] = {}
        for material, polygon in shape.parts:
            choices = _COLOURS[style][material]
            colour = colours.setdefault(material, choices[rng.integers(len(choices))])
            canvas.polygon(polygon.ravel().tolist(), fill=f"#{colour:06x}")
    return _photographed(rng, image) if style == "real" else image


def paint_mask(shapes: Sequence[Shape], size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", size)
    canvas = ImageDraw.Draw(mask)
    for shape in shapes:
        for _, polygon in shape.parts:
            canvas.polygon(polygon.ravel().tolist(), fill=SCENE_CLASSES.index(shape.name))
    return mask


def _photographed(rng: np.random.Generator, image: Image.Image) -> Image.Image:
    """Adds surface texture, uneven light, a colour cast, lens blur and sensor noise."""

    def blotches(cell: int, strength: float) -> np.ndarray:
        grid = rng.standard_normal((image.height // cell + 2, image.width // cell + 2), np.float32)
        smooth = Image.fromarray(grid).resize(image.size, Image.Resampling.BICUBIC)
        return 1 + strength * np.asarray(smooth)

    light = blotches(3, 0.09) * blotches(10, 0.07) * blotches(64, 0.14) * rng.uniform(0.8, 1.15)
    cast = rng.uniform(0.9, 1.1, 3).astype(np.float32)
    lit = _to_image(np.asarray(image) * light[..., None] * cast)
    blurred = np.asarray(lit.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 0.9))))
    return _to_image(blurred + rng.standard_normal(blurred.shape, np.float32) * rng.uniform(3, 7))


def _to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
