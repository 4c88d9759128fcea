import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torch.testing import assert_close

from gcisg_plugins.methods import (
    POOLINGS,
    KeyQueue,
    attention_pool,
    contrastive_loss,
    entropy_loss,
    guidance_loss,
    invariance_loss,
)
from gcisg_plugins.methods.pooling import cut_patches, patches_inside
from tests import literal
from tests.literal import wave

seeds = st.integers(0, 2**31)


def golden(values):
    return torch.tensor(values, dtype=torch.float64)


def test_attention_pool_matches_the_authors():
    first, second = wave(0.1, 3, 4, 5, 6).relu(), wave(0.2, 3, 4, 5, 6).relu()
    gcisg = [
        [0.4606570627, 0.5505748979, 0.5711439105, 0.3305456837],
        [0.3209851346, 0.4632348328, 0.2764586021, 0.4925026742],
        [0.3899617044, 0.3010284809, 0.6257117808, 0.4027363852],
    ]
    csg = [
        [0.378106136, 0.2359896931, 0.3022650589, 0.5439050069],
        [0.3184635643, 0.1931499092, 0.3486385509, 0.237038995],
        [0.4017496701, 0.3087700028, 0.2513919181, 0.2152248307],
    ]
    assert_close(attention_pool(first), golden(gcisg))
    assert_close(attention_pool(second, first), golden(csg))


def test_guidance_matches_the_authors():
    student = wave(0.1, 3, 4, 5, 6).relu().requires_grad_()
    loss = guidance_loss(student, wave(0.2, 3, 4, 5, 6).relu()) / (32 / 3) ** 0.5
    loss.backward()
    assert loss.item() == pytest.approx(0.7315368892)
    assert student.grad.norm().item() == pytest.approx(0.3273219281)


def test_invariance_matches_the_authors():
    student = normalize(wave(0.3, 4, 8)).requires_grad_()
    loss = invariance_loss(student, normalize(wave(0.4, 4, 8)), normalize(wave(0.5, 32, 8)))
    loss.backward()
    row = [-1.098092576, -0.9873298296, 0.5741860637, -1.308621712]
    row += [1.679593164, -0.715875023, 0.4268898797, 1.115491206]
    assert loss.item() == pytest.approx(8.555282)
    assert_close(student.grad[0], golden(row))


def assert_same_value_and_gradient(fast, plain, leaf):
    assert_close(fast, plain, rtol=1e-4, atol=1e-4)
    gradients = [torch.autograd.grad(loss, leaf)[0] for loss in (fast, plain)]
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


@given(seeds, st.integers(1, 300), st.integers(1, 3000), st.booleans())
def test_queue_losses_equal_their_literal_forms(seed, rows, length, masked):
    torch.manual_seed(seed)
    student, teacher, queue = (normalize(torch.randn(n, 8)) for n in (rows, rows, length))
    student.requires_grad_()
    keep = (torch.rand(rows) < 0.5).index_fill(0, torch.tensor(0), True) if masked else None
    kept = slice(None) if keep is None else keep
    for fast, plain in (
        (invariance_loss, literal.invariance),
        (contrastive_loss, literal.info_nce),
    ):
        assert_same_value_and_gradient(
            fast(student, teacher, queue, keep=keep),
            plain(student[kept], teacher[kept], queue),
            student,
        )


@given(seeds, st.integers(2, 9), st.integers(1, 5))
def test_guidance_equals_its_literal_form_on_the_kept_rows(seed, rows, size):
    torch.manual_seed(seed)
    student, guide = torch.rand(2, rows, 6, size, 3)
    student.requires_grad_()
    keep = torch.arange(rows) != 1
    assert_same_value_and_gradient(
        guidance_loss(student, guide, keep=keep),
        literal.guidance(student[keep], guide[keep]),
        student,
    )


