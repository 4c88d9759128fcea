import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from gcisg_plugins.analysis import cka

kernels = st.sampled_from(["linear", "rbf"])
seeds = st.integers(0, 2**32 - 1)


def literal_cka(x, y, kernel):
    def gram(rows):
        if kernel == "linear":
            return rows @ rows.T
        squared = pdist(rows, "sqeuclidean")
        return np.exp(-squareform(squared) / (2 * np.quantile(squared, 0.5, method="lower")))

    def hsic(k, m):
        centring = np.eye(len(k)) - 1 / len(k)
        return np.trace(k @ centring @ m @ centring) / (len(k) - 1) ** 2

    k, m = gram(x), gram(y)
    return hsic(k, m) / np.sqrt(hsic(k, k) * hsic(m, m))


@given(seeds, st.integers(3, 30), st.integers(1, 20), kernels)
def test_cka_equals_the_papers_formula(seed, rows, width, kernel):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(3, 1, (rows, width)), rng.normal(size=(rows, 7))
    assert cka(x, y, kernel) == pytest.approx(literal_cka(x, y, kernel), abs=1e-6)


@given(seeds, kernels)
def test_cka_ignores_rotation_scale_and_shift(seed, kernel):
    rng = np.random.default_rng(seed)
    x, (turn, _) = rng.normal(size=(20, 5)), np.linalg.qr(rng.normal(size=(5, 5)))
    assert cka(x, 7 * x @ turn + 100, kernel) == pytest.approx(1)


def test_linear_cka_takes_more_rows_than_a_gram_matrix_could():
    x = np.random.default_rng(0).normal(size=(300_000, 2))
    assert cka(x, x[:, :1]) == pytest.approx(0.5**0.5, abs=0.01)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_constant_features_score_zero(kernel):
    assert cka(np.ones((5, 3)), np.eye(5), kernel) == 0


def test_training_does_not_pay_for_the_report():
    code = (
        "import sys, gcisg_plugins.analysis.similarity\n"
        "assert not {'matplotlib', 'gcisg_plugins.analysis.stability'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
