"""The methods in plain torch. Each formula lives here once; the hosts only call it."""

from gcisg_plugins.methods.csg import CSG
from gcisg_plugins.methods.da_layer import DALayer, convert_to_da, da_layers, domain_split, fold_da
from gcisg_plugins.methods.gcisg import GCISG
from gcisg_plugins.methods.losses import (
    contrastive_loss,
    entropy_loss,
    guidance_loss,
    invariance_loss,
)
from gcisg_plugins.methods.pooling import POOLINGS, attention_pool
from gcisg_plugins.methods.queue import KeyQueue

__all__ = [
    "CSG",
    "GCISG",
    "POOLINGS",
    "DALayer",
    "KeyQueue",
    "attention_pool",
    "contrastive_loss",
    "convert_to_da",
    "da_layers",
    "domain_split",
    "entropy_loss",
    "fold_da",
    "guidance_loss",
    "invariance_loss",
]
