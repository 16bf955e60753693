"""`cumsum`, `nonzero` and `histogram` give NumPy's results and result types."""

import itertools

import numpy as np

from harness import DTYPES, Case, sample


def widened(array):
    return array.astype({"float16": "f4", "bool": "u1"}.get(array.dtype.name, array.dtype))


class Scans(Case):
    def test_cumsum_and_nonzero(self):
        for dtype, shape in itertools.product(DTYPES, [(), (0, 3), (90, 301)]):
            with self.subTest(dtype=dtype, shape=shape):
                array = np.asarray(
                    sample(dtype, shape) * sample(np.dtype("?"), shape, 1), order="F"
                )
                name = self.save(array)
                self.assert_writes(np.flatnonzero(array), "nonzero", name)
                if dtype.kind != "f":
                    self.assert_writes(array.cumsum(), "cumsum", name)
                    continue
                found, exact = self.written("cumsum", name), array.astype("f8").cumsum()
                self.assertEqual((found.dtype, found.shape), (dtype, exact.shape))
                tolerance = 100 * np.finfo(dtype).eps * np.abs(exact).max(initial=0)
                np.testing.assert_allclose(found, exact, 0, min(tolerance, 0.1))


class Histograms(Case):
    def assert_counts(self, array, bins, bounds=None):
        options = ["--range", *map(repr, bounds)] if bounds else []
        if not bounds and array.size:
            bounds = float(array.min()), float(array.max())
        expected, _ = np.histogram(widened(array), bins, bounds)
        self.assert_writes(expected, "histogram", self.save(array), "--bins", bins, *options)

    def test_each_type(self):
        for dtype, size in itertools.product(DTYPES, [0, 20_000]):
            with self.subTest(dtype=dtype, size=size):
                self.assert_counts(sample(dtype, size), 37)
                self.assert_counts(sample(dtype, size), 5, (-1.5, 100.0))
        self.assert_counts(np.full(9, 3.0), 4)

    def test_samples_on_and_beside_every_edge(self):
        random = np.random.default_rng(0)
        for code, bins in itertools.product(["f2", "f4", "f8", "i4"], [3, 100, 256, 4096, 20_000]):
            for scale in [1e-2, 1.0, 3e4]:
                low, width = (scale * random.uniform([-1, 0.5], [1, 2])).tolist()
                with self.subTest(dtype=code, bins=bins, low=low, width=width):
                    edges = np.linspace(low, low + width, bins + 1).astype(code)
                    beside = (
                        [np.nextafter(edges, end, dtype=code) for end in [-np.inf, np.inf]]
                        if code != "i4"
                        else [edges - 1, edges + 1]
                    )
                    self.assert_counts(np.concatenate([edges, *beside]), bins, (low, low + width))

    def test_the_drawing(self):
        name = self.save(np.array([0, 0, 0, 0, 1, 4]))
        lines = self.printed("histogram", name, "--bins", 4).splitlines()
        self.assertEqual(lines[0], "[0.00, 1.00) 4 " + "█" * 50)
        self.assertEqual(lines[2:], ["[2.00, 3.00) 0", "[3.00, 4.00] 1 " + "█" * 13])

    def test_what_numpy_refuses(self):
        name = self.save(np.array([1, np.nan], "f4"))
        self.assert_refused("Give a --range", "histogram", name, "--bins", 3)
        self.assert_refused("falls", "histogram", name, "--bins", 3, "--range", 2, "-1e-3")
        self.assert_refused("at least one", "histogram", name, "--bins", 0, "--range", 0, 1)
        self.assert_refused("too many", "histogram", name, "--bins", 99, "--range", 1, 1.000001)
