"""GCISG, CSG and AutoDIAL for Detectron2. Importing this registers the meta-architectures."""

from gcisg_plugins.errors import require_host

require_host("detectron2.engine")

from gcisg_plugins.detection.config import add_gcisg_config, load_config
from gcisg_plugins.detection.hooks import HOOK_REGISTRY, MonitorHook
from gcisg_plugins.detection.meta_arch import (
    CSGRCNN,
    GCISGRCNN,
    AutoDIALRCNN,
    StyledRCNN,
)
from gcisg_plugins.detection.trainer import Trainer

__all__ = [
    "CSGRCNN",
    "GCISGRCNN",
    "HOOK_REGISTRY",
    "AutoDIALRCNN",
    "MonitorHook",
    "StyledRCNN",
    "Trainer",
    "add_gcisg_config",
    "load_config",
]
