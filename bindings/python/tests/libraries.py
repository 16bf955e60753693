"""Moves NumPy arrays to each library and back, with their strides wherever it has strides."""

import importlib.util
import os

import ml_dtypes
import numpy as np

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


class Library:
    is_mutable = True

    def __init__(self, name, device):
        self.name, self.device = name, device

    def __str__(self):
        return f"{self.name}-{self.device}"

    def __call__(self, array):
        return array

    def back(self, result):
        assert type(result) is np.ndarray
        return result


def in_its_buffer(array):
    """The flat buffer of a view, and the view's offset and strides in elements."""
    base = array if array.base is None else array.base
    offset = (array.ctypes.data - base.ctypes.data) // array.itemsize if array.size else 0
    return base.ravel("K"), offset, [stride // array.itemsize for stride in array.strides]


class PyTorch(Library):
    def __call__(self, array):
        import torch

        if array.size == 0 or min(array.strides, default=0) < 0:
            array = array.copy()
        buffer, offset, strides = in_its_buffer(array)
        dtype = getattr(torch, array.dtype.name)
        if array.size == 0:
            return torch.empty(array.shape, dtype=dtype, device=self.device)
        flat = torch.tensor(buffer.view(np.uint8), device=self.device).view(dtype)
        return flat.as_strided(array.shape, strides, offset)

    def back(self, result):
        import torch

        assert type(result) is torch.Tensor and result.device.type == self.device
        if result.dtype == torch.bfloat16:
            return result.view(torch.int16).cpu().numpy().view(BFLOAT16)
        return result.cpu().numpy()


class CuPy(Library):
    def __call__(self, array):
        import cupy

        buffer, offset, _ = in_its_buffer(array)
        first = cupy.asarray(buffer.view(np.uint8)).data + offset * array.itemsize
        return cupy.ndarray(array.shape, array.dtype, first, array.strides)

    def back(self, result):
        import cupy

        assert type(result) is cupy.ndarray
        return result.get()


class Jax(Library):
    is_mutable = False

    def __call__(self, array):
        import jax

        return jax.device_put(array, jax.devices(self.device)[0])

    def back(self, result):
        import jax

        assert result.devices() == {jax.devices(self.device)[0]}
        return np.asarray(result)


def available():
    import jax
    import torch

    jax.config.update("jax_enable_x64", True)
    on_gpu = [PyTorch("torch", "cuda")] if torch.cuda.is_available() else []
    on_gpu += [CuPy("cupy", "cuda")] if on_gpu and importlib.util.find_spec("cupy") else []
    on_gpu += [Jax("jax", "cuda")] if jax.default_backend() == "gpu" else []
    assert len(on_gpu) == 3 or not os.environ.get("WARPWRIGHT_REQUIRE_GPU")
    return [Library("numpy", "cpu"), PyTorch("torch", "cpu"), Jax("jax", "cpu"), *on_gpu]
