import copy

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from gcisg_plugins import DALayer, convert_to_da, domain_split, fold_da
from gcisg_plugins.methods import da_layers
from tests import literal
from tests.literal import wave
from tests.processes import in_two_processes

counts = st.integers(2, 6)


def random_layer(channels=3, alpha=0.7, **options):
    layer = DALayer(channels, alpha=alpha, **options).double()
    layer.weight.data.normal_()
    layer.bias.data.normal_()
    return layer


def two_domains(source_rows, target_rows, *shape):
    source, target = (torch.randn(n, *shape).double() for n in (source_rows, target_rows))
    return torch.cat([source, 2 * target + 1]).requires_grad_()


def run(layer, inputs, source_rows):
    with domain_split(layer, source_rows):
        return layer(inputs)


def test_it_matches_the_golden_values():
    layer = DALayer(2).double()
    layer.alpha.data.fill_(0.7)
    inputs = torch.cat([wave(0.6, 3, 2, 2, 2), 2 * wave(0.7, 2, 2, 2, 2) + 1]).requires_grad_()
    output = run(layer, inputs, 3)
    output.backward(wave(0.8, 5, 2, 2, 2))
    assert output[:, 0, 0, 0].tolist() == pytest.approx(
        [0.2853461497, -1.240769655, -0.8292658708, 1.243188722, 0.3730471978]
    )
    assert inputs.grad[:, 0, 0, 0].tolist() == pytest.approx(
        [0.6629638119, 0.6815739011, -1.10791694, -0.3548081277, -0.6336821131]
    )
    assert layer.alpha.grad.item() == pytest.approx(4.716640542)


@given(counts, counts, st.floats(0.5, 1), st.sampled_from(["2d", "4d", "last", "1x1", "strided"]))
def test_it_equals_the_defining_equations(source_rows, target_rows, alpha, layout):
    layer = random_layer(alpha=alpha)
    shape = {"2d": (), "1x1": (1, 1)}.get(layout, (4, 5))
    leaf = inputs = two_domains(source_rows, target_rows, 3, *shape)
    if layout == "last":
        inputs = leaf.contiguous(memory_format=torch.channels_last)
    if layout == "strided":
        inputs = leaf[..., ::2]
    fast = run(layer, inputs, source_rows)
    plain = literal.da_layer(inputs, source_rows, layer.alpha, layer.weight, layer.bias)
    grad, leaves = torch.randn(fast.shape).double(), [inputs, *layer.parameters()]
    assert_close(fast, plain)
    assert_close(torch.autograd.grad(fast, leaves, grad), torch.autograd.grad(plain, leaves, grad))


def test_its_backward_equals_the_closed_form():
    layer, inputs = DALayer(3, alpha=0.6).double(), two_domains(5, 3, 3)
    grad = torch.randn_like(inputs)
    run(layer, inputs, 5).backward(grad)
    expected = literal.da_gradients(inputs[:5], inputs[5:], grad[:5], grad[5:], layer.alpha)
    assert_close((inputs.grad, layer.alpha.grad), expected)


@pytest.mark.parametrize("source_rows", [0, 1, 3, 5])
def test_gradcheck(source_rows):
    layer = random_layer()
    names = [name for name, _ in layer.named_parameters()]

    def function(inputs, *values):
        with domain_split(layer, source_rows):
            return torch.func.functional_call(layer, dict(zip(names, values, strict=True)), inputs)

    assert torch.autograd.gradcheck(function, (two_domains(3, 2, 3, 2, 2), *layer.parameters()))


@pytest.mark.parametrize(("start", "bound"), [(1.3, 1.0), (0.1, 0.5)])
def test_alpha_is_clipped_and_can_leave_its_bound(start, bound):
    layer, inputs = random_layer(alpha=start), two_domains(4, 4, 3)
    wanted = run(random_layer(alpha=0.75), inputs, 4).detach()
    (run(layer, inputs, 4) - wanted).square().sum().backward()
    assert layer.alpha == bound
    assert layer.alpha.grad != 0


def test_it_saves_no_more_than_batch_norm():
    def saved_elements(layer):
        sizes = []
        hooks = (lambda x: sizes.append(x.numel()) or x), (lambda x: x)
        with torch.autograd.graph.saved_tensors_hooks(*hooks):
            run(layer, torch.randn(8, 4, 32, 32, requires_grad=True), 5)
        return sum(sizes)

    assert saved_elements(DALayer(4)) < saved_elements(nn.BatchNorm2d(4)) + 10 * 4


