"""The match rate: how much of a model's prediction survives a change of style."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from gcisg_plugins.augment import Style
from gcisg_plugins.training.trained import Detections, Prediction, TrainedModel

MATCH_STYLE = Style(jitter=0.4, hue=0.4, blur=1)
LEAST_SCORE = 0.5
_LEAST_IOU = 0.5


@dataclass(frozen=True)
class Matches:
    """Counts of images, pixels or boxes."""

    kept: int = 0
    total: int = 0

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(self.kept + other.kept, self.total + other.total)

    @property
    def percent(self) -> float | None:
        return 100 * self.kept / self.total if self.total else None


def confident(found: Detections, least_score: float = LEAST_SCORE) -> Detections:
    sure = found.scores >= least_score
    return Detections(found.xyxy[sure], found.labels[sure], found.scores[sure])


def count_matches(
    before: Prediction, after: Prediction, least_score: float = LEAST_SCORE
) -> Matches:
    """How much of `before` is still in `after`. A box can stand in for only one other."""
    if isinstance(before, Detections) and isinstance(after, Detections):
        first, second = confident(before, least_score), confident(after, least_score)
        overlaps = box_iou(torch.as_tensor(first.xyxy), torch.as_tensor(second.xyxy)).numpy()
        agree = (overlaps >= _LEAST_IOU) & (first.labels[:, None] == second.labels)
        return Matches(int(agree[linear_sum_assignment(agree, maximize=True)].sum()), len(agree))
    old, new = np.asarray(before), np.asarray(after)
    if old.ndim == 1:
        return Matches(int(old.argmax() == new.argmax()), 1)
    return Matches(int((old == new).sum()), old.size)


def restyled(image: np.ndarray, style: Style, seed: int) -> np.ndarray:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed the GPUs too
        pixels = style(torch.tensor(image).permute(2, 0, 1)[None].contiguous() / 255)
    return (255 * pixels[0]).round().byte().permute(1, 2, 0).contiguous().numpy()


def _at_input_scale(model: TrainedModel, image: np.ndarray) -> np.ndarray:
    """A blur of one pixel would vanish when the model shrinks a large photograph."""
    scale = min(model.prepare(image).shape[2:]) / min(image.shape[:2])
    size = round(image.shape[1] * scale), round(image.shape[0] * scale)
    return np.array(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))


def match_rate(
    model: TrainedModel,
    images: Iterable[np.ndarray],
    seed: int = 0,
    style: Style = MATCH_STYLE,
    least_score: float = LEAST_SCORE,
) -> Matches:
    """With one seed, every model meets the same change on the same image."""
    seeds, matches = np.random.default_rng(seed), Matches()
    for image in images:
        plain = _at_input_scale(model, image)
        changed = restyled(plain, style, int(seeds.integers(2**32)))
        matches += count_matches(model.predict(plain), model.predict(changed), least_score)
    return matches
