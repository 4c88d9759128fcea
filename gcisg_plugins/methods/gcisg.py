"""GCISG (Nam, Choi and Lee, ECCV 2022): guidance and causal invariance."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods.copies import MovingAverage
from gcisg_plugins.methods.guided import GuidedMethod, GuideLoader, require_temperature
from gcisg_plugins.methods.losses import guidance_loss, invariance_loss
from gcisg_plugins.methods.pooling import POOLINGS, ImageSizes, average_pool, cut_patches


class GCISG(GuidedMethod):
    """GCISG's two losses, weighted and summed over the backbone's last stages.

    Give the optimiser this module's parameters as well as the backbone's. Each training call
    moves the teacher and the queues. docs/methods.md explains the options.

    Args:
        backbone: the student. The guide is a copy of it as it is now, so load it first.
        channels: the widths of the last maps that `backbone` returns.
        load_guide: fills a copy of the backbone with the pretrained weights. With it, the guide
            is built only when training needs it.
    """

    def __init__(
        self,
        backbone: nn.Module,
        channels: Sequence[int],
        *,
        guidance_weight: float = 1.0,
        invariance_weight: float = 1.0,
        pooling: str = "sap",
        grid: int = 1,
        both_directions: bool = False,
        momentum: float = 0.996,
        average_projector: bool = False,
        student_temperature: float = 0.12,
        teacher_temperature: float = 0.04,
        queue_length: int = 65536,
        projection_width: int = 128,
        load_guide: GuideLoader | None = None,
    ) -> None:
        if pooling not in POOLINGS:
            raise ConfigError(f"pooling is {pooling!r}, but must be one of {', '.join(POOLINGS)}.")
        require_temperature("student_temperature", student_temperature)
        require_temperature("teacher_temperature", teacher_temperature)
        super().__init__(
            backbone,
            channels,
            projected=invariance_weight != 0,  # DistributedDataParallel rejects idle parameters
            grid=grid,
            queue_length=queue_length,
            projection_width=projection_width,
            load_guide=load_guide,
        )
        self.guidance_weight = guidance_weight
        self.invariance_weight = invariance_weight
        self.pooling = pooling
        self.both_directions = both_directions
        self.momentum = momentum
        self.average_projector = average_projector
        self.temperatures = (student_temperature, teacher_temperature)

    @property
    def teacher(self) -> nn.Module:
        return self.frozen["teacher"]

    @property
    def needs_other_view(self) -> bool:
        return self.invariance_weight != 0

    def _build(self) -> None:
        super()._build()
        if self.invariance_weight:
            self.frozen.add("teacher", self._copy_student())
            self._teacher_average = MovingAverage(self.teacher, self.student)
            layers = dict(self.student.named_modules())
            self._norm_pairs = [
                (layer, layers[name])
                for name, layer in self.teacher.named_modules()
                if isinstance(layer, _BatchNorm)
            ]

    def forward(
        self,
        features: Any,
        view: Tensor,
        other_view: Tensor,
        image_sizes: ImageSizes | None = None,
    ) -> dict[str, Tensor]:
        """`features` is `backbone(view)`. `image_sizes` are (height, width) before padding."""
        self.start()
        keeps, keys, losses = self._keeps(features, view, image_sizes), [], {}
        # The frozen networks run first, so that their maps and the patches never peak together.
        if self.invariance_weight:
            self._follow_student()
            keys = self._keys(other_view)
        with torch.no_grad():
            targets = self._stages(self.guide(view)) if self.guidance_weight else []
        patches = self._patches(features)
        if self.guidance_weight:
            terms = [
                guidance_loss(student, cut_patches(guide, self.grid), self.pooling, keep)
                for student, guide, keep in zip(patches, targets, keeps, strict=True)
            ]
            losses["loss_guidance"] = self.guidance_weight * torch.stack(terms).sum()
        if self.invariance_weight:
            invariance = self._invariance(patches, keys, view, other_view, keeps)
            losses["loss_invariance"] = self.invariance_weight * invariance
        return losses

    def _invariance(
        self,
        patches: list[Tensor],
        other_keys: list[Tensor],
        view: Tensor,
        other_view: Tensor,
        keeps: list[Tensor | None],
    ) -> Tensor:
        directions = [(self._embed(self.projectors, patches), other_keys)]
        if self.both_directions:
            other_patches = self._patches(self.student(other_view))
            directions.append((self._embed(self.projectors, other_patches), self._keys(view)))
        terms = []
        for stage, keep in enumerate(keeps):
            queue = self.queues[stage].rows
            terms += [
                invariance_loss(queries[stage], keys[stage], queue, *self.temperatures, keep)
                for queries, keys in directions
            ]
            for _, keys in directions:
                self._enqueue(stage, keys[stage], keep, len(view))
        # The views are exchangeable, so twice one direction estimates the sum of both.
        return torch.stack(terms).sum() * (2 / len(directions))

    def _follow_student(self) -> None:
        for own, students in self._norm_pairs:
            if own.training != students.training:
                own.train(students.training)
        if self._is_training_step:
            self._teacher_average.update(self.momentum)
            if self.average_projector:
                self._projector_average.update(self.momentum)

    def _embed(self, projectors: nn.ModuleList, patches: list[Tensor]) -> list[Tensor]:
        return [
            self._project(projector, average_pool(stage))
            for projector, stage in zip(projectors, patches, strict=True)
        ]

    @torch.no_grad()
    def _keys(self, view: Tensor) -> list[Tensor]:
        return self._embed(self.frozen["key_projectors"], self._patches(self.teacher(view)))
