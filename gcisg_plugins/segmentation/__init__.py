"""GCISG, CSG and AutoDIAL for MMSegmentation. Importing this registers all of it."""

from gcisg_plugins.errors import require_host

require_host("mmseg.models")

from gcisg_plugins.segmentation.backbone import PretrainedTIMMBackbone
from gcisg_plugins.segmentation.datasets import FolderSegDataset
from gcisg_plugins.segmentation.loss import BalancedCrossEntropyLoss
from gcisg_plugins.segmentation.metric import IoUBySet
from gcisg_plugins.segmentation.segmentor import (
    AutoDIALEncoderDecoder,
    CSGEncoderDecoder,
    GCISGEncoderDecoder,
    StyledEncoderDecoder,
)
from gcisg_plugins.segmentation.transforms import ZoomedCrop

__all__ = [
    "AutoDIALEncoderDecoder",
    "BalancedCrossEntropyLoss",
    "CSGEncoderDecoder",
    "FolderSegDataset",
    "GCISGEncoderDecoder",
    "IoUBySet",
    "PretrainedTIMMBackbone",
    "StyledEncoderDecoder",
    "ZoomedCrop",
]
