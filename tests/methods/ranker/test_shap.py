import lightgbm
import numpy as np
import pytest

from tagdrift.methods.ranker.trees import Trees


@pytest.mark.parametrize("least_rows", [5, 10_000], ids=["deep trees", "no split"])
def test_contributions_are_lightgbms_own(least_rows):
    draw = np.random.default_rng(0)
    rows = draw.normal(size=(2_000, 12)).round(1).astype(np.float32)
    is_used = np.sin(3 * rows[:, 0]) + rows[:, 1] * rows[:, 2] > draw.normal(size=len(rows))
    options = {"objective": "binary", "min_data_in_leaf": least_rows, "verbosity": -1}
    options |= {"feature_pre_filter": False, "num_threads": 1}
    forest = lightgbm.train(options, lightgbm.Dataset(rows, is_used), 20)
    found = Trees(forest.model_to_string()).contributions(rows[:50].T)
    expected = forest.predict(rows[:50], pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(found, expected, atol=1e-9)
