"""Classification on a plain MMEngine runner. Importing this registers all of it."""

from gcisg_plugins.errors import require_host

require_host("mmengine.runner")

from gcisg_plugins.classification.classifier import (
    AutoDIALClassifier,
    CSGClassifier,
    GCISGClassifier,
    StyledClassifier,
)
from gcisg_plugins.classification.datasets import FolderClsDataset
from gcisg_plugins.classification.metric import ClassAccuracy

__all__ = [
    "AutoDIALClassifier",
    "CSGClassifier",
    "ClassAccuracy",
    "FolderClsDataset",
    "GCISGClassifier",
    "StyledClassifier",
]
