"""What GCISG and CSG share: a frozen guide, projectors, queues and the patch grid."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods.copies import MovingAverage, frozen_copy
from gcisg_plugins.methods.da_layer import fold_da
from gcisg_plugins.methods.deferred import DeferredParts
from gcisg_plugins.methods.losses import MIN_TEMPERATURE, full_precision
from gcisg_plugins.methods.pooling import ImageSizes, cut_patches, patches_inside, unit
from gcisg_plugins.methods.queue import KeyQueue

GuideLoader = Callable[[nn.Module], None]


def stage_maps(output: Any) -> list[Tensor]:
    """List a backbone's output, whether it is one map, a sequence or a dict, shallowest first."""
    if isinstance(output, Tensor):
        return [output]
    return list(output.values() if isinstance(output, Mapping) else output)


def require_temperature(name: str, value: float) -> None:
    if value < MIN_TEMPERATURE:
        raise ConfigError(f"{name} is {value}, but must be at least {MIN_TEMPERATURE}.")


class GuidedMethod(nn.Module):
    """Base of the methods that hold a student near its pretrained self.

    The student is referred to, not owned: its parameters are not among this module's.
    """

    def __init__(
        self,
        backbone: nn.Module,
        channels: Sequence[int],
        *,
        projected: bool,
        grid: int,
        queue_length: int,
        projection_width: int,
        load_guide: GuideLoader | None,
    ) -> None:
        super().__init__()
        if min(len(channels), grid, queue_length, projection_width) < 1:
            raise ConfigError("The stages, grid, queue length and projection width must be >= 1.")
        self._student = (backbone,)  # a tuple hides it from nn.Module
        self.channels = tuple(channels)
        self.grid = grid
        self._queue_shape = (queue_length, projection_width)
        self._load_guide = load_guide
        self._started = False
        self.projectors = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, projection_width))
            for width in (channels if projected else ())
        )
        self.frozen = DeferredParts()
        if load_guide is None:
            self.frozen.add("guide", self._copy_student())

    @property
    def student(self) -> nn.Module:
        return self._student[0]

    @property
    def guide(self) -> nn.Module:
        if "guide" not in self.frozen:
            guide = self._copy_student()
            if self._load_guide is not None and not self.frozen.has_saved("guide"):
                self._load_guide(guide)
            self.frozen.add("guide", guide)
        return self.frozen["guide"]

    @property
    def queues(self) -> Sequence[KeyQueue]:
        return self.frozen["queues"]

    def start(self) -> None:
        """Build what only training needs, from the student as it is now. Runs once."""
        if not self._started:
            self._build()
            self._started = True

    def _build(self) -> None:
        device = next(self.guide.parameters()).device
        queues = nn.ModuleList(KeyQueue(*self._queue_shape) for _ in self.projectors)
        self.frozen.add("queues", queues.to(device))
        self.frozen.add("key_projectors", frozen_copy(self.projectors))
        self._projector_average = MovingAverage(self.frozen["key_projectors"], self.projectors)

    def _copy_student(self) -> nn.Module:
        # The copies see source images alone, for which a DA-layer is a BatchNorm.
        return frozen_copy(fold_da(self.student, "source"))

    @property
    def _is_training_step(self) -> bool:
        # Detectron2's PreciseBN runs training-mode passes without gradients.
        return self.training and torch.is_grad_enabled()

    def _stages(self, output: Any) -> list[Tensor]:
        maps = stage_maps(output)[-len(self.channels) :]
        if any(each.ndim != 4 for each in maps) or self.channels != tuple(
            each.shape[1] for each in maps
        ):
            raise ConfigError(
                f"channels is {self.channels}, but the backbone's last outputs have shapes "
                f"{[tuple(each.shape) for each in maps]}; they must be (N, channels, H, W)."
            )
        return maps

    def _patches(self, output: Any) -> list[Tensor]:
        return [cut_patches(maps, self.grid) for maps in self._stages(output)]

    def _keeps(self, output: Any, view: Tensor, sizes: ImageSizes | None) -> list[Tensor | None]:
        padded = tuple(view.shape[2:])
        if sizes is None or all(tuple(size) == padded for size in sizes):
            return [None] * len(self.channels)
        return [patches_inside(maps, self.grid, padded, sizes) for maps in self._stages(output)]

    @staticmethod
    def _project(projector: nn.Module, rows: Tensor) -> Tensor:
        with full_precision(rows):
            return unit(projector(rows))

    def _enqueue(self, stage: int, keys: Tensor, keep: Tensor | None, images: int) -> None:
        if self._is_training_step:
            self.queues[stage].push(keys, keep, capacity=images * self.grid**2)
