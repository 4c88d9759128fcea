"""What segmentation and classification share on MMEngine. Importing this registers all of it."""

from gcisg_plugins.errors import require_host

require_host("mmengine.runner")

from mmengine.registry import MODELS

from gcisg_plugins.methods import DALayer
from gcisg_plugins.mm.checkpoints import WholeCheckpointHook
from gcisg_plugins.mm.hooks import MonitorHook, RateScheduleHook
from gcisg_plugins.mm.loop import TargetStreamLoop
from gcisg_plugins.mm.optimiser import GroupedOptimWrapperConstructor

# In the root registry, which every scope falls back to.
MODELS.register_module("DA", module=DALayer)

__all__ = [
    "GroupedOptimWrapperConstructor",
    "MonitorHook",
    "RateScheduleHook",
    "TargetStreamLoop",
    "WholeCheckpointHook",
]
