"""Runs the command on files that NumPy saves.

WARPWRIGHT_BINARY names the command, and WARPWRIGHT_DEVICE its device (default: cpu).
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("WARPWRIGHT_BINARY", ROOT / "target/debug/warpwright")).resolve()
COMMAND = [BINARY, "--device", os.environ.get("WARPWRIGHT_DEVICE", "cpu")]
DTYPES = [np.dtype(code) for code in "? u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split()]


def sample(dtype, shape, seed=0):
    random = np.random.default_rng(seed)
    if dtype.kind == "f":
        return np.asarray(random.normal(size=shape), dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(np.errstate(all="ignore"))

    def save(self, array, name="in.npy", version=None):
        with open(self.folder / name, "wb") as file:
            np.lib.format.write_array(file, array, version)
        return name

    def call(self, *arguments, **options):
        command = [*COMMAND, *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        # The limit only turns a hang into a failure.
        return subprocess.run(command, cwd=self.folder, check=False, timeout=600, **options)

    def printed(self, *arguments, **options):
        result = self.call(*arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout.decode().removesuffix("\n")

    def written(self, *arguments):
        self.assertEqual(self.printed(*arguments, "-o", "out.npy"), "")
        return np.load(self.folder / "out.npy")

    def assert_writes(self, expected, *arguments):
        np.testing.assert_array_equal(self.written(*arguments), np.asarray(expected), strict=True)

    def assert_refused(self, cause, *arguments, **options):
        result = self.call(*arguments, **options)
        self.assertEqual((result.returncode, result.stdout), (1, b""), result.stderr)
        self.assertIn(cause, result.stderr.decode())
        return result.stderr.decode()
