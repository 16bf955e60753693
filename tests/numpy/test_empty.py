"""An array with no elements gets NumPy's answer at once, however long its other axes are."""

import itertools

import numpy as np

from harness import Case

VAST = 10**12
SHAPES = [(VAST, 0), (0, VAST), (10**6, 0, 10**6)]
NEVER = ["-o", "never.npy"]


class Empty(Case):
    def assert_writes_nothing(self, shape, *arguments):
        with self.subTest(arguments=arguments, shape=shape):
            self.assertEqual(self.written(*arguments).shape, shape)

    def test_each_command(self):
        for shape, code in itertools.product(SHAPES, ["u1", "f4"]):
            name = self.save(np.empty(shape, code))
            self.assertEqual(float(self.printed("sum", name)), 0)
            self.assert_refused("is empty", "mean", name)
            self.assert_writes([0, 0], "histogram", name, "--bins", 2)
            for command in ["cumsum", "sort", "argsort"]:
                self.assert_writes_nothing(shape, command, name, "--rows")
            for command in ["cumsum", "sort", "argsort", "nonzero", "unique"]:
                self.assert_writes_nothing((0,), command, name)
            self.assert_writes_nothing(shape, "square", name)
            self.assert_writes_nothing(shape, "softmax", name)
            self.assert_writes_nothing(shape, "add", name, self.save(np.ones(1), "one.npy"))
            self.assert_writes_nothing(shape[::-1], "transpose", name)
            self.assert_writes_nothing(shape, "random", "--shape", ",".join(map(str, shape)))
            k = min(shape[-1], 10**5)
            top = ["topk", name, "--rows", "-k", k, "--indices", "at.npy"]
            self.assert_writes_nothing((*shape[:-1], k), *top)

    def test_reductions_of_rows(self):
        no_rows = self.save(np.empty((0, VAST), "f4"), "no_rows.npy")
        empty_rows = self.save(np.empty((VAST, 0), "f4"))
        for command in ["min", "max", "mean", "argmin", "argmax"]:
            self.assert_writes_nothing((0,), command, no_rows, "--rows")
            self.assert_refused("is empty along", command, empty_rows, "--rows", *NEVER)
        self.assert_writes_nothing((0,), "sum", no_rows, "--rows")
        self.assert_refused(f"{VAST} zeros, and the limit", "sum", empty_rows, "--rows", *NEVER)
        some = np.empty((3, 100_001, 0), "i2")
        self.assert_writes(some.sum(-1), "sum", self.save(some), "--rows")

    def test_matmul(self):
        def product(left, right):
            names = self.save(np.empty(left, "f4")), self.save(np.empty(right, "f4"), "b.npy")
            return "matmul", *names

        self.assert_writes_nothing((0, 0), *product((0, VAST), (VAST, 0)))
        self.assert_writes_nothing((VAST, 0), *product((VAST, 0), (0, 0)))
        self.assert_writes_nothing((VAST, 0, 3), *product((VAST, 0, 0), (0, 3)))
        self.assert_refused("zeros, and the limit", *product((VAST, 0), (0, 3)), *NEVER)
        self.assert_refused("zeros, and the limit", *product((VAST, 1, 0), (0, 3)), *NEVER)
        self.assert_refused("too large", *product((VAST, 0), (0, VAST)), *NEVER)
        self.assert_refused("0 columns by one of 2", *product((VAST, 0), (2, 0)), *NEVER)

    def test_a_result_whose_shape_numpy_could_not_load(self):
        name = self.save(np.empty((2**62, 0), "u1"))
        self.assert_refused("too large", "argsort", name, "--rows", *NEVER)
