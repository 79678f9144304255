import numpy as np
import pytest
from scipy import sparse

from tagdrift.methods.ridge import predictions, ridge


@pytest.mark.parametrize("penalty", [0.001, 1.0, 30.0])
def test_weights_are_those_of_the_exact_solution(penalty):
    random = np.random.default_rng(0)
    features = random.random((150, 400), np.float32) * (random.random((150, 400)) < 0.05)
    features[100:] = features[:50]  # so that only the penalty keeps it solvable
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    labels = (random.random((150, 300)) < np.linspace(0, 0.1, 300)).astype(np.float32)
    exact = features.T @ np.linalg.solve(features @ features.T + penalty * np.eye(150), labels)

    found = ridge(sparse.csr_array(features), sparse.csr_array(labels), penalty, 0.01).toarray()

    kept = found != 0
    assert np.abs(found[kept]).min() >= 0.01
    assert np.linalg.norm((found - exact) * kept, axis=0).max() < 0.005
    assert np.abs(exact[~kept]).max() < 0.015


def test_predictions_are_the_product():
    features, weights = (
        sparse.random_array(shape, density=0.2, format="csr", dtype=np.float32, random_state=0)
        for shape in ((20, 30), (30, 9))
    )
    assert np.allclose(predictions(features, weights), (features @ weights).toarray())
