"""Whole steps under mixed precision and torch.compile. The CUDA cases skip without a GPU."""

import copy

import pytest
import torch
from torch.testing import assert_close

from gcisg_plugins import CSG, GCISG, DALayer, convert_to_da, domain_split
from gcisg_plugins.augment import PixelFormat, Style
from tests import literal
from tests.methods.test_gcisg import Backbone

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
SIZES = [(16, 16), (16, 9), (10, 16), (16, 16)]


def build(kind, device):
    backbone = convert_to_da(Backbone()).to(device, memory_format=torch.channels_last)
    method = kind(backbone, (8, 12), grid=3, queue_length=50).to(device)
    method.start()

    def step(batch, other):
        features = [maps[:4] for maps in backbone(batch)]
        return sum(method(features, batch[:4], other, SIZES).values())

    return backbone, method, step


def views(device):
    return torch.randn(7, 3, 16, 16).to(device), torch.randn(4, 3, 16, 16).to(device)


@needs_gpu
@pytest.mark.parametrize("kind", [GCISG, CSG])
def test_a_gpu_step_equals_a_cpu_step(kind):
    results = []
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        backbone, method, step = build(kind, device)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), domain_split(backbone, 4):
            loss = step(*views(device))
            loss.backward()
        results.append((loss, [each.grad for each in backbone.parameters()], method.state_dict()))
    assert_close(*results, check_device=False, rtol=1e-3, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("kind", [GCISG, CSG])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_mixed_precision_step_is_finite_and_never_waits_for_the_gpu(kind, dtype):
    backbone, method, step = build(kind, "cuda")
    style = Style(jitter=0.4, hue=0.4, blur=0.5, randaugment=9, geometric=True, invert=0.1)
    batch, other = views("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        for scale in (1, 0, 3000) * 8:
            with torch.autocast("cuda", dtype), domain_split(backbone, 4):
                loss = step(scale * batch, style.restyle(other, PixelFormat(), SIZES))
            loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    state = [loss, *backbone.state_dict().values(), *method.state_dict().values()]
    assert all(each.isfinite().all() for each in state)


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("shape", [(9, 6), (9, 6, 5, 5), (9, 6, 1, 1)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_the_da_layer_equals_its_equations_on_a_gpu(dtype, shape, channels_last):
    layer, inputs = DALayer(6, alpha=0.7).cuda(), torch.randn(shape).to("cuda", dtype)
    if channels_last and len(shape) == 4:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    with domain_split(layer, 5):
        fast = layer(inputs.requires_grad_())
    plain = literal.da_layer(inputs.float(), 5, layer.alpha, layer.weight, layer.bias)
    grad, leaves = torch.randn_like(fast), [inputs, *layer.parameters()]
    results = [(y.float(), torch.autograd.grad(y, leaves, grad.to(y))) for y in (fast, plain)]
    tolerance = 1e-4 if dtype == torch.float32 else 0.04
    assert_close(*results, rtol=tolerance, atol=tolerance)


@pytest.mark.skipif(torch.__version__ < "2.6", reason="older compilers break at any Python state")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", [GCISG, CSG])
def test_a_step_compiles_to_one_graph_with_the_same_result(kind, device):
    results = []
    for compiled in (False, True):
        torch.manual_seed(0)
        backbone, method, step = build(kind, device)
        if compiled:
            backend = "inductor" if (device, kind) == ("cuda", GCISG) else "aot_eager"
            step = torch.compile(step, fullgraph=True, backend=backend)
        for _ in range(2):
            with (
                torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
                domain_split(backbone, 4),
            ):
                loss = step(*views(device))
                loss.backward()
        states = copy.deepcopy((backbone.state_dict(), method.state_dict()))
        results.append((loss, [each.grad for each in backbone.parameters()], states))
    assert_close(*results, rtol=1e-3, atol=1e-3)
