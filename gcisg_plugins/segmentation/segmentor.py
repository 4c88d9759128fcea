"""EncoderDecoders that train by a `Recipe`, and predict exactly as the stock one does."""

import copy
import inspect
from typing import Any

import torch
from mmseg.models import EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate

from gcisg_plugins.augment import PixelFormat, image_area
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods import da_layers, entropy_loss
from gcisg_plugins.methods.pooling import ImageSizes
from gcisg_plugins.mm.model import RecipeModel, training_progress
from gcisg_plugins.segmentation.backbone import build_pretrained, weights_source
from gcisg_plugins.segmentation.datasets import pipeline_of
from gcisg_plugins.segmentation.mixing import paste_classes
from gcisg_plugins.training.recipe import DENSE_DEFAULTS, RECIPE_OPTIONS, Recipe

STOCK_OPTIONS = tuple(inspect.signature(EncoderDecoder).parameters)


def pixel_format(preprocessor: Any) -> PixelFormat:
    # The host's pipelines load BGR, and its preprocessor may swap that.
    spellings = ("channel_conversion", "_channel_conversion")  # upstream's, and OneDL's
    bgr = not any(getattr(preprocessor, name, False) for name in spellings)
    if not hasattr(preprocessor, "mean"):
        return PixelFormat((0.0,) * 3, (1.0,) * 3, bgr)
    return PixelFormat(
        preprocessor.mean.flatten().tolist(), preprocessor.std.flatten().tolist(), bgr
    )


def _image_sizes(inputs: Tensor, samples: list[SegDataSample]) -> ImageSizes:
    paddings = [sample.get("padding_size") or (0, 0, 0, 0) for sample in samples]
    return [(inputs.shape[2] - bottom, inputs.shape[3] - right) for _, right, _, bottom in paddings]


