"""`sort`, `argsort`, `topk` and `unique` give NumPy's results and result types."""

import itertools

import numpy as np

from harness import DTYPES, Case, sample

SHAPES = [(0,), (2, 0), (0, 3), (3, 4, 50), (2, 9000)]


def keys(dtype, shape):
    array = sample(dtype, shape)
    if dtype.kind == "f":
        specials = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], dtype)
        array.flat[::7] = np.resize(specials, array.flat[::7].shape)
    return np.asfortranarray(array)


def descending(array):
    """The indices of a stable sort, greatest first."""
    return array.shape[-1] - 1 - np.argsort(array[..., ::-1], kind="stable")[..., ::-1]


class Sorts(Case):
    def test_sort_and_argsort(self):
        for dtype, shape in itertools.product(DTYPES, SHAPES):
            with self.subTest(dtype=dtype, shape=shape):
                array = keys(dtype, shape)
                name, order = self.save(array), descending(array)
                expected = np.sort(array, None, kind="stable")
                self.assertEqual(self.written("sort", name).tobytes(), expected.tobytes())
                self.assert_writes(np.argsort(array, kind="stable"), "argsort", name, "--rows")
                by_rows = np.take_along_axis(array, order, -1)
                self.assert_writes(by_rows, "sort", name, "--rows", "--descending")
                self.assert_writes(np.unique(array), "unique", name)

    def test_top_k(self):
        for dtype, shape in itertools.product(DTYPES, SHAPES[2:]):
            array = keys(dtype, shape)
            name, k = self.save(array), min(shape[-1], 40)
            for rows, options in [(array, ["--rows"]), (array.ravel(), [])][
                : 2 if array.size else 1
            ]:
                with self.subTest(dtype=dtype, shape=shape, options=options):
                    order = descending(rows)[..., :k]
                    arguments = ["topk", name, "-k", k, "--indices", "at.npy", *options]
                    self.assert_writes(np.take_along_axis(rows, order, -1), *arguments)
                    found = np.load(self.folder / "at.npy")
                    np.testing.assert_array_equal(found, order, strict=True)

    def test_the_smallest_and_a_scalar(self):
        name = self.save(np.array([4, 1, 3], "u1"))
        self.assert_writes(np.array([1, 3], "u1"), "topk", name, "-k", 2, "--smallest")
        self.assert_writes(np.array([2.5]), "sort", self.save(np.array(2.5)))

    def test_what_is_refused_writes_nothing(self):
        name, out = self.save(np.arange(3)), ["-o", "out.npy"]
        self.assert_refused("top 4 of 3", "topk", name, "-k", 4, *out, "--indices", "at.npy")
        self.assert_refused("a file each", "topk", name, "-k", 1, *out, "--indices", "./out.npy")
        self.assert_refused("cannot write", "topk", name, "-k", 1, *out, "--indices", "no/at.npy")
        self.assert_refused("no axis", "sort", self.save(np.array(1)), "--rows", *out)
        self.assertEqual([path.name for path in self.folder.iterdir()], [name])
