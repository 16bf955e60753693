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

    def test_the_default_edges_have_the_type_of_the_samples(self):
        random = np.random.default_rng(1)
        for code, bins in itertools.product(["f2", "f4", "f8"], [3, 10, 100, 1000, 20_000]):
            for scale in [1e-2, 1.0, 1e4]:
                with self.subTest(dtype=code, bins=bins, scale=scale):
                    ends = np.sort(scale * random.normal(size=2)).astype(code)
                    edges = np.histogram_bin_edges(widened(ends), bins).astype(code)
                    beside = [np.nextafter(edges, end) for end in ends]
                    self.assert_counts(np.concatenate([edges, *beside]), bins)
        self.assert_counts(np.full(9, 0.1, "f4"), 10)

    def test_integers_are_exact_past_2_to_the_53(self):
        start = 1_700_000_000_000_000_000
        for code, first in [("i8", start), ("i8", -start), ("u8", 2**64 - 4000)]:
            counting = ["histogram", self.save(np.arange(4000, dtype=code) + first), "--bins", 4]
            self.assert_writes([1000] * 4, *counting)
            self.assert_writes([1000] * 4, *counting, "--range", first, first + 4000)
            self.assert_writes([2, 2, 2, 3], *counting, "--range", first + 1, f"{first + 9}.0")
            self.assert_writes([0, 0, 1, 0], *counting, "--range", first + 1, first + 1)
            for inexact in [(-3e19, first + 1), (first, f"{first + 9}.5")]:
                self.assert_refused("would be rounded", *counting, "--range", *inexact)
        counting = ["histogram", self.save(np.arange(4000) + start), "--bins", 4]
        self.assert_writes([1, 1, 1, 2], *counting, "--range", "1.7e18", "1.700000000000000004e18")
        self.assert_writes([0, 0, 0, 1], *counting, "--range", -0.5, "1.7e18")
        lines = self.printed(*counting).splitlines()
        self.assertEqual(lines[3], f"[{start + 3000}, {start + 3999}] 1000 " + "█" * 50)

    def test_the_drawing(self):
        name = self.save(np.array([0, 0, 0, 0, 1, 4]))
        lines = self.printed("histogram", name, "--bins", 4).splitlines()
        self.assertEqual(lines[0], "[0.00, 1.00) 4 " + "█" * 50)
        self.assertEqual(lines[2:], ["[2.00, 3.00) 0", "[3.00, 4.00] 1 " + "█" * 13])

    def test_the_edges_of_a_drawing(self):
        for array, edges in [
            (np.array([-3, 7]), "[-3.00,  0.33) 1"),
            (np.array([-3, 7], "f4"), "[-3.00,  0.33) 1"),
            (np.array([0, 1000]), "[   0,  334) 1"),
            (np.array([2**60 + 1]), f"[{2**60}.500, {2**60}.833) 0"),
        ]:
            self.assertIn(edges, self.printed("histogram", self.save(array), "--bins", 3))

    def test_what_numpy_refuses(self):
        name = self.save(np.array([1, np.nan], "f4"))
        self.assert_refused("Give a --range", "histogram", name, "--bins", 3)
        self.assert_refused("falls", "histogram", name, "--bins", 3, "--range", 2, "-1e-3")
        self.assert_refused("at least one", "histogram", name, "--bins", 0, "--range", 0, 1)
        self.assert_refused("too many", "histogram", name, "--bins", 99, "--range", 1, 1.000001)