def test_without_target_rows_it_is_a_batch_norm():
    layer, inputs = random_layer(momentum=1.0), two_domains(3, 3, 3, 4, 4)
    output = layer(inputs)
    output.square().sum().backward()
    assert_close(
        output, nn.functional.batch_norm(inputs, None, None, layer.weight, layer.bias, True)
    )
    assert layer.alpha.grad == 0
    assert_close(layer.eval()(inputs), output)


def test_evaluation_uses_target_statistics_or_source_ones_on_request():
    layer, inputs = random_layer(momentum=1.0), two_domains(5, 3, 3, 4, 4)
    trained = run(layer, inputs, 5)
    layer.eval()
    assert_close(layer(inputs[5:]), trained[5:])
    assert_close(run(layer, inputs, 5), trained)
    assert_close(fold_da(layer)(inputs[5:]), trained[5:])
    assert_close(fold_da(layer, "source")(inputs[:5]), trained[:5])
    layer.eval_domain = "source"
    assert_close(layer(inputs[:5]), trained[:5])


def test_a_batch_without_target_rows_leaves_target_statistics_alone():
    layer = random_layer()
    run(layer, two_domains(4, 4, 3), 4)
    before = layer.running_mean.clone()
    layer(two_domains(4, 0, 3))
    assert torch.equal(layer.running_mean, before)


def test_non_finite_rows_never_reach_the_statistics():
    layer = DALayer(3)
    run(layer, torch.full((4, 3), torch.inf), 2)
    assert all(each.isfinite().all() for each in layer.state_dict().values())


@pytest.mark.parametrize("name", ["resnet10t", "mobilenetv3_small_050"])
def test_conversion_and_folding_keep_a_networks_output(name):
    model, images = timm.create_model(name), torch.randn(4, 3, 32, 32)
    model(images)
    stock = copy.deepcopy(model).eval()
    model = convert_to_da(model).eval()
    assert_close(model(images), stock(images))
    model.load_state_dict(stock.state_dict())
    run(model.train(), images, 2)
    folded = fold_da(model.eval())
    stock.load_state_dict(folded.state_dict())
    assert da_layers(model) and not da_layers(folded)
    assert_close(stock(images), model(images))
    assert_close(folded(images), model(images))


def test_it_computes_statistics_in_float32_under_autocast():
    layer, inputs = DALayer(3, alpha=0.7), (100 + two_domains(4, 4, 3, 8, 8)).detach().bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        output = run(layer, inputs.requires_grad_(), 4)
    plain = literal.da_layer(inputs.float(), 4, layer.alpha, layer.weight, layer.bias)
    grad = torch.randn_like(output)
    assert output.dtype == torch.bfloat16
    assert_close(output.float(), plain, atol=0.02, rtol=0.01)
    gradients = [torch.autograd.grad(each, inputs, grad.to(each)) for each in (output, plain)]
    assert_close(*gradients, atol=0.02, rtol=0.02)


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing_changes_nothing(reentrant):
    plain = nn.Sequential(random_layer(), nn.Tanh(), random_layer())
    saving, inputs = copy.deepcopy(plain), two_domains(4, 3, 3)
    run(plain, inputs, 4).square().sum().backward()
    with domain_split(saving, 4):
        output = checkpoint(saving, inputs, use_reentrant=reentrant)
    output.square().sum().backward()
    assert_close(*([each.grad for each in model.parameters()] for model in (plain, saving)))
    assert_close(plain.state_dict(), saving.state_dict())


def synchronised_step(rank, shares):
    torch.manual_seed(0)
    layer, inputs = random_layer(synchronise=True), two_domains(5, 3, 3, 2, 2)
    grad = torch.randn_like(inputs)
    rows = shares[rank]
    output = run(layer, inputs[rows], sum(row < 5 for row in rows))
    output.backward(grad[rows])
    gradients = [inputs.grad, *(each.grad for each in layer.parameters())]
    return output.detach(), gradients, layer.state_dict()


@pytest.mark.parametrize(
    "shares", [([0, 1, 2, 5], [3, 4, 6, 7]), ([0, 1], [2, 3, 4, 5, 6, 7])], ids=["even", "lopsided"]
)
def test_two_synchronised_processes_equal_one_on_the_joined_batch(tmp_path, shares):
    output, gradients, state = synchronised_step(0, [list(range(8))])
    results = in_two_processes(synchronised_step, tmp_path, shares)
    for rows, (own_output, _, own_state) in zip(shares, results, strict=True):
        assert_close((own_output, own_state), (output[rows], state))
    assert_close([a + b for a, b in zip(results[0][1], results[1][1], strict=True)], gradients)
