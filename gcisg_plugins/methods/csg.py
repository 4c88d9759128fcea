"""CSG (Chen et al., ICLR 2021): contrast the student with the frozen ImageNet backbone."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gcisg_plugins.methods.guided import GuidedMethod, GuideLoader, require_temperature
from gcisg_plugins.methods.losses import contrastive_loss, full_precision
from gcisg_plugins.methods.pooling import ImageSizes, attention_pool


class CSG(GuidedMethod):
    """CSG's loss, weighted and summed over the backbone's last stages. Used like `GCISG`."""

    def __init__(
        self,
        backbone: nn.Module,
        channels: Sequence[int],
        *,
        weight: float = 0.1,
        grid: int = 1,
        momentum: float = 0.999,
        temperature: float = 0.07,
        queue_length: int = 65536,
        projection_width: int = 128,
        load_guide: GuideLoader | None = None,
    ) -> None:
        require_temperature("temperature", temperature)
        super().__init__(
            backbone,
            channels,
            projected=weight != 0,
            grid=grid,
            queue_length=queue_length,
            projection_width=projection_width,
            load_guide=load_guide,
        )
        self.weight = weight
        self.momentum = momentum
        self.temperature = temperature

    @property
    def needs_other_view(self) -> bool:
        return self.weight != 0

    def forward(
        self,
        features: Any,
        view: Tensor,
        other_view: Tensor,
        image_sizes: ImageSizes | None = None,
    ) -> dict[str, Tensor]:
        """`features` is `backbone(view)`. `image_sizes` are (height, width) before padding."""
        self.start()
        if not self.weight:
            return {}
        if self._is_training_step:
            self._projector_average.update(self.momentum)
        with torch.no_grad():
            guided = self._patches(self.guide(other_view))
            attention = self._patches(self.student(other_view))
        keeps = self._keeps(features, view, image_sizes)
        terms = []
        for stage, patches in enumerate(self._patches(features)):
            with full_precision(patches):
                pooled = attention_pool(patches)
                pooled_guide = attention_pool(guided[stage], attention[stage])
            queries = self._project(self.projectors[stage], pooled)
            keys = self._project(self.frozen["key_projectors"][stage], pooled_guide)
            queue = self.queues[stage].rows
            terms.append(contrastive_loss(queries, keys, queue, self.temperature, keeps[stage]))
            self._enqueue(stage, keys, keeps[stage], len(view))
        return {"loss_contrastive": self.weight * torch.stack(terms).sum()}
