"""Predictions and Grad-CAM drawn on images, small enough to embed in a page."""

import io
from base64 import b64encode
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from PIL import Image

from gcisg_plugins.analysis.saliency import Saliency
from gcisg_plugins.analysis.stability import confident
from gcisg_plugins.data import draw_boxes, draw_mask
from gcisg_plugins.training.trained import Detections, Prediction

_LARGEST = (400, 260)


@dataclass
class Picture:
    uri: str
    caption: str


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _fitted(image: np.ndarray) -> np.ndarray:
    scale = min(_LARGEST[0] / image.shape[1], _LARGEST[1] / image.shape[0])
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    return np.array(Image.fromarray(image).resize(size))


def plain_picture(image: np.ndarray, caption: str) -> Picture:
    file = io.BytesIO()
    Image.fromarray(_fitted(image)).save(file, "JPEG", quality=85)
    return Picture(data_uri("image/jpeg", file.getvalue()), caption)


def prediction_picture(image: np.ndarray, prediction: Prediction, classes: list[str]) -> Picture:
    small = _fitted(image)  # first, so that lines and names keep their size
    if isinstance(prediction, Detections):
        sure, scale = confident(prediction), small.shape[1] / image.shape[1]
        drawn = draw_boxes(small, sure.xyxy * scale, sure.labels, classes, sure.scores)
        return plain_picture(drawn, f"boxes: {len(sure.labels)}")
    if prediction.ndim == 2:
        mask = Image.fromarray(prediction).resize(small.shape[1::-1], Image.Resampling.NEAREST)
        return plain_picture(draw_mask(small, np.array(mask)), "")
    return plain_picture(small, f"{classes[prediction.argmax()]} {prediction.max():.0%}")


def saliency_picture(saliency: Saliency, classes: list[str]) -> Picture:
    colours = colormaps["turbo"](saliency.heat, bytes=True)[..., :3]
    caption = "no proposal" if saliency.label is None else classes[saliency.label]
    return plain_picture(saliency.view // 2 + colours // 2, caption)
