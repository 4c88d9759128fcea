"""The papers' measures and the report, free of any host."""

from importlib import import_module
from typing import Any

_MODULES = {
    "ImageSet": "images",
    "alpha_by_depth": "alignment",
    "cka": "similarity",
    "cka_by_stage": "drift",
    "feature_histograms": "alignment",
    "grad_cam": "saliency",
    "label_free_measures": "measures",
    "match_rate": "stability",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # Late, because training imports this package for `similarity` alone.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
