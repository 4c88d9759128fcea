"""One training step's views, domain split and extra losses, for any host."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from gcisg_plugins.analysis.similarity import cka_to_guide
from gcisg_plugins.augment import PixelFormat, Style
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods import CSG, GCISG, da_layers, domain_split
from gcisg_plugins.methods.copies import evaluating
from gcisg_plugins.methods.guided import GuideLoader, stage_maps
from gcisg_plugins.methods.pooling import ImageSizes
from gcisg_plugins.training.compiling import CompiledForward
from gcisg_plugins.training.hardware import bfloat16_where_native
from gcisg_plugins.training.self_training import SelfTraining

Options = Mapping[str, Any]
Built = TypeVar("Built")

METHODS: dict[str, Callable[..., Any]] = {"gcisg": GCISG, "csg": CSG}
SECOND_VIEW: Options = {"jitter": 0.4, "hue": 0.4}
TARGET_VIEW: Options = {"jitter": 0.4, "hue": 0.1, "blur": 0.5}
# Where the hosts' defaults depart from the classes', which are the papers'. See docs/results.md.
HOST_DEFAULTS: dict[str, Options] = {
    "gcisg": {"guidance_weight": 0.3, "invariance_weight": 0.1},
    "csg": {},
}
DENSE_DEFAULTS = {name: {"grid": 2, **options} for name, options in HOST_DEFAULTS.items()}


def build(kind: Callable[..., Built], section: str, options: Options | None, *args: Any) -> Built:
    """Call `kind` with a config section's options, naming any that it does not take."""
    known = list(inspect.signature(kind).parameters)[len(args) :]
    if unknown := set(options or ()) - set(known):
        raise ConfigError(f"{section} has no option {min(unknown)!r}; it has {', '.join(known)}.")
    return kind(*args, **(options or {}))


def probe_channels(backbone: nn.Module, stages: int = 2) -> list[int]:
    """The widths of the backbone's last maps, from one pass that changes nothing."""
    side = getattr(backbone, "probe_size", 224)
    with evaluating(backbone):
        output = backbone(next(backbone.parameters()).new_zeros(1, 3, side, side))
    last = stage_maps(output)[-stages:]
    maps = list(takewhile(lambda each: getattr(each, "ndim", 0) == 4, reversed(last)))[::-1]
    if not maps:
        raise ConfigError(f"{type(backbone).__name__} does not return (N, C, H, W) feature maps.")
    return [each.shape[1] for each in maps]


def _first_rows(count: int, maps: Any) -> Any:
    return maps[:count] if isinstance(maps, Tensor) and len(maps) > count else maps


@dataclass
class Step:
    """`inputs` is the batch for the model; the rest is for the recipe's own losses."""

    inputs: Tensor
    clean_source: Tensor
    source_sizes: ImageSizes | None
    backbone_outputs: list[Any] = field(default_factory=list)


