"""GCISG and AutoDIAL's DA-layer for PyTorch, Detectron2 and MMSegmentation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gcisg_plugins.methods import CSG, GCISG, DALayer, convert_to_da, domain_split, fold_da

__version__ = "0.1.0"
__all__ = ["CSG", "GCISG", "DALayer", "convert_to_da", "domain_split", "fold_da"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `gcisg --help` and `gcisg check` do not wait for torch.
    if name in __all__:
        return getattr(import_module("gcisg_plugins.methods"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
