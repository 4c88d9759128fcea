import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import normalize
from torch.testing import assert_close

from gcisg_plugins import CSG, GCISG, convert_to_da, domain_split
from gcisg_plugins.errors import ConfigError
from tests import literal


class Backbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU())
            for a, b in ((3, 8), (8, 12))
        )

    def forward(self, images):
        middle = self.stages[0](images)
        return middle, self.stages[1](middle)


def views():
    return torch.randn(2, 4, 3, 16, 16).unbind()


def train(backbone, method, optimiser, seeds):
    for seed in seeds:
        torch.manual_seed(seed)
        view, other = views()
        optimiser.zero_grad()
        sum(method(backbone(view), view, other).values()).backward()
        optimiser.step()


def build(kind=GCISG, **options):
    backbone = Backbone()
    method = kind(backbone, (8, 12), queue_length=30, **options)
    return backbone, method, torch.optim.SGD([*backbone.parameters(), *method.parameters()], 0.05)


def embed(projector, maps):
    return normalize(projector(maps.mean((2, 3))))


@pytest.mark.parametrize("both", [False, True])
def test_a_step_equals_the_literal_program(both):
    backbone, gcisg, optimiser = build(both_directions=both, momentum=0.9)
    guide, key_projectors = copy.deepcopy(backbone).eval(), copy.deepcopy(gcisg.projectors)
    train(backbone, gcisg, optimiser, range(3))
    teacher = copy.deepcopy(gcisg.teacher).train()
    for own, students in zip(teacher.parameters(), backbone.parameters(), strict=True):
        own.data = 0.9 * own.data + 0.1 * students.data
    queues = [queue.rows.clone() for queue in gcisg.queues]

    view, other = views()
    losses = gcisg(backbone(view), view, other)

    guidance = sum(map(literal.guidance, backbone(view), guide(view)))
    invariance = sum(
        literal.invariance(
            embed(gcisg.projectors[stage], backbone(seen)[stage]),
            embed(key_projectors[stage], teacher(unseen)[stage]),
            queues[stage],
        )
        for stage in range(2)
        for seen, unseen in ((view, other), (other, view) if both else (view, other))
    )
    assert_close(losses, {"loss_guidance": guidance, "loss_invariance": invariance})
    leaves = [*backbone.parameters(), *gcisg.projectors.parameters()]
    assert_close(
        torch.autograd.grad(sum(losses.values()), leaves),
        torch.autograd.grad(guidance + invariance, leaves),
        rtol=1e-3,
        atol=1e-4,
    )
    assert gcisg.queues[0].pointer == 16 * (1 + both) % 30


def test_csg_equals_the_literal_program():
    backbone, csg, _ = build(CSG)
    guide = copy.deepcopy(backbone).eval()
    csg.start()
    view, other = views()
    expected = sum(
        literal.info_nce(
            normalize(projector(literal.attention_pool(backbone(view)[stage]))),
            normalize(
                projector(literal.attention_pool(guide(other)[stage], backbone(other)[stage]))
            ),
            csg.queues[stage].rows,
        )
        for stage, projector in enumerate(csg.projectors)
    )
    assert_close(csg(backbone(view), view, other), {"loss_contrastive": 0.1 * expected})


@pytest.mark.parametrize("kind", [GCISG, CSG])
def test_the_guide_never_changes(kind):
    backbone, method, optimiser = build(kind)
    pretrained = copy.deepcopy(backbone.state_dict())
    method.train()
    train(backbone, method, optimiser, range(3))
    assert_close(method.guide.state_dict(), pretrained, rtol=0, atol=0)
    assert not torch.equal(backbone.stages[0][0].weight, pretrained["stages.0.0.weight"])


@pytest.mark.parametrize("kind", [GCISG, CSG])
def test_a_resumed_run_equals_an_uninterrupted_one(kind):
    backbone, method, optimiser = build(kind, grid=2, momentum=0.5)
    train(backbone, method, optimiser, range(3))
    resumed = build(kind, grid=2, momentum=0.5)
    resumed[0].load_state_dict(backbone.state_dict())
    resumed[1].load_state_dict(method.state_dict())
    assert_close(resumed[1].state_dict(), method.state_dict())
    for run in (resumed, (backbone, method, optimiser)):
        train(*run, range(3, 6))
    assert_close(resumed[1].state_dict(), method.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("off", "left"),
    [("guidance_weight", "loss_invariance"), ("invariance_weight", "loss_guidance")],
)
def test_either_loss_alone_leaves_no_idle_parameter(off, left):
    backbone, gcisg, _ = build(**{off: 0})
    view, other = views()
    losses = gcisg(backbone(view), view, other)
    losses[left].backward()
    assert list(losses) == [left]
    assert all(each.grad is not None for each in gcisg.parameters() if each.requires_grad)


def test_non_finite_values_reach_neither_teacher_nor_queue():
    backbone, gcisg, optimiser = build(average_projector=True)
    train(backbone, gcisg, optimiser, [0])
    backbone.stages[0][0].weight.data[0] = torch.nan
    view = torch.full((4, 3, 16, 16), torch.inf)
    gcisg(backbone(view), view, view)
    assert all(each.isfinite().all() for each in gcisg.state_dict().values())


def test_a_pass_without_gradients_moves_nothing():
    backbone, gcisg, optimiser = build()
    train(backbone, gcisg, optimiser, range(2))
    before = copy.deepcopy(gcisg.state_dict())
    view, other = views()
    with torch.no_grad():
        gcisg(backbone(view), view, other)
    assert_close(gcisg.state_dict(), before, rtol=0, atol=0)


def test_padding_is_neither_scored_nor_enqueued():
    backbone, gcisg, _ = build(grid=2)
    view, other = views()
    features = [maps.detach().requires_grad_() for maps in backbone(view)]
    sum(gcisg(features, view, other, [(16, 8)] * 4).values()).backward()
    assert gcisg.queues[0].pointer == 8
    assert not features[0].grad[..., 4:].any() and features[0].grad[..., :4].any()


def test_it_guides_a_student_with_da_layers():
    backbone = convert_to_da(Backbone())
    gcisg = GCISG(backbone, (8, 12), queue_length=30)
    view, other = views()
    with domain_split(backbone, 4):
        features = [maps[:4] for maps in backbone(torch.cat([view, 2 * other]))]
    sum(gcisg(features, view, other).values()).backward()
    assert backbone.stages[0][1].alpha.grad != 0


def test_wrong_channels_are_named():
    backbone = Backbone()
    view, other = views()
    with pytest.raises(ConfigError, match=r"channels is \(8, 16\)"):
        GCISG(backbone, (8, 16))(backbone(view), view, other)