def test_invariance_keeps_nothing_of_the_queue_for_backward():
    student, teacher, queue = (normalize(torch.randn(n, 8)) for n in (16, 16, 4096))
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        invariance_loss(student.requires_grad_(), teacher, queue)
    assert max(tensor.numel() for tensor in saved) <= student.numel()


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("scale", [0, 1, 1e30])
@pytest.mark.parametrize("guide_is_equal", [True, False])
def test_guidance_is_finite_on_zero_equal_and_huge_maps(pooling, scale, guide_is_equal):
    student = (scale * torch.rand(3, 4, 5, 5)).bfloat16().requires_grad_()
    guide = student.detach() if guide_is_equal else torch.rand_like(student)
    with torch.autocast("cpu", torch.bfloat16):
        loss = guidance_loss(student, guide, pooling)
    loss.backward()
    assert loss.dtype == torch.float32
    assert loss.isfinite() and (loss == 0) == guide_is_equal
    assert student.grad.abs().max() < 100


def test_poolings_have_their_documented_meaning():
    maps = torch.arange(12.0).view(1, 2, 2, 3)
    assert POOLINGS["np"](maps).tolist() == [list(range(12))]
    assert POOLINGS["gap"](maps).tolist() == [[2.5, 8.5]]
    assert POOLINGS["cp"](maps).tolist() == [[6, 8, 10, 12, 14, 16]]
    assert POOLINGS["sp"](maps).tolist() == [[3, 5, 7, 3, 12, 15, 17, 19, 21, 30]]


@given(seeds)
def test_attention_stays_within_the_map_when_features_cancel(seed):
    torch.manual_seed(seed)
    maps = torch.randn(4, 8, 3, 3)
    maps = maps - maps.mean((2, 3), keepdim=True) + 1e-6
    assert attention_pool(maps).abs().max() <= maps.abs().max()


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 8))
def test_patches_cover_the_map_whatever_its_size(height, width, grid):
    maps = torch.arange(2.0 * height * width).view(2, 1, height, width)
    patches = cut_patches(maps, grid)
    assert len(patches) == 2 * min(grid, height) * min(grid, width)
    for image, own in zip(maps, patches.chunk(2), strict=True):
        assert own.unique().tolist() == image.flatten().tolist()
        assert (own.diff(dim=3) == 1).all() and (own.diff(dim=2) == width).all()


def test_patches_in_padding_are_left_out():
    inside = patches_inside(torch.empty(2, 1, 8, 8), 4, (64, 64), [(64, 64), (20, 47)])
    assert inside[:16].all()
    assert inside[16:].view(4, 4).tolist() == [[True] * 3 + [False]] + [[False] * 4] * 3


@given(st.lists(st.lists(st.sampled_from(["good", "masked", "nan"]), min_size=1, max_size=25)))
def test_queue_holds_the_newest_good_keys(batches):
    queue, pushed = KeyQueue(10, 1), []
    expected = queue.rows.flatten().tolist()
    for batch in batches:
        values = [100.0 * len(pushed) + index for index in range(len(batch))]
        keys = torch.tensor(values).masked_fill(
            torch.tensor([k == "nan" for k in batch]), torch.nan
        )
        queue.push(keys[:, None], torch.tensor([kind != "masked" for kind in batch]))
        pushed.append(batch)
        expected += [value for value, kind in zip(values, batch, strict=True) if kind == "good"]
    assert queue.rows.flatten().roll(-int(queue.pointer)).tolist() == expected[-10:]


def test_queue_wraps_on_a_short_last_batch():
    queue = KeyQueue(10, 1)
    for keys in torch.arange(11.0)[:, None].split(4):
        queue.push(keys)
    assert queue.rows.flatten().tolist() == [10, *range(1, 10)]


def test_entropy_is_the_mean_over_kept_predictions():
    logits = torch.tensor([[0.0, 0.0], [50.0, -50.0]])
    assert entropy_loss(logits).item() == pytest.approx(0.6931 / 2, abs=1e-4)
    assert entropy_loss(logits, torch.tensor([True, False])) == pytest.approx(0.6931, abs=1e-4)
    assert entropy_loss(logits[:0]) == 0
