import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from skml_ext.datasets import DataError, load

TABLES = Path(__file__).with_name("inputs") / "tables"
CASES = json.loads((TABLES / "cases.json").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_cases(case, check):
    path = TABLES / case["file"]
    if "error_names" in case:
        with pytest.raises(DataError) as error:
            load(path, **case["args"])
        assert all(word in str(error.value).removeprefix(str(path)) for word in case["error_names"])
        return
    dataset = load(path, **case["args"])
    check(dataset, case["X"], case.get("y", dataset.y.tolist()))
    assert dataset.label_names == case.get("label_names", dataset.label_names)
    y = load(path, **case["args"], sparse_labels=True).y
    assert isinstance(y, sp.csr_matrix)
    np.testing.assert_array_equal(y.toarray(), dataset.y, strict=True)
