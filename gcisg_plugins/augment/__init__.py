"""Style changes on whole batches, on the model's device, drawn per image."""

from gcisg_plugins.augment.blur import RandomBlur
from gcisg_plugins.augment.colour import ColourJitter
from gcisg_plugins.augment.randaugment import RandAugment
from gcisg_plugins.augment.style import PixelFormat, Style, image_area

__all__ = ["ColourJitter", "PixelFormat", "RandAugment", "RandomBlur", "Style", "image_area"]
