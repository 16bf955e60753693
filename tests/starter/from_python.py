"""Calls a starter project's kernel on tensors. Usage: from_python.py LIBRARY"""

import sys

import pytest
import torch

import warpwright as ww

kernels = ww.load(sys.argv[1])
for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
    x, y = torch.arange(1000.0, device=device), torch.ones(1000, device=device)
    assert kernels.axpy(2, x, out=y) is y
    assert torch.equal(y, 2 * x + 1)

    for message, inputs in [
        ("has type f64, but must have f32", (2.0, x.double())),
        ("no gaps", (2.0, x.repeat(2)[::2])),
        ("overlaps another argument", (2.0, y)),
        ("input 0 must be a number", (x, x)),
        ("input 1 must be an array", (2.0,)),
        ("x.len", (2.0, x[1:])),
    ]:
        with pytest.raises(RuntimeError, match=message):
            kernels.axpy(*inputs, out=y)
    assert torch.equal(y, 2 * x + 1)
    print(f"axpy on {device}")

with pytest.raises(AttributeError, match="export!` of `blur`"):
    kernels.blur(x, out=y)
