import pytest
import torch
from torch.testing import assert_close

from gcisg_plugins.training.self_training import SelfTraining

GUESSES = torch.tensor([[0.1, 0.9], [0.6, 0.4], [torch.nan, torch.nan]])


@pytest.mark.parametrize(
    ("soft", "threshold", "labels"),
    [
        (False, 0.8, [[0, 1.0], [0, 0], [0, 0]]),
        (False, 0, [[0, 1.0], [1, 0], [0, 0]]),
        (True, 0.8, [[0.1, 0.9], [0, 0], [0, 0]]),
        (True, 0, [[0.1, 0.9], [0.6, 0.4], [0, 0]]),
    ],
)
def test_an_unsure_or_broken_guess_is_no_label(soft, threshold, labels):
    training = SelfTraining(threshold=threshold, soft=soft)
    assert_close(training.pseudo_labels(GUESSES), torch.tensor(labels))


@pytest.mark.parametrize("soft", [False, True])
def test_only_hard_labels_move_a_student_that_agrees_with_its_teacher(soft):
    logits = torch.randn(2, 5, 4, 4, generator=torch.Generator().manual_seed(0)).requires_grad_()
    labels = SelfTraining(threshold=0, soft=soft).pseudo_labels(logits.detach().softmax(1))
    torch.nn.functional.cross_entropy(logits, labels).backward()
    assert (logits.grad.abs().max() < 1e-6) == soft
