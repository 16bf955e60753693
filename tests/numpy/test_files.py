"""Bad files get a message that names the cause, and outputs are written safely."""

import contextlib
import gzip
import os
import pty
import subprocess
import sys

import numpy as np

from harness import COMMAND, Case


class Inputs(Case):
    def test_other_files(self):
        whole = (self.folder / self.save(np.arange(100))).read_bytes()
        vast = whole.replace(b"(100,), }" + b" " * 20, b"(4294967296, 4294967296), }  ")
        for cause, content in [
            ("empty", b""),
            ("not a .npy, .npz or .safetensors file", b"1,2,3\n"),
            ("gzip", gzip.compress(whole)),
            ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\n"),
            ("truncated, within its header", whole[:40]),
            ("header is damaged", whole.replace(b"descr", b"de{cr")),
            ("header is damaged", whole.replace(b"(100,)", b"(-10,)")),
            ("truncated: it has 799 of 800 bytes", whole[:-1]),
            ("too large", vast),
        ]:
            with self.subTest(cause=cause):
                (self.folder / "bad.npy").write_bytes(content)
                self.assert_refused(cause, "sum", "bad.npy")
        self.assert_refused("has no name", "sum", "in.npy:a")
        self.assert_refused("missing.npy: No such file", "sum", "missing.npy")
        self.assert_refused("directory", "sum", ".")

    def test_shapes_that_do_not_broadcast(self):
        names = self.save(np.ones((2, 3)), "a.npy"), self.save(np.ones(2), "b.npy")
        self.assert_refused("[2, 3] and [2] do not broadcast", "add", *names, "-o", "out.npy")

    def test_a_pipe(self):
        whole = (self.folder / self.save(np.arange(100_000))).read_bytes()
        self.assertEqual(self.printed("max", "/dev/stdin", input=whole), "99999")


class Outputs(Case):
    def test_a_failure_halfway_leaves_the_old_file(self):
        whole = (self.folder / self.save(np.arange(3_000_000))).read_bytes()
        names = ["out.npy", "out.npz", "out.safetensors"]
        for name in names:
            (self.folder / name).write_text("precious")
            self.assert_refused("truncated", "square", "-", "-o", name, input=whole[:-1])
            self.assertEqual((self.folder / name).read_text(), "precious")
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.npy", *names])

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

    def peak_mebibytes(self, *arguments, **options):
        probe = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
        )
        command = [sys.executable, "-c", probe, *COMMAND, *arguments]
        return int(subprocess.check_output(command, cwd=self.folder, **options).split()[-1])

    def test_memory_does_not_grow_with_the_file(self):
        for mebibytes, arguments in [(512, ["sum"]), (256, ["square", "-o", "out.npy"])]:
            small = self.peak_mebibytes(*arguments, self.sparse_file(mebibytes))
            large = self.peak_mebibytes(*arguments, self.sparse_file(3 * mebibytes))
            self.assertLess(large - small, 16)

    def test_nor_with_an_archive_or_a_pipe(self):
        peaks = []
        for mebibytes in [256, 512]:
            zeros = np.broadcast_to(0.0, (mebibytes, 1 << 17))
            np.savez_compressed(self.folder / "big.npz", zeros)
            archive = self.peak_mebibytes("square", "big.npz", "-o", "out.safetensors")
            command = ["cat", self.folder / "out.safetensors"]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as cat:
                pipe = self.peak_mebibytes("square", "-", "-o", "out.npz", stdin=cat.stdout)
            peaks.append([archive, pipe])
        self.assertLess(np.diff(peaks, axis=0).max(), 16)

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
