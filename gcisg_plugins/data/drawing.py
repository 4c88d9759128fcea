"""Drawing labels and predictions on RGB arrays. The input is never changed."""

import colorsys
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gcisg_plugins.data.datasets import IGNORE

_GOLDEN_RATIO = 0.618033988749895
_SHADES = ((0.85, 1.0), (0.95, 0.7), (0.45, 0.95))  # saturation and value


def class_palette(n: int) -> np.ndarray:
    """`n` distinct colours, uint8 n x 3. A class keeps its colour whatever `n` is."""
    colours = [
        colorsys.hsv_to_rgb((0.58 + index * _GOLDEN_RATIO) % 1, *_SHADES[index // 3 % 3])
        for index in range(n)
    ]
    return (np.array(colours).reshape(n, 3) * 255).round().astype(np.uint8)


def draw_boxes(
    image: np.ndarray,
    xyxy: Iterable[Iterable[float]],
    labels: Iterable[int],
    class_names: Sequence[str],
    scores: Iterable[float] | None = None,
) -> np.ndarray:
    picture = Image.fromarray(image)
    canvas = ImageDraw.Draw(picture)
    palette = class_palette(len(class_names)).tolist()
    labels = [int(label) for label in labels]
    captions = [class_names[label] for label in labels]
    if scores is not None:
        captions = [f"{name} {float(p):.2f}" for name, p in zip(captions, scores, strict=True)]
    for corners, label, caption in zip(xyxy, labels, captions, strict=True):
        x0, y0, x1, y1 = map(float, corners)
        colour = tuple(palette[label])
        line = max(1, min(picture.size) // 200)
        canvas.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour, width=line)
        _draw_tag(picture, caption, x0, y0, colour)
    return np.array(picture)


def draw_mask(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Blend each class's colour over the image; ignored pixels stay as they are."""
    blended = image // 2 + class_palette(IGNORE + 1)[mask] // 2
    return np.where((mask == IGNORE)[..., None], image, blended)


def draw_caption(image: np.ndarray, text: str) -> np.ndarray:
    """Write `text` in the top left corner."""
    picture = Image.fromarray(image)
    _draw_tag(picture, text, 0, 0, (0, 0, 0))
    return np.array(picture)


def _draw_tag(picture: Image.Image, text: str, x: float, y: float, colour: tuple[int, ...]) -> None:
    """Text on a coloured ground, just above (x, y) or as near to that as fits."""
    canvas = ImageDraw.Draw(picture)
    font = ImageFont.load_default(max(10, min(picture.size) // 40))
    _, _, right, bottom = canvas.textbbox((2, 1), text, font=font)
    x, y = max(0, min(x, picture.width - right - 2)), max(0, y - bottom - 1)
    canvas.rectangle((x, y, x + right + 1, y + bottom), fill=colour)
    is_light = np.dot(colour, (0.3, 0.59, 0.11)) > 140
    canvas.text((x + 2, y), text, fill="black" if is_light else "white", font=font)
