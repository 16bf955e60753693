"""`quantile` gives NumPy's results and result types."""

import itertools

import numpy as np

from harness import DTYPES, Case, sample

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
Q = [0, 0.1, 0.25, 0.5, 0.75, 0.999, 1]
LIST = ",".join(map(str, Q))


def expected(array, q, method, axis=None):
    """NumPy subtracts neighbours in their own type, so they are widened if that could matter."""
    if method not in ("linear", "midpoint"):
        return np.quantile(array, q, axis, method=method)
    is_narrow_float = array.dtype.kind == "f" and array.itemsize < 8
    wide = array if array.itemsize == 8 else array.astype("f8")
    return np.quantile(wide, q, axis, method=method).astype("f4" if is_narrow_float else "f8")


class Quantiles(Case):
    def test_each_type_and_method(self):
        for dtype, method in itertools.product(DTYPES, METHODS):
            with self.subTest(dtype=dtype, method=method):
                array = np.asfortranarray(sample(dtype, (2, 3, 203)))
                arguments = ["quantile", self.save(array), "--method", method, "-q", LIST]
                self.assert_writes(expected(array, Q, method), *arguments)
                self.assert_writes(expected(array, Q, method, -1), *arguments, "--rows")

    def test_a_long_array_and_a_single_q(self):
        array = np.random.default_rng(0).normal(size=(2, 70_001))
        array[1, 5] = np.nan
        by_rows = np.quantile(array, 0.37, -1)
        self.assert_writes(by_rows, "quantile", self.save(array), "-q", 0.37, "--rows")
        self.assert_writes(np.array(by_rows[0]), "quantile", self.save(array[0]), "-q", 0.37)

    def test_they_are_printed(self):
        name = self.save(np.array([-20000, 30000], "i2"))
        self.assertEqual(self.printed("quantile", name, "-q", "0.5,1"), "5000.0\n30000.0")
        self.assertEqual(self.printed("quantile", name, "-q", 0.5, "--method", "lower"), "-20000")

    def test_what_is_refused_writes_nothing(self):
        name, out = self.save(np.arange(3)), ["-o", "out.npy"]
        self.assert_refused("from 0 to 1", "quantile", name, "-q", 50, *out)
        self.assert_refused("from 0 to 1", "quantile", name, "-q", -0.5, *out)
        self.assert_refused("is empty", "quantile", self.save(np.zeros(0)), "-q", 0.5, *out)
        rows = ["-q", 0.5, "--rows", *out]
        self.assert_refused("is empty", "quantile", self.save(np.zeros((10**12, 0))), *rows)
        self.assertFalse((self.folder / "out.npy").exists())
        self.assert_writes(np.zeros(0), "quantile", self.save(np.zeros((0, 10**12))), *rows[:3])