class Recipe(nn.Module):
    """All that a model adds to its host's training, put together from a config.

    A batch is source rows, then target rows. docs/configuration.md lists the options.
    """

    def __init__(
        self,
        backbone: nn.Module,
        pixels: PixelFormat,
        method_name: str | None,
        load_guide: GuideLoader,
        method: Options | None = None,
        first_view: Options | None = None,
        second_view: Options = SECOND_VIEW,
        target_view: Options = TARGET_VIEW,
        clean_guide: bool = False,
        entropy_weight: float = 0.0,
        self_training: Options | None = None,
        bfloat16: bool = False,
        channels_last: bool = False,
        compile_backbone: bool = False,
    ) -> None:
        super().__init__()
        self._backbone = (backbone,)  # a tuple hides it from nn.Module
        self.pixels = pixels
        self.first_view = build(Style, "first_view", first_view)
        self.second_view = build(Style, "second_view", second_view)
        self.target_view = build(Style, "target_view", target_view)
        self.clean_guide = clean_guide
        self.entropy_weight = entropy_weight
        self.uses_bfloat16 = bfloat16
        self.layout = torch.channels_last if channels_last else torch.contiguous_format
        self.self_training = build(SelfTraining, "self_training", self_training)
        self._compiled = CompiledForward(backbone) if compile_backbone else None
        self.last_source: Tensor | None = None
        self.method: GCISG | CSG | None = None
        if method_name is not None:
            options = {**HOST_DEFAULTS[method_name], **(method or {}), "load_guide": load_guide}
            # On its own random numbers, so that a seed starts every method from the same heads.
            with torch.random.fork_rng(devices=[]):
                channels = probe_channels(backbone)
                self.method = build(METHODS[method_name], "method", options, backbone, channels)

    @property
    def backbone(self) -> nn.Module:
        return self._backbone[0]

    def refuse_geometric_views(self) -> None:
        if any(view.geometric for view in (self.first_view, self.second_view, self.target_view)):
            raise ConfigError("geometric views would move pixels from under their labels.")

    def needs_target(self, model: nn.Module) -> bool:
        return bool(da_layers(model) or self.self_training.weight)

    def can_use_target(self, model: nn.Module) -> bool:
        return bool(self.entropy_weight) or self.needs_target(model)

    def uses_target(self, model: nn.Module, progress: float) -> bool:
        """Whether this step has any use for target rows."""
        return bool(self.entropy_weight or self.self_training.is_due(progress) or da_layers(model))

    @contextmanager
    def fast_paths(self, device: torch.device) -> Iterator[None]:
        with ExitStack() as stack:
            if self._compiled:
                stack.enter_context(self._compiled.active())
            if self.uses_bfloat16:
                stack.enter_context(bfloat16_where_native(device))
            yield

    @contextmanager
    def step(
        self,
        model: nn.Module,
        inputs: Tensor,
        source_rows: int,
        sizes: ImageSizes | None = None,
        restyle_target: bool = False,
    ) -> Iterator[Step]:
        """Run the model on `step.inputs` in this block, then call `method_losses(step)` in it."""
        inputs = inputs.contiguous(memory_format=self.layout)
        source, target = inputs[:source_rows], inputs[source_rows:]
        source_sizes = sizes and sizes[:source_rows]
        batch = self.first_view.restyle(source, self.pixels, source_sizes)
        if len(target):
            if restyle_target:
                target = self.target_view.restyle(
                    target, self.pixels, sizes and sizes[source_rows:]
                )
            batch = torch.cat([batch, target])
        step, self.last_source = Step(batch, source, source_sizes), source
        with self.fast_paths(inputs.device), domain_split(model, source_rows), ExitStack() as stack:
            if self.method is not None:
                self.method.start()  # copies the backbone, so before the hook is on it
                stack.enter_context(
                    self.backbone.register_forward_hook(
                        lambda _, __, output: step.backbone_outputs.append(output)
                    )
                )
            has_target_loss = self.entropy_weight or restyle_target
            if len(target) and not has_target_loss and self._has_all_da_layers_of(model):
                # In a later BatchNorm, rows without a loss would be bent to suit the source's.
                stack.enter_context(
                    self.backbone.register_forward_hook(
                        lambda _, __, output: tree_map(partial(_first_rows, source_rows), output)
                    )
                )
            yield step

    def _has_all_da_layers_of(self, model: nn.Module) -> bool:
        return len(da_layers(self.backbone)) == len(da_layers(model))

    def measures(self, model: nn.Module) -> dict[str, float]:
        """For the monitoring hooks: each alpha, and CKA to the guide on the last source batch."""
        values = {f"alpha/{name}": layer.used_alpha for name, layer in da_layers(model).items()}
        if self.method is not None and self.last_source is not None:
            stages = cka_to_guide(self.backbone, self.method.guide, self.last_source, grid=4)
            values |= {f"cka/stage{index}": value for index, value in enumerate(stages, 1)}
        return values

    def method_losses(self, step: Step) -> dict[str, Tensor]:
        if self.method is None:
            return {}
        rows, other_view = len(step.clean_source), step.clean_source
        if self.method.needs_other_view:
            other_view = self.second_view.restyle(other_view, self.pixels, step.source_sizes)
        features = [
            _first_rows(rows, maps)
            for maps in stage_maps(step.backbone_outputs[0])[-len(self.method.channels) :]
        ]
        view = step.clean_source if self.clean_guide else step.inputs[:rows]
        return self.method(features, view, other_view, step.source_sizes)


RECIPE_OPTIONS = tuple(inspect.signature(Recipe).parameters)[4:]
"""The options that a config may set."""
