"""Each format is read and written, from and to files and pipes, and `info` lists it."""

import io
import itertools
import json
import os
import pty
import signal
import struct
import subprocess
import zipfile

import ml_dtypes
import numpy as np
import safetensors.numpy

from harness import COMMAND, DTYPES, Case, sample


def tensors_file(entries, data, padding=0):
    text = json.dumps(entries).encode().ljust(padding)
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


class Archives(Case):
    def test_compressed_or_not(self):
        arrays = {f"a/{dtype}:x": sample(dtype, (30, 70)) for dtype in DTYPES}
        arrays["swapped"] = np.asfortranarray(sample(np.dtype("f8"), (30, 70)).astype(">f8"))
        for save in [np.savez, np.savez_compressed]:
            save(self.folder / "m.npz", **arrays)
            for name, array in arrays.items():
                with self.subTest(save=save, name=name):
                    self.assert_writes(np.square(array), "square", f"m.npz:{name}")
            both = "m.npz:swapped.npy", "m.npz:a/int8:x"
            self.assert_writes(arrays["swapped"] + arrays["a/int8:x"], "add", *both)

    def test_other_members_and_names_with_no_suffix(self):
        with zipfile.ZipFile(self.folder / "m.npz", "w") as archive:
            archive.writestr("notes.txt", "Hello")
            archive.writestr("__MACOSX/._a.npy", bytes(40))
            archive.write(self.folder / self.save(np.arange(5)), "a")
        self.assertEqual(self.printed("sum", "m.npz"), "10")

    def test_bad_archives(self):
        path = self.folder / "m.npz"
        np.savez(path)
        self.assert_refused("holds no arrays", "sum", "m.npz")
        np.savez(path, a=np.arange(300_000), b=[1])
        self.assert_refused("add `:ARRAY` to its name. It holds 2: a, b", "sum", "m.npz")
        self.assert_refused("no such array", "sum", "m.npz:c")
        whole = path.read_bytes()
        path.write_bytes(whole[:-30])
        self.assert_refused("truncated or damaged", "sum", "m.npz:a")
        path.write_bytes(whole[:5000] + b"\xff" + whole[5001:])
        for command in [["sum"], ["square", "-o", "never.npy"], ["sort", "-o", "never.npy"]]:
            self.assert_refused("checksum", *command, "m.npz:a")
        self.assertEqual(os.listdir(self.folder), ["m.npz"])
        member = (self.folder / self.save(np.arange(5))).read_bytes()
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("short.npy", member[:-1])
            archive.writestr("packed.npy", member, zipfile.ZIP_BZIP2)
        self.assert_refused("39 of 40 bytes", "sum", "m.npz:short")
        self.assert_refused("not supported", "sum", "m.npz:packed")


class Tensors(Case):
    def test_any_file_name_and_no_tensor_s_name(self):
        content = safetensors.numpy.save({"w:0": np.arange(5)})
        for name in ["m.safetensors", "model.bin", "m.npy", "12:30 run", "m.safetensors:old"]:
            with self.subTest(name=name):
                (self.folder / name).write_bytes(content)
                self.assertEqual(self.printed("sum", name), "10")
                self.assertEqual(self.printed("sum", f"{name}:w:0"), "10")
                (self.folder / name).unlink()

    def test_a_length_that_looks_like_another_format(self):
        for start in [b"PK", b"\x1f\x8b"]:
            length = int.from_bytes(start, "little")
            content = tensors_file({"a": entry("U8", [2], 0, 2)}, b"\3\4", length)
            self.assertEqual(self.printed("sum", "-", input=content), "7")

    def test_a_type_that_we_lack_is_named_and_spoils_no_other_tensor(self):
        for dtype in ["F8_E4M3", "F4", "C64", "C128", "NOT_YET_INVENTED"]:
            entries = {"odd": entry(dtype, [1], 0, 16), "a": entry("U8", [2], 16, 18)}
            (self.folder / "m").write_bytes(tensors_file(entries, bytes(16) + b"\3\4"))
            self.assert_refused(f"its dtype is {dtype}, which is not supported", "sum", "m:odd")
            self.assertEqual(self.printed("sum", "m:a"), "7")

    def test_bad_tensors(self):
        a = entry("U8", [2], 0, 2)
        for cause, entries, size in [
            (
                "add `:TENSOR` to its name. It holds 2: a, b",
                {"a": a, "b": entry("U8", [], 2, 3)},
                3,
            ),
            ("holds no tensors", {"__metadata__": {}}, 0),
            ("truncated: it has 1 of 2", {"a": a}, 1),
            ("damaged: it has 3 bytes", {"a": a}, 3),
            ("overlap", {"a": a, "b": a}, 2),
            ("do not match", {"a": entry("U16", [2], 0, 2)}, 2),
            ("too large", {"a": entry("U8", [1 << 32, 1 << 32], 0, 0)}, 0),
            ("`shape`", {"a": entry("U8", [-2], 0, 2)}, 2),
        ]:
            with self.subTest(cause=cause):
                (self.folder / "m").write_bytes(tensors_file(entries, bytes(size)))
                self.assert_refused(cause, "sum", "m")
        (self.folder / "m").write_bytes(tensors_file({"a": a}, bytes(2)))
        self.assert_refused("no such tensor. It holds 1: a", "sum", "m:b")


