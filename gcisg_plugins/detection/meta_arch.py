"""R-CNNs that train by a `Recipe`, and predict exactly as the stock one does."""

from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList, Instances
from detectron2.utils.events import get_event_storage
from torch import Tensor, nn

from gcisg_plugins.detection.checkpoints import load_guide, pretrained_part
from gcisg_plugins.detection.config import options_of, pixel_format
from gcisg_plugins.detection.crowding import with_pasted_objects
from gcisg_plugins.detection.norm import add_da_layers, with_batch_norm_for_da
from gcisg_plugins.detection.target import proposal_logits, pseudo_boxes, take_rows
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods import da_layers, entropy_loss
from gcisg_plugins.training.recipe import Recipe

# Detectron2's `align_and_update_state_dicts` matches a file's keys to the ends of the model's,
# and refuses a key that fits both the student and a copy of it.
_SUFFIX = ".training_only"


def _add_suffix(_: nn.Module, state: dict[str, Tensor], prefix: str, __: object) -> None:
    for key in [key for key in state if key.startswith(prefix)]:
        state[key + _SUFFIX] = state.pop(key)


def _strip_suffix(state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for key in [key for key in state if key.startswith(prefix)]:
        state[key.removesuffix(_SUFFIX)] = state.pop(key)


@META_ARCH_REGISTRY.register()
class StyledRCNN(GeneralizedRCNN):
    """The baseline, and the base of the rest: style changes, DA-layers and target losses.

    A training batch is labelled images, then any number without an "instances" key.
    """

    method_name: str | None = None

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(**GeneralizedRCNN.from_config(with_batch_norm_for_da(cfg)))
        add_da_layers(cfg, self.backbone)
        self._max_iter, self._pasted_objects = cfg.SOLVER.MAX_ITER, cfg.INPUT.PASTED_OBJECTS
        self._da_layer_count = len(da_layers(self))
        self.recipe = Recipe(
            pretrained_part(self),
            pixel_format(cfg),
            self.method_name,
            partial(load_guide, cfg),
            method=options_of(cfg.MODEL[self.method_name.upper()]) if self.method_name else None,
            first_view=options_of(cfg.INPUT.FIRST_VIEW),
            second_view=options_of(cfg.INPUT.SECOND_VIEW),
            target_view=options_of(cfg.INPUT.TARGET_VIEW),
            clean_guide=cfg.MODEL.CLEAN_GUIDE,
            entropy_weight=cfg.MODEL.AUTODIAL.ENTROPY_WEIGHT,
            self_training=options_of(cfg.MODEL.SELF_TRAINING),
            bfloat16=cfg.MODEL.BFLOAT16,
            channels_last=cfg.MODEL.CHANNELS_LAST,
            compile_backbone=cfg.MODEL.COMPILE_BACKBONE,
        )
        self.recipe.refuse_geometric_views()
        self.recipe._register_state_dict_hook(_add_suffix)
        self.recipe._register_load_state_dict_pre_hook(_strip_suffix)
        self.to(memory_format=self.recipe.layout)
        if self.recipe.self_training.weight and (cfg.MODEL.MASK_ON or cfg.MODEL.KEYPOINT_ON):
            raise ConfigError("Self-training labels boxes only; turn MODEL.MASK_ON off.")

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if not self.training:
            return self.inference(batched_inputs)
        if len(da_layers(self)) < self._da_layer_count:
            raise ConfigError(
                "DA-layers were replaced by a SyncBN or FrozenBN conversion; drop it, and set "
                "MODEL.AUTODIAL.SYNCHRONISE instead."
            )
        recipe, progress = self.recipe, get_event_storage().iter / self._max_iter
        source = [each for each in batched_inputs if "instances" in each]
        target = [each for each in batched_inputs if "instances" not in each]
        if not recipe.uses_target(self, progress):
            target = []
        labels = []
        if target and recipe.self_training.is_due(progress):
            with recipe.fast_paths(self.device):
                teacher = recipe.self_training.teacher(self)
                labels = pseudo_boxes(teacher, target, recipe.self_training.threshold)
            if self._pasted_objects:
                target, labels = with_pasted_objects(target, labels, self._pasted_objects)

        images, rows = self.preprocess_image(source + target), len(source)
        with recipe.step(self, images.tensor, rows, images.image_sizes, bool(labels)) as step:
            batch = (images, self.backbone(step.inputs))
            truth = [each["instances"].to(self.device) for each in source]
            losses = self._head_losses(*take_rows(*batch, slice(rows)), truth, source)
            losses |= recipe.method_losses(step)
            if target:
                losses |= self._target_losses(*take_rows(*batch, slice(rows, None)), labels, target)
        return losses

    def _head_losses(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        truth: list[Instances],
        records: list[dict[str, Any]],
    ) -> dict[str, Tensor]:
        if self.proposal_generator is None:
            proposals, losses = [each["proposals"].to(self.device) for each in records], {}
        else:
            proposals, losses = self.proposal_generator(images, features, truth)
        losses = self.roi_heads(images, features, proposals, truth)[1] | losses
        is_due = self.vis_period > 0 and get_event_storage().iter % self.vis_period == 0
        if is_due and "instances" in records[0]:
            self.visualize_training(records, proposals)
        return losses

    def _target_losses(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        labels: list[Instances],
        records: list[dict[str, Any]],
    ) -> dict[str, Tensor]:
        losses = {}
        if self.recipe.entropy_weight:
            entropy = entropy_loss(proposal_logits(self, images, features))
            losses["loss_entropy"] = self.recipe.entropy_weight * entropy
        if labels:
            terms = self._head_losses(images, features, labels, records)
            total = torch.stack([term.float() for term in terms.values()]).sum()
            losses["loss_self_training"] = self.recipe.self_training.weight * total
        return losses


@META_ARCH_REGISTRY.register()
class GCISGRCNN(StyledRCNN):
    method_name = "gcisg"


@META_ARCH_REGISTRY.register()
class CSGRCNN(StyledRCNN):
    method_name = "csg"


@META_ARCH_REGISTRY.register()
class AutoDIALRCNN(StyledRCNN):
    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        if not self._da_layer_count:
            raise ConfigError("AutoDIALRCNN has no DA-layer; set MODEL.RESNETS.NORM to DA.")
