import numba
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from skml_ext._compute import simd as v


@njit
def lane_wise(a, b):
    out = np.empty((9, len(a)), np.float32)
    for at in range(0, len(a), v.LANES):
        x, y = v.load(a, at), v.load(b, at)
        v.store(out[0], at, v.exp(x))
        v.store(out[1], at, v.tanh(x))
        v.store(out[2], at, v.fma(x, 2, -y) / 4 - v.sqrt(abs(y)))
        v.store(out[3], at, v.minimum(x, y))
        v.store(out[4], at, v.maximum(x, y))
        v.store(out[5], at, v.greater(x, y) + 2 * v.equal(x, y))
        v.store(out[6], at, v.splat(v.lane_sum(x)))
        v.store(out[7], at, v.splat(v.lane_min(x)))
        v.store(out[8], at, v.splat(v.lane_max(x) - v.element(a, at)))
    return out


def test_vector_operations_match_numpy():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(2, 1600)) * rng.choice([0.01, 1, 15], 1600)).astype(np.float32)
    a[:3] = b[:3] = 0
    try:
        out = lane_wise(a, b)
    except Exception as error:
        pytest.fail(
            f"Numba {numba.__version__} cannot compile the explicit vectors. They use its lowering "
            f"internals: mend skml_ext/_compute/simd.py first, as every kernel needs it. {error}"
        )
    assert_allclose(out[0], np.exp(a.astype(float)), rtol=4e-7)
    assert_allclose(out[1], np.tanh(a.astype(float)), atol=3e-7)
    assert out[1, 0] == 0
    assert_allclose(out[2], (2 * a - b) / 4 - np.sqrt(abs(b)), atol=1e-5)
    assert_array_equal(out[3:6], [np.minimum(a, b), np.maximum(a, b), (a > b) + 2 * (a == b)])
    vectors = a.reshape(-1, v.LANES)
    assert_allclose(out[6, :: v.LANES], vectors.sum(axis=1), atol=1e-4)
    assert_array_equal(out[7, :: v.LANES], vectors.min(axis=1))
    assert_array_equal(out[8, :: v.LANES], vectors.max(axis=1) - vectors[:, 0])


def test_aligned_arrays_start_on_a_cache_line():
    for rows in range(1, 9):
        array = v.aligned_zeros(rows, 3)
        assert array.shape == (rows, 3)
        assert array.ctypes.data % 64 == 0
