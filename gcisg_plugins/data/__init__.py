"""Dataset readers, the checker, drawing and generated scenes. Imports no training framework."""

from gcisg_plugins.data.check import CheckReport, check_dataset
from gcisg_plugins.data.cityscapes import CITYSCAPES_CLASSES
from gcisg_plugins.data.classes import ClassSpec, parse_classes
from gcisg_plugins.data.contact_sheet import save_contact_sheet
from gcisg_plugins.data.datasets import (
    IGNORE,
    Box,
    ClassificationSample,
    ClassificationSet,
    Dataset,
    DetectionSample,
    DetectionSet,
    ImageRef,
    SegmentationSample,
    SegmentationSet,
    Split,
    Task,
)
from gcisg_plugins.data.drawing import class_palette, draw_boxes, draw_caption, draw_mask
from gcisg_plugins.data.images import image_size, load_image
from gcisg_plugins.data.problems import Problem
from gcisg_plugins.data.readers import (
    list_images,
    read_classification,
    read_dataset,
    read_detection,
    read_segmentation,
)
from gcisg_plugins.data.scenes import write_scenes
from gcisg_plugins.data.street_sets import SYNTHIA_13, SYNTHIA_16

__all__ = [
    "CITYSCAPES_CLASSES",
    "IGNORE",
    "SYNTHIA_13",
    "SYNTHIA_16",
    "Box",
    "CheckReport",
    "ClassSpec",
    "ClassificationSample",
    "ClassificationSet",
    "Dataset",
    "DetectionSample",
    "DetectionSet",
    "ImageRef",
    "Problem",
    "SegmentationSample",
    "SegmentationSet",
    "Split",
    "Task",
    "check_dataset",
    "class_palette",
    "draw_boxes",
    "draw_caption",
    "draw_mask",
    "image_size",
    "list_images",
    "load_image",
    "parse_classes",
    "read_classification",
    "read_dataset",
    "read_detection",
    "read_segmentation",
    "save_contact_sheet",
    "write_scenes",
]
