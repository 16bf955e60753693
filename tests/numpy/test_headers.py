"""Every .npy header that NumPy reads is read, and any other gets a message that names the cause."""

import resource
import struct
import warnings

import ml_dtypes
import numpy as np

from harness import Case

DATA = bytes(range(1, 65)) * 3


def npy(header, major=1, data=DATA):
    text = header.encode("utf8" if major == 3 else "latin1")
    length = struct.pack("<H" if major == 1 else "<I", len(text))
    return b"\x93NUMPY" + bytes([major, 0]) + length + text + data


def header(descr="'<i2'", order="False", shape="(2, 3)"):
    return f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


class Headers(Case):
    def load(self, content):
        """Saves `content` as in.npy, and gives what NumPy reads from it, or None."""
        (self.folder / "in.npy").write_bytes(content)
        with warnings.catch_warnings(action="ignore"):
            try:
                return np.load(self.folder / "in.npy")
            except Exception:
                return None

    def assert_reads(self, array):
        expected = array.T.astype(array.dtype.newbyteorder("="))
        self.assert_writes(expected, "transpose", "in.npy")

    def test_each_way_to_write_the_dictionary(self):
        shapes = ["(2L, 3L)", "(2 L,3L,)", "(0x2, 0o3)", "(0B1_1, +2)", "((2), (3))", "((2, 3))"]
        shapes += ["(1_0,)", "(00, -0)", "(+(2),)", "( )", "(2, # é, ')\n 3)", "(2,\\\n3)"]
        shapes += ["(" * 198 + "(6,)" + ")" * 198, "(" + "1, " * 64 + ")"]
        descrs = ['"<i2"', "u'<i2'", "R'<i2'", "'''<i2'''", "'<' \"i\" u'2'", "('<i2')"]
        descrs += [r"'\x3ei\62'", r"'\u003e\U00000069\062'", "'<i\\\n2'"]
        descrs += ["('>i2', ())", "('>i2', 1)", "(('>i2', (1,)), (1, 1))"]
        descrs += ["'1i2'", "'>(1,)i2'", "'(1, 1)>i2'", "'()i2'", "'i02'", "'i 2'", "'i+2'"]
        texts = [header(shape=shape) for shape in shapes] + [header(descr) for descr in descrs]
        texts += [
            header(order="(True)"),
            header("'u1'", shape=f"({2**63 - 1}, 0)"),
            "{'shape':(2,3),'fortran_order':True,'descr':'>f4'}",
            "{'shape': None, 'descr': 1.5, " + header()[1:],
            " \t(" + header().replace(", ", ",\r\n\t\f") + ") # The end.\n\n",
            "# The start.\n" + header() + " " * 9000 + "\n",
        ]
        for text in texts:
            for major in [1, 2] if "L" in text else [1, 2, 3]:
                with self.subTest(text=text[:100], major=major):
                    array = self.load(npy(text, major))
                    self.assertIsNotNone(array)
                    self.assert_reads(array)

    def test_each_way_to_spell_a_type(self):
        # ml_dtypes adds its own names to NumPy's.
        names = [name for name, type in np.sctypeDict.items() if type.__module__ == "numpy"]
        codes = [*np.typecodes["All"], *names, "c", "T", "M8[ns]", "timedelta64[s]"]
        codes += [kind + str(size) for kind in "biufcSUVa" for size in [1, 2, 4, 8, 16, 32]]
        for descr in [order + code for code in codes for order in ["", "<", ">", "=", "|"]]:
            array = self.load(npy(header(repr(descr))))
            if array is None:
                continue
            with self.subTest(descr=descr):
                if array.dtype.kind in "biuf" and array.itemsize <= 8:
                    self.assert_reads(array)
                else:
                    message = self.assert_refused("not supported", "sum", "in.npy")
                    self.assertNotRegex(message, "damaged|unknown")

    def test_what_numpy_refuses_too(self):
        shapes = ["(3)", "[2, 3]", "(-1,)", "(2.0,)", "(2 3)", "(,)", "(010,)", "(2,,)", "(--2,)"]
        texts = [header(shape=shape) for shape in shapes]
        texts += [header(order="0"), header("4"), header("'<i2"), header() + "x", "", "[]"]
        texts += ["{'descr': '<i2', 'shape': ()}", "{'offset': 8, " + header()[1:]]
        for text in texts:
            with self.subTest(text=text):
                self.assertIsNone(self.load(npy(text)))
                self.assert_refused("header is damaged", "sum", "in.npy")

    def test_limits_are_met_at_once_and_in_little_memory(self):
        for cause, content in [
            ("header is damaged", npy(header(shape="[" * 30))),
            ("header is damaged", npy(header(shape="[" * 30 + "]" * 30))),
            ("nest more than 200", npy(header(shape="(" * 500_000), 2)),
            ("header is damaged", npy(header(shape="-" * 500_000), 2)),
            ("too large", npy(header(shape=f"({'9' * 500_000},)"), 2)),
            ("too large", npy(header(shape=f"({2**62}, 0)"))),
            ("claims 4294967295 bytes, and the limit is", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"),
            ("claims 4294967296 bytes, and the limit is", struct.pack("<Q", 1 << 32) + b'{"a":'),
            ("truncated", struct.pack("<Q", 99_000_000) + b'{"a":'),
            ("header is damaged", struct.pack("<Q", 50_005) + b'{"a":' + b"[" * 50_000),
            ("version 4.0", npy(header(), 4)),
        ]:
            (self.folder / "bad").write_bytes(content)
            for name in ["bad", "-"]:
                with self.subTest(cause=cause, name=name):
                    self.assert_refused(cause, "sum", name, input=content, preexec_fn=cap_memory)

    def test_a_short_pipe_does_not_get_the_memory_that_it_claims(self):
        content = npy(header(shape="(4000000000000,)"))
        self.assert_refused("truncated", "sort", "-", "-o", "out.npy", input=content)

    def test_a_long_list_of_empty_axes(self):
        content = npy(header(shape="(" + "0," * 400_000 + ")"), 2)
        self.assertEqual(self.printed("sum", "-", input=content), "0")

    def test_types_that_we_lack_are_named(self):
        fields = [("é'\"\\\n", "f4", (2,)), ((1e-5, "b"), [("c", "O")]), ("日本", "M8[s]")]
        for cause, array in [
            ("complex numbers", np.ones(2, "c8")),
            ("long doubles", np.ones(2, np.longdouble)),
            ("strings", np.array(["a"])),
            ("dates", np.array(["2026-01-01"], "M8[D]")),
            ("dates", np.array(["NaT"], "M8")),
            ("durations", np.array([1], "m8[25s]")),
            ("pickled objects", np.array([None])),
            ("raw bytes", np.zeros(2, "V5")),
            ("structured", np.zeros(2, [("a", "f4")])),
            ("structured", np.zeros(2, fields)),
            ("structured", np.zeros(2, [(f"field{i}", "u1") for i in range(5000)])),
            ("8-bit floats", np.ones(2, ml_dtypes.float8_e5m2)),
            ("8-bit floats", np.ones(2, ml_dtypes.float8_e4m3fn)),
            ("view(ml_dtypes.bfloat16)`. Then save it as float32", np.ones(2, ml_dtypes.bfloat16)),
        ]:
            with self.subTest(cause=cause), warnings.catch_warnings(action="ignore"):
                np.savez(self.folder / "in.npz", array)
                for name in [self.save(array), "in.npz"]:
                    self.assertNotIn("damaged", self.assert_refused(cause, "sum", name))
