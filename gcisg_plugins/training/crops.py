"""Where to cut a training crop, so that only the crop has to be resized."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    out_width: int
    out_height: int


def draw_window(
    width: int,
    height: int,
    crop: int,
    short_edge: int,
    zoom: Sequence[float],
    point: Sequence[float] | None = None,
) -> Window:
    """A square of `crop` pixels of the image as resized to `short_edge` times a random zoom.

    The zoom is log-uniform. The window holds `point` (x, y), if given, away from its rim. It is
    smaller than `crop` only where the resized image is.
    """
    scale = short_edge / min(width, height) * np.exp(np.random.uniform(*np.log(zoom)))
    extents = np.array([width, height])
    sides = np.clip(round(crop / scale), 1, extents)
    if point is None:
        corner = np.random.randint(extents - sides + 1)
    else:
        corner = np.clip(point - sides * np.random.uniform(0.2, 0.8, 2), 0, extents - sides)
    outputs = np.where(sides < extents, crop, np.clip(np.round(sides * scale), 1, crop))
    return Window(*(int(value) for value in (*corner, *sides, *outputs)))
