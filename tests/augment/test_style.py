import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision.transforms.v2 import functional as reference

from gcisg_plugins.augment import PixelFormat, Style
from gcisg_plugins.augment.blur import blur
from gcisg_plugins.augment.colour import recolour
from gcisg_plugins.augment.randaugment import GEOMETRIC, PHOTOMETRIC
from gcisg_plugins.errors import ConfigError

EVERYTHING = Style(jitter=0.4, hue=0.4, blur=0.5, randaugment=9, invert=0.2)
factors = st.floats(0.6, 1.4)


@given(factors, factors, factors, st.sampled_from([0, 1 / 3, -1 / 3]))
def test_colour_changes_equal_torchvisions(brightness, contrast, saturation, hue):
    image = 0.3 + 0.2 * torch.rand(1, 3, 8, 8)  # mid-range, so that no step clips
    expected = reference.adjust_contrast(reference.adjust_brightness(image, brightness), contrast)
    expected = reference.adjust_hue(reference.adjust_saturation(expected, saturation), hue)
    settings = torch.tensor([[brightness], [contrast], [saturation], [hue]])
    assert_close(recolour(image, *settings), expected, atol=1e-3, rtol=0)


def test_blur_uses_each_images_own_sigma():
    images = torch.rand(2, 3, 20, 20)
    blurred = blur(images, torch.tensor([0.0, 1.3]))
    assert_close(blurred[0], images[0])
    expected = reference.gaussian_blur(images[1], 9, 1.3)
    assert_close(blurred[1, :, 4:-4, 4:-4], expected[:, 4:-4, 4:-4])


def test_sharpness_and_rotation_equal_torchvisions():
    images, plus = torch.rand(1, 3, 24, 40), torch.ones(1)
    sharp = PHOTOMETRIC["sharpness"](images, 0.5, plus)
    assert_close(sharp, reference.adjust_sharpness(images, 1.45))
    turned = reference.rotate(images, 15, reference.InterpolationMode.BILINEAR)
    assert_close(GEOMETRIC["rotate"](images, 0.5, plus), turned, atol=1e-4, rtol=0)


@pytest.mark.parametrize("style", [Style(jitter=0.4), Style(blur=1), Style(randaugment=9)])
def test_each_image_gets_its_own_draw(style):
    restyled = style(torch.rand(1, 3, 16, 16).repeat(32, 1, 1, 1))
    assert len(restyled.flatten(1).unique(dim=0)) > 5


def test_randaugment_keeps_the_images_in_order():
    images = torch.linspace(0.1, 0.6, 40).view(-1, 1, 1, 1).expand(-1, 3, 9, 9)
    centres = Style(randaugment=1, geometric=True)(images)[:, 0, 4, 4]
    assert_close(centres, images[:, 0, 4, 4], atol=0.02, rtol=0)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12), st.booleans())
def test_restyling_keeps_padding_layout_and_range(seed, height, width, bgr):
    torch.manual_seed(seed)
    pixels = PixelFormat(bgr=bgr)
    inputs = pixels.encode(torch.rand(3, 3, 12, 12)).contiguous(memory_format=torch.channels_last)
    inputs[1, :, height:] = inputs[1, :, :, width:] = 0
    original = inputs.clone()
    restyled = EVERYTHING.restyle(inputs, pixels, [(12, 12), (height, width), (12, 12)])
    assert torch.equal(inputs, original) and restyled.stride() == inputs.stride()
    assert not restyled[1, :, height:].any() and not restyled[1, :, :, width:].any()
    assert_close(pixels.encode(pixels.decode(restyled)), restyled)


def test_padding_does_not_change_the_colours_drawn():
    pixels, style = PixelFormat(), Style(jitter=0.4, hue=0.4)
    inputs = pixels.encode(torch.rand(2, 3, 8, 8))
    results = []
    for batch in (inputs, torch.nn.functional.pad(inputs, (0, 9, 0, 5))):
        torch.manual_seed(0)
        results.append(style.restyle(batch, pixels, [(8, 8)] * 2)[..., :8, :8])
    assert_close(*results)


def test_a_setting_out_of_range_is_named():
    with pytest.raises(ConfigError, match="hue"):
        Style(hue=3)