@MODELS.register_module()
class StyledEncoderDecoder(RecipeModel, EncoderDecoder):
    """The baseline, and the base of the rest: style changes, DA-layers and target losses.

    It takes `EncoderDecoder`'s options and those of docs/configuration.md. A training batch is
    labelled samples, then any number without `gt_sem_seg`.
    """

    backbone: nn.Module
    decode_head: Any
    extract_feat: Any
    align_corners: bool

    def __init__(self, **options: Any) -> None:
        name = type(self).__name__
        unknown = set(options) - {*STOCK_OPTIONS, *RECIPE_OPTIONS}
        if unknown or isinstance(options.get("decode_head"), list):
            raise ConfigError(
                f"{name} has no option {min(unknown, default='for a list of decode heads')}; it "
                "stands in for EncoderDecoder, not for CascadeEncoderDecoder or other segmentors."
            )
        options = copy.deepcopy(options)
        EncoderDecoder.__init__(self, **{k: options[k] for k in STOCK_OPTIONS if k in options})
        self._backbone_cfg = options["backbone"]  # the host has put `pretrained` into it
        if self.method_name:
            options["method"] = {**DENSE_DEFAULTS[self.method_name], **options.get("method", {})}
            if options["backbone"].get("in_channels", 3) != 3:
                raise ConfigError(f"{name} restyles RGB images; in_channels must be 3.")
        recipe = Recipe(
            self.backbone,
            pixel_format(self.data_preprocessor),
            self.method_name,
            self._load_guide,
            **{key: options[key] for key in RECIPE_OPTIONS if key in options},
        )
        recipe.refuse_geometric_views()
        self.adopt(recipe, "backbone.norm_cfg")
        for head in self._heads().values() if recipe.can_use_target(self) else ():
            if type(head).loss_by_feat is not BaseDecodeHead.loss_by_feat or head.out_channels < 2:
                raise ConfigError(
                    f"{type(head).__name__} cannot learn from a target: that needs a head with "
                    "the stock loss and one output channel per class."
                )

    def init_weights(self) -> None:
        if self.method_name or weights_source(self._backbone_cfg):
            build_pretrained(self._backbone_cfg)  # raises where the host would only warn
        super().init_weights()

    def _load_guide(self, guide: nn.Module) -> None:
        guide.load_state_dict(build_pretrained(self._backbone_cfg).state_dict(), strict=False)

    def unlabelled_dataset(self, folder: str, source: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "UnlabelledSegDataset",
            "data_root": folder,
            "pipeline": pipeline_of(source),
        }

    def _heads(self) -> dict[str, Any]:
        extra = getattr(self, "auxiliary_head", [])
        if isinstance(extra, BaseDecodeHead):
            return {"decode": self.decode_head, "aux": extra}
        return {"decode": self.decode_head, **{f"aux_{n}": head for n, head in enumerate(extra)}}

    def loss(self, inputs: Tensor, data_samples: list[SegDataSample]) -> dict[str, Tensor]:
        recipe, progress = self.recipe, training_progress()
        source = [sample for sample in data_samples if "gt_sem_seg" in sample]
        rows, sizes = len(source), _image_sizes(inputs, data_samples)
        with self.checked_step(len(inputs) - rows):
            if not recipe.uses_target(self, progress):
                inputs, sizes = inputs[:rows], sizes[:rows]
            labels = None
            if len(inputs) > rows and recipe.self_training.is_due(progress):
                inputs, labels = self._with_mixed_targets(inputs, source, sizes)
            with recipe.step(self, inputs, rows, sizes, restyle_target=labels is not None) as step:
                if len(inputs) == rows:
                    losses = super().loss(step.inputs, source)
                else:
                    losses = self._two_domain_losses(step.inputs, source, sizes, labels)
                return losses | recipe.method_losses(step)

    def _two_domain_losses(
        self, inputs: Tensor, source: list[SegDataSample], sizes: ImageSizes, labels: Tensor | None
    ) -> dict[str, Tensor]:
        features, rows = self.extract_feat(inputs), len(source)
        losses: dict[str, Any] = {}
        logits = {}
        for name, head in self._heads().items():
            sees_target = name == "decode" or da_layers(head)  # no other has a target loss
            logits[name] = head(features if sees_target else [maps[:rows] for maps in features])
            terms = head.loss_by_feat(logits[name][:rows], source)
            losses |= {f"{name}.{key}": value for key, value in terms.items()}
        target = logits["decode"][rows:]
        if self.recipe.entropy_weight:
            inside = image_area(inputs[rows:], sizes[rows:])[:, None].float()
            keep = interpolate(inside, target.shape[2:])[:, 0].bool()
            losses["loss_entropy"] = self.recipe.entropy_weight * entropy_loss(target, keep)
        if labels is not None:
            # Not the head's loss: class weights would widen small classes again in each round.
            total = cross_entropy(self._full_size(target, inputs), labels, reduction="sum")
            weight = self.recipe.self_training.weight
            losses["loss_self_training"] = weight * total / labels.sum().clamp(min=1)
        return losses

    def _full_size(self, logits: Tensor, inputs: Tensor) -> Tensor:
        return interpolate(
            logits.float(), inputs.shape[2:], mode="bilinear", align_corners=self.align_corners
        )

    @torch.no_grad()
    def _with_mixed_targets(
        self, inputs: Tensor, source: list[SegDataSample], sizes: ImageSizes
    ) -> tuple[Tensor, Tensor]:
        rows, training = len(source), self.recipe.self_training
        teacher: Any = training.teacher(self)
        with self.recipe.fast_paths(inputs.device):
            logits = teacher.decode_head(teacher.extract_feat(inputs[rows:]))
        labels = training.pseudo_labels(self._full_size(logits, inputs).softmax(1))
        inside = image_area(inputs[rows:], sizes[rows:])[:, None]
        truth = torch.cat([sample.gt_sem_seg.data for sample in source])
        mixed, labels = paste_classes(inputs[:rows], truth, inputs[rows:], labels)
        mixed = mixed.where(inside, inputs[rows:])
        return torch.cat([inputs[:rows], mixed]), labels.where(inside, 0)


@MODELS.register_module()
class GCISGEncoderDecoder(StyledEncoderDecoder):
    method_name = "gcisg"


@MODELS.register_module()
class CSGEncoderDecoder(StyledEncoderDecoder):
    method_name = "csg"


@MODELS.register_module()
class AutoDIALEncoderDecoder(StyledEncoderDecoder):
    requires_da_layers = True
