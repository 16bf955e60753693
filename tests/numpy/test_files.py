"""Bad files get a message that names the cause, and outputs are written safely."""

import contextlib
import os
import pty
import subprocess
import sys

import ml_dtypes
import numpy as np
import safetensors.numpy

from harness import COMMAND, Case


class Inputs(Case):
    def test_other_types(self):
        for cause, array in {
            "complex numbers": np.ones(2, "c8"),
            "long doubles": np.ones(2, np.longdouble),
            "strings": np.array(["a"]),
            "dates": np.array(["2026-01-01"], "M8[D]"),
            "pickled objects": np.array([None]),
            "structured": np.zeros(2, [("a", "f4")]),
        }.items():
            with self.subTest(cause=cause):
                self.assert_refused(cause, "sum", self.save(array))

    def test_other_files(self):
        whole = (self.folder / self.save(np.arange(100))).read_bytes()
        vast = whole.replace(b"(100,), }" + b" " * 20, b"(4294967296, 4294967296), }  ")
        for cause, content in [
            ("empty", b""),
            ("not a .npy file", b"1,2,3\n"),
            ("header is damaged", whole[:40]),
            ("header is damaged", whole.replace(b"descr", b"de{cr")),
            ("header is damaged", whole.replace(b"(100,)", b"(-10,)")),
            ("truncated: it has 799 of 800 bytes", whole[:-1]),
            ("too large", vast),
        ]:
            with self.subTest(cause=cause):
                (self.folder / "bad.npy").write_bytes(content)
                self.assert_refused(cause, "sum", "bad.npy")
        np.savez(self.folder / "many.npz", a=[1])
        self.assert_refused("zip archive", "sum", "many.npz")
        self.assert_refused("missing.npy: No such file", "sum", "missing.npy")
        self.assert_refused("directory", "sum", ".")

    def test_bad_tensors(self):
        tensors = {"a": np.ones(4), "tiny": np.ones(4, ml_dtypes.float8_e5m2)}
        safetensors.numpy.save_file(tensors, path := self.folder / "m.safetensors")
        self.assert_refused("no such tensor. It holds 2: a, tiny", "sum", "m.safetensors:b")
        self.assert_refused("add `:TENSOR`", "sum", "m.safetensors")
        self.assert_refused("F8_E5M2", "sum", "m.safetensors:tiny")
        for length in [path.stat().st_size - 1, 0]:
            os.truncate(path, length)
            self.assert_refused("not a whole .safetensors file", "sum", "m.safetensors:a")

    def test_shapes_that_do_not_broadcast(self):
        names = self.save(np.ones((2, 3)), "a.npy"), self.save(np.ones(2), "b.npy")
        self.assert_refused("[2, 3] and [2] do not broadcast", "add", *names, "-o", "out.npy")

    def test_a_pipe(self):
        whole = (self.folder / self.save(np.arange(100_000))).read_bytes()
        self.assertEqual(self.printed("max", "/dev/stdin", input=whole), "99999")


class Outputs(Case):
    def test_a_failure_halfway_leaves_the_old_file(self):
        whole = (self.folder / self.save(np.arange(3_000_000))).read_bytes()
        (self.folder / "out.npy").write_text("precious")
        self.assert_refused("truncated", "square", "/dev/stdin", "-o", "out.npy", input=whole[:-1])
        self.assertEqual((self.folder / "out.npy").read_text(), "precious")
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.npy", "out.npy"])

    def test_a_link_and_its_file_s_mode_survive(self):
        (self.folder / "real.npy").touch(0o640)
        (self.folder / "out.npy").symlink_to("real.npy")
        self.assert_writes([9], "square", self.save(np.array([3])))
        self.assertTrue((self.folder / "out.npy").is_symlink())
        self.assertEqual((self.folder / "real.npy").stat().st_mode & 0o777, 0o640)

    def test_places_that_cannot_be_written(self):
        name = self.save(np.ones(1))
        os.mkfifo(self.folder / "fifo")
        self.assert_refused("not a regular file", "square", name, "-o", "fifo")
        self.assert_refused("cannot write no/out.npy", "square", name, "-o", "no/out.npy")


class Streaming(Case):
    def sparse_file(self, mebibytes):
        np.lib.format.open_memmap(self.folder / "big.npy", "w+", "f8", (mebibytes, 1 << 17))
        return "big.npy"

    def peak_mebibytes(self, *arguments):
        probe = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
        )
        command = [sys.executable, "-c", probe, *COMMAND, *arguments]
        return int(subprocess.check_output(command, cwd=self.folder).split()[-1])

    def test_memory_does_not_grow_with_the_file(self):
        for mebibytes, arguments in [(512, ["sum"]), (256, ["square", "-o", "out.npy"])]:
            small = self.peak_mebibytes(*arguments, self.sparse_file(mebibytes))
            large = self.peak_mebibytes(*arguments, self.sparse_file(3 * mebibytes))
            self.assertLess(large - small, 16)

    def test_a_terminal_gets_a_progress_bar(self):
        reader, terminal = pty.openpty()
        command = [*COMMAND, "sum", self.sparse_file(64)]
        options = {"cwd": self.folder, "env": {**os.environ, "TERM": "xterm"}, "stderr": terminal}
        self.assertEqual(subprocess.check_output(command, **options), b"0.0\n")
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while part := os.read(reader, 1 << 16):
                shown += part
        os.close(reader)
        self.assertIn(b"of 64.00 MiB", shown)
