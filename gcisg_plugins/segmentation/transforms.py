"""Pipeline steps: read files as `gcisg check` does, crop round small classes, fill gaps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmseg.registry import TRANSFORMS

from gcisg_plugins.data import IGNORE, load_image
from gcisg_plugins.training.crops import draw_window

Results = dict[str, Any]


def read_image(results: Results) -> Results:
    """In place of `LoadImageFromFile`, and BGR like it."""
    rgb = results["img"] if "img" in results else load_image(Path(results["img_path"]))
    shape = rgb.shape[:2]
    results.update(img=cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), img_shape=shape, ori_shape=shape)
    return results


class ReadMask:
    """In place of `LoadAnnotations`. An unlabelled image gets a mask that is all ignored."""

    def __init__(self, loaders: Sequence[Callable[[Path], np.ndarray]] = ()) -> None:
        self.loaders = loaders

    def __call__(self, results: Results) -> Results:
        if self.loaders:
            mask = self.loaders[results["set_index"]](Path(results["seg_map_path"]))
        else:
            mask = np.full(results["ori_shape"], IGNORE, np.uint8)
        results["gt_seg_map"] = mask
        results["seg_fields"] = ["gt_seg_map"]
        return results


def without_gaps(mask: np.ndarray, classes: Sequence[int], widest: int) -> np.ndarray:
    """Label as people do: they outline a fence or a tree, where a renderer marks each wire or twig.

    Where classes interleave, the one that is later in `classes` takes the gaps.
    """
    filled, kernel = mask.copy(), np.ones((widest + 1,) * 2, np.uint8)
    # An even kernel has no centre, so the erosion's anchor mirrors the dilation's.
    forth, back = (widest // 2,) * 2, (widest - widest // 2,) * 2
    for label in classes:
        if (region := mask == label).any():
            grown = cv2.dilate(region.view(np.uint8), kernel, anchor=forth)
            filled[cv2.erode(grown, kernel, anchor=back).view(bool)] = label
    return np.where(mask == IGNORE, mask, filled)


@TRANSFORMS.register_module()
class ZoomedCrop:
    """Resize to `short_edge` times a random zoom, and cut a square of `size`.

    A share `on_small_class` of crops holds a pixel of a class drawn from those in the image,
    the smaller ones more often.
    """

    def __init__(
        self,
        size: int,
        short_edge: int,
        zoom: Sequence[float] = (0.75, 2.0),
        on_small_class: float = 0.7,
    ) -> None:
        self.size, self.short_edge, self.zoom = size, short_edge, zoom
        self.on_small_class = on_small_class

    def _point(self, mask: np.ndarray, wanted: int | None) -> tuple[int, int] | None:
        if wanted is None:
            counts = np.bincount(mask[::2, ::2].ravel(), minlength=256)[:IGNORE]
            present = np.flatnonzero(counts)
            if not len(present) or np.random.rand() >= self.on_small_class:
                return None
            odds = counts[present] ** -0.5
            wanted = np.random.choice(present, p=odds / odds.sum())
        row, column = divmod(np.random.choice(np.flatnonzero(mask == wanted)), mask.shape[1])
        return column, row

    def __call__(self, results: Results) -> Results:
        mask = results["gt_seg_map"]
        point = self._point(mask, results.get("wanted_class"))
        left, top, width, height, *size = draw_window(
            mask.shape[1], mask.shape[0], self.size, self.short_edge, self.zoom, point
        )
        window = np.s_[top : top + height, left : left + width]
        smooth = cv2.INTER_AREA if size[0] < width / 1.5 else cv2.INTER_LINEAR
        results["img"] = cv2.resize(results["img"][window], size, interpolation=smooth)
        results["gt_seg_map"] = cv2.resize(
            mask[window], size, interpolation=cv2.INTER_NEAREST_EXACT
        )
        results["img_shape"] = results["img"].shape[:2]
        return results
