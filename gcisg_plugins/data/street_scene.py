"""The geometry of a generated street scene: flat shapes, each with a class and a material."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

SCENE_CLASSES = ("sky", "building", "road", "tree", "car", "person")
OBJECT_CLASSES = ("building", "car", "person", "tree")

Points: TypeAlias = Sequence[tuple[float, float]]


@dataclass
class Shape:
    """A thing in the scene. The first part is its outline; the rest are details inside it."""

    name: str
    parts: list[tuple[str, np.ndarray]]
    """Each part's material and its polygon, n x 2, in pixels."""

    @property
    def outline(self) -> np.ndarray:
        return self.parts[0][1]

    @property
    def bounds(self) -> np.ndarray:
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])


def _box(x0: float, y0: float, x1: float, y1: float) -> Points:
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _arc(x: float, y: float, rx: float, ry: float, start: float = 0, end: float = 360) -> Points:
    angles = np.radians(np.linspace(start, end, 11))
    return list(zip(x + rx * np.cos(angles), y + ry * np.sin(angles), strict=True))


# Templates fill the unit square, with y down. The number is the width for a height of 1.
# fmt: off
_TEMPLATES: dict[str, tuple[float, list[tuple[str, Points]]]] = {
    "car": (2.1, [
        ("paint", [(0, .8), (0, .45), (.14, .38), (.26, 0), (.64, 0), (.8, .38), (1, .48), (1, .8),
                   *_arc(.77, .8, .1, .2, 0, 180), *_arc(.23, .8, .1, .2, 0, 180)]),
        ("glass", [(.21, .38), (.3, .1), (.44, .1), (.44, .38)]),
        ("glass", [(.49, .38), (.49, .1), (.61, .1), (.73, .38)]),
        ("tyre", _arc(.23, .8, .1, .2)),
        ("tyre", _arc(.77, .8, .1, .2)),
    ]),
    "person": (0.42, [
        ("cloth", [*_arc(.5, .1, .24, .1, 130, 410), (.9, .24), (1, .56), (.76, .56), (.84, 1),
                   (.6, 1), (.5, .66), (.4, 1), (.16, 1), (.24, .56), (0, .56), (.1, .24)]),
        ("skin", _arc(.5, .1, .24, .1)),
        ("trousers", [(.24, .56), (.76, .56), (.84, 1), (.6, 1), (.5, .66), (.4, 1), (.16, 1)]),
    ]),
    "tree": (0.65, [
        ("leaves", [*_arc(.5, .34, .5, .34, 102, 438), (.6, 1), (.4, 1)]),
        ("bark", _box(.4, .68, .6, 1)),
    ]),
    "building": (0.75, [
        ("wall", _box(0, 0, 1, 1)),
        *(("glass", _box(x, y, x + .16, y + .14)) for x in (.13, .42, .71) for y in (.1, .38, .66)),
    ]),
}
# fmt: on


def street(rng: np.random.Generator, size: tuple[int, int]) -> list[Shape]:
    """A street with cars and people, far ones small and near ones large, from back to front."""
    width, height = size
    horizon = height * rng.uniform(0.38, 0.52)
    shapes = _backdrop(size, horizon)
    x = -rng.uniform(0, 0.15) * width
    while x < width:
        tall = horizon * rng.uniform(0.45, 0.95)
        shapes.append(_place(rng, "building", x + 0.38 * tall, horizon, tall))
        x += tall * rng.uniform(0.7, 1.4)
    for _ in range(rng.integers(1, 4)):
        tall = horizon * rng.uniform(0.5, 0.9)
        shapes.append(_place(rng, "tree", rng.uniform(0, width), horizon + 0.03 * height, tall))

    movers: list[Shape] = []
    for name in ["car", "person", *rng.choice(["car", "person"], rng.integers(1, 4), p=[0.6, 0.4])]:
        for _ in range(8):
            nearness = rng.uniform() ** 1.7
            tall = height * (0.09 + 0.42 * nearness if name == "car" else 0.16 + 0.42 * nearness)
            ground = horizon + (height - horizon) * (0.15 + 0.83 * nearness)
            margin = min(0.55 * tall * _TEMPLATES[name][0], width / 2)
            shape = _place(rng, str(name), rng.uniform(margin, width - margin), ground, tall)
            # Hardly any overlap, so that a whole outline is also the visible one.
            if all(_overlap(shape, other) < 0.1 for other in movers):
                movers.append(shape)
                break
    return shapes + sorted(movers, key=lambda shape: shape.bounds[3])


def portrait(rng: np.random.Generator, size: tuple[int, int], name: str) -> list[Shape]:
    """One large object near the middle of an empty street."""
    width, height = size
    tall = min(height, width / _TEMPLATES[name][0]) * rng.uniform(0.55, 0.85)
    ground = (height + tall) / 2 + height * rng.uniform(-0.05, 0.05)
    subject = _place(rng, name, width * rng.uniform(0.44, 0.56), ground, tall)
    return [*_backdrop(size, height * rng.uniform(0.35, 0.6)), subject]


def _backdrop(size: tuple[int, int], horizon: float) -> list[Shape]:
    width, height = size
    line = (horizon + height) / 2
    dashes = [
        _box(x, line, x + width / 12, line + height / 100) for x in np.linspace(0, width, 6)[:-1]
    ]
    road = [("asphalt", _box(0, horizon, width, height)), *(("marking", dash) for dash in dashes)]
    return [
        Shape("sky", [("sky", np.array(_box(0, 0, width, height)))]),
        Shape("road", [(material, np.array(points)) for material, points in road]),
    ]


def _place(rng: np.random.Generator, name: str, x: float, ground: float, tall: float) -> Shape:
    aspect, parts = _TEMPLATES[name]
    scale = np.array([tall * aspect * rng.uniform(0.9, 1.1) * rng.choice([-1, 1]), tall])
    origin = np.array([x, ground]) - scale * (0.5, 1)
    return Shape(
        name, [(material, np.array(points) * scale + origin) for material, points in parts]
    )


def _overlap(first: Shape, second: Shape) -> float:
    """The share of the smaller bounding box that the other covers."""
    a, b = first.bounds, second.bounds
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
    return float(shared / min((a[2:] - a[:2]).prod(), (b[2:] - b[:2]).prod()))
