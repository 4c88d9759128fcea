"""The config keys that this package adds to Detectron2's."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode, get_cfg

from gcisg_plugins.augment import PixelFormat, Style
from gcisg_plugins.errors import ConfigError
from gcisg_plugins.methods import CSG, GCISG
from gcisg_plugins.training.hardware import default_device
from gcisg_plugins.training.recipe import DENSE_DEFAULTS, SECOND_VIEW, TARGET_VIEW, Options
from gcisg_plugins.training.self_training import SelfTraining
from gcisg_plugins.training.shipped import find_config


def _section(kind: Callable[..., Any], defaults: Options | None = None) -> CfgNode:
    """One upper-case key per option of `kind`, so that its defaults are written once."""
    options = {
        name: parameter.default
        for name, parameter in inspect.signature(kind).parameters.items()
        if isinstance(parameter.default, int | float | str)
    }
    return CfgNode({name.upper(): value for name, value in {**options, **(defaults or {})}.items()})


def options_of(section: CfgNode) -> dict[str, Any]:
    return {key.lower(): value for key, value in section.items()}


def pixel_format(cfg: CfgNode) -> PixelFormat:
    return PixelFormat(cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD, cfg.INPUT.FORMAT == "BGR")


def add_gcisg_config(cfg: CfgNode) -> None:
    """Add this package's keys. docs/configuration.md explains each."""
    # GUIDANCE_WEIGHT and INVARIANCE_WEIGHT are λ_G and λ_CI of Nam et al.; MOMENTUM is their m.
    cfg.MODEL.GCISG = _section(GCISG, DENSE_DEFAULTS["gcisg"])
    cfg.MODEL.CSG = _section(CSG, DENSE_DEFAULTS["csg"])
    cfg.MODEL.GUIDE_WEIGHTS = ""  # empty: the ImageNet weights that go with MODEL.WEIGHTS
    cfg.MODEL.CLEAN_GUIDE = False
    # ENTROPY_WEIGHT is λ of Carlucci et al., and ALPHA their α at the first step.
    cfg.MODEL.AUTODIAL = CfgNode({"ENTROPY_WEIGHT": 0.0, "ALPHA": 1.0, "SYNCHRONISE": False})
    cfg.MODEL.SELF_TRAINING = _section(SelfTraining)
    cfg.MODEL.TIMM = CfgNode({"NAME": "vit_small_patch14_dinov2", "BLOCKS": (5, 7, 9, 11)})
    cfg.MODEL.TIMM.FROZEN_BLOCKS = 0
    cfg.MODEL.TIMM.WINDOW = 0
    cfg.MODEL.BFLOAT16 = False
    cfg.MODEL.CHANNELS_LAST = False
    cfg.MODEL.COMPILE_BACKBONE = False

    cfg.INPUT.FIRST_VIEW = _section(Style)
    cfg.INPUT.SECOND_VIEW = _section(Style, SECOND_VIEW)
    cfg.INPUT.TARGET_VIEW = _section(Style, TARGET_VIEW)
    cfg.INPUT.ZOOMED_CROP = CfgNode({"SIZE": 0, "ZOOM": (0.75, 2.0), "ON_OBJECT": 0.8})
    cfg.INPUT.PASTED_OBJECTS = 0

    cfg.DATASETS.TARGET = ()
    cfg.DATASETS.CLASSES = []  # one [name, *aliases] per class; empty: all in the training set

    cfg.SOLVER.OPTIMIZER = "SGD"
    cfg.SOLVER.BACKBONE_LR_FACTOR = 1.0
    cfg.SOLVER.TARGET_IMS_PER_BATCH = 0  # 0: as many as IMS_PER_BATCH
    cfg.SOLVER.MONITOR_PERIOD = 200


def override(cfg: CfgNode, keys_and_values: Sequence[str]) -> None:
    """Like `merge_from_list`, but a whole number may stand for a decimal one."""
    if len(keys_and_values) % 2:
        raise ConfigError(f"{' '.join(keys_and_values)} is not a list of KEY VALUE pairs.")
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        try:
            current: Any = cfg
            for part in key.split("."):
                current = current[part]
        except (KeyError, TypeError):
            raise ConfigError(f"The config has no key {key}.") from None
        try:
            if isinstance(current, str):
                value = repr(value.strip("'\""))
            cfg.merge_from_list([key, float(value) if isinstance(current, float) else value])
        except ValueError:
            raise ConfigError(f"{key} takes a value like {current!r}, not {value}.") from None


def load_config(name: str | Path, keys_and_values: Sequence[str] = ()) -> CfgNode:
    """Read a config file or a shipped name. It uses a GPU if there is one."""
    cfg, path = get_cfg(), find_config(name)
    add_gcisg_config(cfg)
    try:
        cfg.merge_from_file(str(path), allow_unsafe=False)
    except (KeyError, ValueError, OSError, AttributeError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise ConfigError(f"{path} is not a usable Detectron2 config: {cause}.") from error
    if cfg.MODEL.DEVICE == "cuda":
        cfg.MODEL.DEVICE = default_device()
    override(cfg, keys_and_values)
    return cfg
