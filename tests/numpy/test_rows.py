"""`--rows`, `softmax`, `transpose`, `matmul` and `random` give NumPy's results and result types."""

import itertools

import ml_dtypes
import numpy as np
import safetensors.numpy

from harness import DTYPES, Case, sample

F4, F8 = np.dtype("f4"), np.dtype("f8")


class Rows(Case):
    def test_reductions_and_cumsum(self):
        for dtype, shape in itertools.product(DTYPES, [(7,), (0, 3), (2, 3, 700)]):
            array = sample(dtype, shape)
            name = self.save(np.asfortranarray(array))
            for command in ["min", "max", "argmin", "argmax", "sum", "mean", "cumsum"]:
                with self.subTest(dtype=dtype, shape=shape, command=command):
                    expected = np.asarray(getattr(array, command)(-1))
                    if expected.dtype.kind != "f" or command in ("min", "max"):
                        self.assert_writes(expected, command, name, "--rows")
                        continue
                    if dtype == np.float16 and command != "cumsum":
                        expected = expected.astype(F4)
                    found = self.written(command, name, "--rows")
                    self.assertEqual((found.dtype, found.shape), (expected.dtype, expected.shape))
                    exact = getattr(array.astype(F8), command)(-1)
                    bound = 50 * np.finfo(found.dtype).eps * np.abs(exact).max(initial=1)
                    np.testing.assert_allclose(found, exact, 0, bound)

    def test_16_bit_floats_give_what_the_flat_form_gives(self):
        for dtype in [np.float16, ml_dtypes.bfloat16]:
            # The sum is too large for float16, but exact in float32 in any order.
            row = np.resize([256, 1], (1, 1024)).astype(dtype)
            safetensors.numpy.save_file({"row": row}, self.folder / "m")
            for command, expected in [("sum", 131_584), ("mean", 128.5)]:
                self.assertEqual(float(self.printed(command, "m")), expected)
                self.assert_writes(np.array([expected], F4), command, "m", "--rows")
            self.assert_writes(self.written("cumsum", "m")[None], "cumsum", "m", "--rows")

    def test_empty_rows_and_missing_options(self):
        name = self.save(np.zeros((2, 0), F4))
        self.assert_writes(np.zeros(2, F4), "sum", name, "--rows")
        for command in ["min", "mean", "argmax"]:
            self.assert_refused("empty", command, name, "--rows", "-o", "never.npy")
        self.assertEqual(self.call("sum", name, "--rows").returncode, 2)

    def test_softmax(self):
        for dtype in DTYPES:
            with self.subTest(dtype=dtype):
                array = (sample(np.dtype("u1"), (2, 3, 40)) % 9).astype(dtype)
                weights = np.exp(array.astype(F8) / 2)
                expected = (weights / weights.sum(-1, keepdims=True)).astype(np.exp(array).dtype)
                found = self.written("softmax", self.save(array), "--temperature", 2)
                np.testing.assert_allclose(
                    found, expected, 8 * np.finfo(found.dtype).eps, strict=True
                )
        masked = self.save(np.array([3, -np.inf], F4))
        self.assert_writes(np.array([0, -np.inf], F4), "softmax", masked, "--log")
        self.assert_refused("temperature", "softmax", masked, "--temperature", 0, "-o", "never.npy")


class Matrices(Case):
    def test_transpose(self):
        for dtype, shape in itertools.product(DTYPES, [(), (5,), (0, 3), (70, 131), (2, 3, 4, 5)]):
            with self.subTest(dtype=dtype, shape=shape):
                array = sample(dtype, shape)
                self.assert_writes(array.T, "transpose", self.save(array))

    def test_matmul(self):
        shapes = [
            ((130, 33), (33, 70)),
            ((5,), (5, 2)),
            ((2, 5), (5,)),
            ((5,), (5,)),
            ((2, 0), (0, 3)),
            ((2, 3, 2), (2, 2)),
            ((30, 4), (3, 4, 25)),
            ((2, 1, 3, 4), (5, 4, 2)),
            ((2, 1, 2, 1, 4), (3, 1, 4, 2)),
            ((4,), (2, 3, 4, 5)),
            ((2, 20, 40), (40,)),
            ((0, 2, 3), (1, 3, 2)),
        ]
        for (left, right), other in itertools.product(shapes, [F4, F8, np.dtype("?")]):
            with self.subTest(left=left, right=right, other=other):
                a, b = sample(F4, left), sample(other, right, 1)
                found = self.written("matmul", self.save(a), self.save(b, "b.npy"))
                np.testing.assert_allclose(found, np.asarray(a @ b), 0, 1e-4, strict=True)

    def test_what_matmul_refuses(self):
        for cause, array in [
            ("3 columns by one of 2", np.ones((2, 3))),
            ("no axes", np.ones(())),
            ("float32", np.eye(2, dtype="i4")),
        ]:
            self.assert_refused(cause, "matmul", self.save(array), "in.npy", "-o", "never.npy")
        batches = self.save(np.ones((2, 1, 1))), self.save(np.ones((3, 1, 1)), "b.npy")
        self.assert_refused("do not broadcast", "matmul", *batches, "-o", "never.npy")

    def test_random(self):
        uniform = self.written("random", "--shape", "300,200", "--seed", 5)
        self.assertEqual((uniform.dtype, uniform.shape), (F4, (300, 200)))
        self.assertTrue(
            0 <= uniform.min() and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.01
        )
        self.assert_writes(uniform[0], "random", "--shape", 200, "--seed", 5)
        normal = self.written("random", "--shape", "300,200", "--seed", 6, "--normal")
        np.testing.assert_allclose([normal.mean(), normal.std()], [0, 1], 0, 0.02)
