"""The rows that need no host. The baseline is the published program, written plainly."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import product

import torch
import torchvision
from timing import Case, Step
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from gcisg_plugins import GCISG, DALayer, convert_to_da, domain_split
from gcisg_plugins.augment import PixelFormat, Style
from gcisg_plugins.methods import fold_da, invariance_loss
from gcisg_plugins.training.compiling import CompiledForward
from gcisg_plugins.training.hardware import fused_if_possible, has_bfloat16
from tests import literal

_CHANNELS = (1024, 2048)
_KINDS = {"GCISG step": False, "compiled GCISG step": True}


class Stages(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        net = torchvision.models.resnet50()
        self.early = nn.Sequential(*list(net.children())[:7])
        self.last = net.layer4

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        middle = self.early(images)
        return middle, self.last(middle)


def _batch(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    count = 64 if device.type == "cuda" else 16
    view, other = torch.randn(2, count, 3, 224, 224, device=device)
    return view, other, torch.randint(12, (count,), device=device)


def published_step(device: torch.device, bfloat16: bool) -> Step:
    student, head = Stages().to(device), nn.Linear(2048, 12).to(device)
    projectors = nn.ModuleList(
        nn.Sequential(nn.Linear(c, c), nn.ReLU(), nn.Linear(c, 128)) for c in _CHANNELS
    ).to(device)
    guide, teacher, key_projectors = map(copy.deepcopy, (student, student, projectors))
    guide.eval()
    queues = [normalize(torch.randn(65536, 128, device=device)) for _ in _CHANNELS]
    trained = [*student.parameters(), *head.parameters(), *projectors.parameters()]
    optimiser = torch.optim.SGD(trained, 1e-4, 0.9, weight_decay=5e-4)
    *views, labels = _batch(device)

    def step() -> None:
        with torch.no_grad():
            for own, other in zip(teacher.parameters(), student.parameters(), strict=True):
                own.copy_(0.996 * own + 0.004 * other)
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            students = [student(view) for view in views]
            with torch.no_grad():
                guides, teachers = ([net(view) for view in views] for net in (guide, teacher))
        loss = cross_entropy(head(students[0][1].float().mean((2, 3))), labels)
        for stage, queue in enumerate(queues):
            loss = loss + literal.guidance(students[0][stage].float(), guides[0][stage].float())
            for seen, unseen in ((0, 1), (1, 0)):
                rows = normalize(projectors[stage](students[seen][stage].float().mean((2, 3))))
                with torch.no_grad():
                    pooled = teachers[unseen][stage].float().mean((2, 3))
                    keys = normalize(key_projectors[stage](pooled))
                loss = loss + literal.invariance(rows, keys, queue.clone())
            queue[: len(keys)] = keys
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def our_step(device: torch.device, bfloat16: bool, compiled: bool = False) -> Step:
    student = Stages().to(device, memory_format=torch.channels_last)
    fast_path = CompiledForward(student).active if compiled else nullcontext
    head, gcisg = nn.Linear(2048, 12).to(device), GCISG(student, _CHANNELS).to(device)
    trained = [*student.parameters(), *head.parameters(), *gcisg.projectors.parameters()]
    fused = fused_if_possible(torch.optim.SGD)
    optimiser = torch.optim.SGD(trained, 1e-4, 0.9, weight_decay=5e-4, **fused)
    *views, labels = _batch(device)
    view, other = (each.contiguous(memory_format=torch.channels_last) for each in views)

    def step() -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16), fast_path():
            maps = student(view)
            loss = cross_entropy(head(maps[1].mean((2, 3))), labels)
            loss = loss + sum(gcisg(maps, view, other).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def second_view(device: torch.device) -> Step:
    view = _batch(device)[0].contiguous(memory_format=torch.channels_last)
    return partial(Style(jitter=0.4, hue=0.4).restyle, view, PixelFormat())


def queue_loss(device: torch.device, function: object) -> Step:
    rows, keys, queue = (normalize(torch.randn(n, 128, device=device)) for n in (448, 448, 65536))
    rows.requires_grad_()
    return lambda: function(rows, keys, queue).backward()


def norm_layer(device: torch.device, kind: type, layout: torch.memory_format) -> Step:
    shape = (128, 256, 56, 56) if device.type == "cuda" else (16, 256, 56, 56)
    inputs, grad = (
        torch.randn(shape, device=device).contiguous(memory_format=layout) for _ in "ab"
    )
    layer = kind(256).to(device)
    inputs.requires_grad_()

    def step() -> None:
        with domain_split(layer, len(inputs) // 2):
            output = layer(inputs)
        torch.autograd.grad(output, [inputs, *layer.parameters()], grad)

    return step


def inference(device: torch.device, exported: bool) -> Step:
    network = torchvision.models.resnet50()
    network = (fold_da(convert_to_da(network)) if exported else network).to(device).eval()
    return partial(torch.no_grad()(network), _batch(device)[0][:4])


def cases(device: torch.device) -> Iterator[Case]:
    published, ours = (partial(each, device) for each in (published_step, our_step))
    precisions = {"both in float32": (False, False)}
    if has_bfloat16(device):
        precisions["both in bfloat16"] = (True, True)
        precisions["float32 against bfloat16"] = (False, True)
    for (kind, compiled), (name, (theirs, own)) in product(_KINDS.items(), precisions.items()):
        yield f"{kind}, {name}", partial(published, theirs), partial(ours, own, compiled)
    default_step = partial(ours, has_bfloat16(device))
    yield "second view, against our whole step", default_step, partial(second_view, device)
    yield (
        "invariance loss, 448 rows by 65,536 keys",
        partial(queue_loss, device, literal.invariance),
        partial(queue_loss, device, invariance_loss),
    )
    for name, layout in (("first", torch.contiguous_format), ("last", torch.channels_last)):
        yield (
            f"DA-layer against BatchNorm, channels {name}",
            partial(norm_layer, device, nn.BatchNorm2d, layout),
            partial(norm_layer, device, DALayer, layout),
        )
    stock, exported = (partial(inference, device, each) for each in (False, True))
    yield "exported AutoDIAL model against the stock one", stock, exported
