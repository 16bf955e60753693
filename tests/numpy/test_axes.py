"""`--axis` and `var` give NumPy's results and result types."""

import itertools

import numpy as np

from harness import DTYPES, Case, sample

F4, F8, I2 = np.dtype("f4"), np.dtype("f8"), np.dtype("i2")
SHAPE = (70, 3, 37)


class Axes(Case):
    def test_each_command_along_each_axis(self):
        array = sample(I2, SHAPE)
        name = self.save(array)
        for axis in [0, 1, 2, -3]:
            ranked = np.argsort(array, axis, kind="stable")
            expected = {
                **{
                    command: getattr(array, command)(axis)
                    for command in ["sum", "min", "max", "argmin", "argmax", "mean", "cumsum"]
                },
                "sort": np.sort(array, axis),
                "argsort": ranked,
            }
            for command, result in expected.items():
                with self.subTest(axis=axis, command=command):
                    self.assert_writes(result, command, name, "--axis", axis)
            least = np.sort(array, axis).take([0, 1], axis)
            self.assert_writes(least, "topk", name, "-k", 2, "--smallest", "--axis", axis)
            thirds = np.quantile(array, [0.3, 0.7], axis, method="lower")
            options = ["-q", "0.3,0.7", "--method", "lower", "--axis", axis]
            self.assert_writes(thirds, "quantile", name, *options)

    def test_softmax(self):
        array = sample(F4, SHAPE)
        weights = np.exp(array.astype(F8))
        for axis in [0, -2]:
            found = self.written("softmax", self.save(array), "--axis", axis)
            expected = (weights / weights.sum(axis, keepdims=True)).astype(F4)
            np.testing.assert_allclose(found, expected, 2e-6, strict=True)

    def test_variance(self):
        for dtype, ddof in itertools.product(DTYPES, [0, 1]):
            with self.subTest(dtype=dtype, ddof=ddof):
                array = sample(dtype, SHAPE)
                name, exact = self.save(array), array.astype(F8)
                result = F4 if dtype in (np.float16, F4) else F8
                bound = 20 * np.finfo(result).eps
                flat = float(self.printed("var", name, "--ddof", ddof))
                np.testing.assert_allclose(flat, exact.var(ddof=ddof), bound)
                found = self.written("var", name, "--ddof", ddof, "--axis", 0)
                expected = exact.var(0, ddof=ddof).astype(result)
                np.testing.assert_allclose(found, expected, bound, strict=True)

    def test_what_is_refused(self):
        name, out = self.save(np.zeros((0, 2), F4)), ["-o", "never.npy"]
        self.assert_writes(np.zeros(2, F4), "sum", name, "--axis", 0)
        self.assert_writes(np.zeros(0, F4), "max", name, "--axis", 1)
        self.assert_refused("empty along that axis", "var", name, "--axis", 0, *out)
        self.assert_refused("has no variance", "var", name)
        for axis in [2, -3]:
            self.assert_refused(f"no axis {axis}", "sort", name, "--axis", axis, *out)
        for options in [["--axis", 0], ["--axis", 0, "--rows", *out], out]:
            self.assertEqual(self.call("sum", name, *options).returncode, 2)