class Outputs(Case):
    def test_the_extension_picks_the_format(self):
        formats = [("o.npz", np.load), ("o.safetensors", safetensors.numpy.load_file)]
        shapes = [(), (0, 3), (30, 70)]
        for (name, load), dtype, shape in itertools.product(formats, DTYPES, shapes):
            with self.subTest(name=name, dtype=dtype, shape=shape):
                array = sample(dtype, shape)
                self.printed("transpose", self.save(array), "-o", name)
                found = dict(load(self.folder / name))
                self.assertEqual(list(found), ["arr_0"])
                np.testing.assert_array_equal(found["arr_0"], array.T, strict=True)

    def test_every_command_writes_every_format(self):
        name = self.save(sample(np.dtype("f4"), (4, 4)))
        commands = [[each, name] for each in "square cumsum nonzero sort unique softmax".split()]
        commands += [["add", name, name], ["matmul", name, name], ["sum", name, "--rows"]]
        commands += [["histogram", name, "--bins", 3], ["random", "--shape", 5]]
        for command in [*commands, ["topk", name, "-k", 2]]:
            with self.subTest(command=command):
                expected = self.written(*command)
                self.printed(*command, "-o", "o.SafeTensors:w")
                self.printed(*command, "-o", "o.npz:w")
                for found in [
                    safetensors.numpy.load_file(self.folder / "o.SafeTensors")["w"],
                    dict(np.load(self.folder / "o.npz"))["w"],
                    np.load(io.BytesIO(self.call(*command, "-o", "-").stdout)),
                ]:
                    np.testing.assert_array_equal(found, expected, strict=True)

    def test_naming_one_array_never_loses_the_others(self):
        np.savez(self.folder / "m.npz", a=[1], b=[2])
        safetensors.numpy.save_file(
            {"a": np.ones(1), "b": np.ones(1)}, self.folder / "m.safetensors"
        )
        for name in ["m.npz", "m.safetensors"]:
            before = (self.folder / name).read_bytes()
            self.assert_refused("would be lost", "square", f"{name}:a", "-o", f"{name}:a")
            self.assertEqual((self.folder / name).read_bytes(), before)
        top = ["topk", "m.npz:a", "-k", 1]
        self.assert_refused("a file each", *top, "-o", "o.npz:values", "--indices", "o.npz:at")
        self.assert_refused("a file each", *top, "-o", "-", "--indices", "-")
        self.assertEqual(self.call(*top, "-o", "-:values").returncode, 2)

    def test_no_more_axes_than_numpy_loads(self):
        self.assertEqual(self.written("random", "--shape", ",".join("1" * 64)).ndim, 64)
        for name in ["o.npy", "o.npz", "o.safetensors", "-"]:
            self.assert_refused("65 axes", "random", "--shape", ",".join("1" * 65), "-o", name)
        self.assertEqual(os.listdir(self.folder), ["out.npy"])


class Pipes(Case):
    def test_each_format_on_standard_input(self):
        array = np.arange(100_000)
        np.savez_compressed(one := io.BytesIO(), array)
        np.savez(two := io.BytesIO(), a=[1], b=array)
        for name, content in [
            ("-", (self.folder / self.save(array)).read_bytes()),
            ("-", one.getvalue()),
            ("-:b", two.getvalue()),
            ("-", safetensors.numpy.save({"b": array})),
            ("-:b", safetensors.numpy.save({"a": -array, "b": array, "c": -array})),
        ]:
            with self.subTest(name=name, start=content[:12]):
                self.assertEqual(self.printed("max", name, input=content), "99999")
                self.assert_refused("truncated", "max", name, input=content[: len(content) // 2])

    def test_one_command_feeds_another(self):
        squares = self.call("square", self.save(np.arange(1000)), "-o", "-").stdout
        sums = self.call("add", "in.npy", "-", "-o", "-", input=squares).stdout
        self.assertEqual(self.printed("max", "-", input=sums), "999000")
        self.assert_refused("only one", "add", "-", "-", "-o", "-", input=squares)
        self.assert_refused("top 1001 of 1000", "topk", "-", "-k", 1001, "-o", "-", input=squares)
        self.assertEqual(os.listdir(self.folder), ["in.npy"])

    def test_a_closed_pipe_ends_the_command_quietly(self):
        name = self.save(np.arange(9))
        commands = [["sum", name], ["histogram", name, "--bins", "3"], ["sort", name, "-o", "-"]]
        commands += [["square", name, "-o", "-"], ["info", name], ["doctor"], ["demo"], ["--help"]]
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for command in commands:
            with self.subTest(command=command):
                result = self.call(*command, stdout=writer)
                self.assertEqual((result.returncode, result.stderr), (-signal.SIGPIPE, b""))
        self.assertEqual(self.call("sum", "missing", stderr=writer).returncode, -signal.SIGPIPE)

    def test_a_terminal_gets_no_array(self):
        reader, terminal = pty.openpty()
        command = [*COMMAND, "random", "--shape", "3", "-o", "-"]
        result = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, check=False)
        os.close(reader)
        os.close(terminal)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"is a terminal", result.stderr)


class Info(Case):
    def test_each_format(self):
        for dtype in DTYPES:
            name = self.save(np.zeros((3, 4), dtype))
            self.assertEqual(self.printed("info", name), f"{dtype}  (3, 4)")
        np.savez_compressed(self.folder / "m.npz", weights=np.ones(5, "f4"), z=np.array(1j))
        self.assertEqual(
            self.printed("info", "m.npz").splitlines(),
            ["weights  float32                 (5,)", "z        <c16 (complex numbers)  ()"],
        )
        self.assertEqual(self.printed("info", "m.npz:weights"), "weights  float32  (5,)")
        tensors = {"a\n": np.ones(2, ml_dtypes.bfloat16), "b": np.ones(1, ml_dtypes.float8_e5m2)}
        self.assertEqual(
            self.printed("info", "-", input=safetensors.numpy.save(tensors)).splitlines(),
            ["a\\n  bfloat16  (2,)", "b    F8_E5M2   (1,)"],
        )
        self.assert_refused("cannot read missing", "info", "missing")
