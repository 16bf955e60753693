"""Runs each test on every library: on the host, and on GPU 0 if the library has one.

`WARPWRIGHT_REQUIRE_GPU=1` makes it a failure if PyTorch, CuPy or JAX has none.
"""

import os

import pytest
from hypothesis import HealthCheck, settings

from libraries import available

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("WARPWRIGHT_EXAMPLES", "40")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
LIBRARIES = available()


@pytest.fixture(params=LIBRARIES, ids=str, scope="session")
def xp(request):
    return request.param


@pytest.fixture(params=[it for it in LIBRARIES if it.is_mutable], ids=str, scope="session")
def mutable(request):
    return request.param


@pytest.fixture(params=[it for it in LIBRARIES if it.name == "torch"], ids=str, scope="session")
def device(request):
    """Each device that PyTorch has."""
    return request.param.device
