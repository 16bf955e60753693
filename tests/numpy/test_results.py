"""Each command gives NumPy's answer, however the array was saved."""

import itertools

import ml_dtypes
import numpy as np
import safetensors.numpy

from harness import DTYPES, Case, sample


class Results(Case):
    def assert_reduces(self, array, name, stored=None):
        if array.dtype.kind == "f":
            for operation in ["sum", "mean"]:
                expected = getattr(array.astype("f8"), operation)()
                np.testing.assert_allclose(float(self.printed(operation, name)), expected, 1e-5)
        else:
            self.assertEqual(int(self.printed("sum", name)), array.sum())
            mean = sum(map(int, array.flat)) / array.size
            np.testing.assert_allclose(float(self.printed("mean", name)), mean, 1e-15)
        parse = float if array.dtype.kind == "f" else int
        for operation in ["min", "max"]:
            found = array.dtype.type(
                (stored or array.dtype.type)(parse(self.printed(operation, name)))
            )
            np.testing.assert_equal(found, getattr(array, operation)())
        self.assertEqual(int(self.printed("argmin", name)), array.argmin())
        self.assertEqual(int(self.printed("argmax", name)), array.argmax())
        self.assert_writes(np.square(array), "square", name)

    def test_each_type_byte_order_and_memory_order(self):
        for dtype, byte_order, order in itertools.product(DTYPES, "<>", "CF"):
            with self.subTest(dtype=dtype, byte_order=byte_order, order=order):
                array = sample(dtype, (7, 1, 5, 11)).astype(dtype.newbyteorder(byte_order), order)
                self.assert_reduces(array, self.save(array))

    def test_each_rank_and_header_version(self):
        for shape, major in itertools.product([(), (1,), (300_001,), (1,) * 30 + (3,)], [1, 2, 3]):
            with self.subTest(shape=shape, version=major):
                array = sample(np.dtype("f4"), shape) + np.float32(1)
                self.assert_reduces(array, self.save(np.asarray(array), version=(major, 0)))

    def test_memory_order_does_not_change_the_bits_of_a_sum(self):
        array = sample(np.dtype("f4"), (700, 900))
        in_c_order = self.printed("sum", self.save(array))
        self.assertEqual(self.printed("sum", self.save(np.asfortranarray(array))), in_c_order)

    def test_special_floats(self):
        for values in [[1, np.nan, -np.inf, np.nan], [np.inf, 1e-45, -0.0], [np.inf, -np.inf]]:
            array = np.array(values, "f4")
            self.assert_reduces(array, self.save(array))
        self.assertEqual(self.printed("sum", self.save(array)), "nan")

    def test_bools_with_other_bytes(self):
        self.assertEqual(self.printed("sum", self.save(np.array([0, 2, 255], "u1").view("?"))), "2")

    def test_empty_arrays(self):
        name = self.save(np.zeros((3, 0, 2), "i2", "F"))
        self.assertEqual(self.printed("sum", name), "0")
        self.assert_writes(np.zeros((3, 0, 2), "i2"), "add", name, name)
        for operation in ["min", "max", "mean", "argmin", "argmax"]:
            self.assert_refused(f"is empty, and has no {operation}", operation, name)

    def test_add_promotes(self):
        for first, second in itertools.product(DTYPES, DTYPES):
            with self.subTest(first=first, second=second):
                a, b = sample(first, 50, 1), sample(second, 50, 2)
                self.assert_writes(a + b, "add", self.save(a, "a.npy"), self.save(b, "b.npy"))

    def test_add_broadcasts(self):
        shapes = [(4, 3, 5), (3, 1), (5,), (), (4, 1, 5), (2, 1, 1, 1)]
        for first, second in itertools.product(shapes, shapes):
            with self.subTest(first=first, second=second):
                a, b = sample(np.dtype("i4"), first, 1), sample(np.dtype("i4"), second, 2)
                names = self.save(a, "a.npy"), self.save(b.copy("F"), "b.npy")
                self.assert_writes(a + b, "add", *names)

    def test_safetensors(self):
        tensors = {f"layer:{dtype}.weight": sample(dtype, (9, 13)) for dtype in DTYPES}
        brain = sample(np.dtype("f4"), (9, 13)).astype(ml_dtypes.bfloat16)
        safetensors.numpy.save_file({**tensors, "brain": brain}, self.folder / "m.safetensors")
        for name, array in tensors.items():
            with self.subTest(name=name):
                self.assert_reduces(array, f"m.safetensors:{name}")
        self.assert_reduces(brain.astype("f4"), "m.safetensors:brain", ml_dtypes.bfloat16)

    def test_16_bit_floats_print_their_own_shortest_digits(self):
        powers = 2.0 ** np.arange(-24, 16)
        for value in [*np.array([0.1, 65504, np.inf, *powers], "f2"), *sample(np.dtype("f2"), 40)]:
            self.assertEqual(
                float(self.printed("max", self.save(np.array(value)))), float(str(value))
            )
        content = safetensors.numpy.save({"a": np.array([0.1], ml_dtypes.bfloat16)})
        self.assertEqual(self.printed("max", "-", input=content), "0.1")
