"""Checks and times each case beside its best peer, and writes sweep.json."""

import argparse
import json
import multiprocessing
import os
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import median

import cupy
import torch

from ours import Call
from timing import call_each, held_or_not

from . import aggregates, counts, moves, orders, ragged, tables
from .draw import Draw
from .report import Outcome, report
from .trial import Case

MODULES = aggregates, ragged, orders, counts, moves, tables
FAMILIES = [family for module in MODULES for family in module.FAMILIES]
ROUNDS = 3
# A round has as many calls as take about this long, within these limits.
ROUND_US, MOST_CALLS = 500, 10
# The cases that several processes can hold at once.
LARGEST_TO_WARM = 20_000_000


def cases_of(family: int, seed: int, wanted: str) -> list[Case]:
    make = FAMILIES[family]
    return [case for case in make(Draw(f"{seed} {make.__name__}")) if wanted in case.name]


def set_up() -> None:
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("highest")
    torch.utils.deterministic.fill_uninitialized_memory = False


def warm(family: int, seed: int, wanted: str) -> None:
    """Has the driver and CuPy compile a family's kernels into their caches on disk."""
    set_up()
    for case in cases_of(family, seed, wanted):
        # The timed run reports any failure.
        with suppress(Exception):
            if case.len <= LARGEST_TO_WARM:
                trial = case.make()
                call_each([trial.ours, *trial.peers.values()])


def one_round(call: Call, calls: int) -> float:
    """A call that waits for the GPU cannot be held, so its time includes that wait."""
    work = partial(call_each, [call] * calls)
    for doubling in range(3):
        timing = held_or_not(work, 200_000 * (calls + 2) << doubling)
        if timing.was_held or timing.gpu_us > 10 * ROUND_US:
            return timing.gpu_us / calls
    # A host is slow to wake from a long wait, and that would be timed too.
    return held_or_not(work, 0).gpu_us / calls


def microseconds(call: Call, alone: float) -> float:
    """The time of a call, given how long one took `alone`."""
    calls = max(1, min(int(ROUND_US / alone), MOST_CALLS))
    return median(one_round(call, calls) for _ in range(ROUNDS))


def measure(case: Case) -> Outcome:
    torch.set_default_device("cuda")
    torch.manual_seed(zlib.crc32(case.name.encode()))
    trial = case.make()
    call_each(list(trial.peers.values()))
    trial.check(trial.ours())
    # With a default device, each use of a tensor on either side would go through a hook in Python.
    torch.set_default_device(None)
    alone = {name: one_round(call, 1) for name, call in trial.peers.items()}
    rivals = [name for name in alone if alone[name] < 2 * min(alone.values())]
    times = {name: microseconds(trial.peers[name], alone[name]) for name in rivals}
    ours = microseconds(trial.ours, one_round(trial.ours, 1))
    return Outcome(case.name, ours, *min(times.items(), key=lambda peer: peer[1]))


def main() -> None:
    parser = argparse.ArgumentParser("sweep", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a part of the cases' names")
    parser.add_argument("--seed", type=int, default=2, help="tune on any but the default")
    options, began = parser.parse_args(), time.monotonic()
    families = [cases_of(family, options.seed, options.filter) for family in range(len(FAMILIES))]
    if not any(families):
        sys.exit("no case matches that filter")

    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        numbers = [number for number, cases in enumerate(families) if cases]
        list(pool.map(partial(warm, seed=options.seed, wanted=options.filter), numbers))
    set_up()
    gpu, outcomes, failures = torch.cuda.get_device_name(), [], []
    print(f"{gpu}, seed {options.seed}. Compiling took {time.monotonic() - began:.0f} s.")
    print("Each case has our microseconds, the best peer's, and the peer's over ours.")
    for cases in families:
        for case in cases:
            try:
                outcomes.append(measure(case))
                print(outcomes[-1], flush=True)
            except Exception as error:
                failures.append(f"{case.name} FAILED: {error!r}")
                print(failures[-1], flush=True)
        cupy.get_default_memory_pool().free_all_blocks()
        torch.cuda.empty_cache()

    records = [asdict(outcome) | {"gpu": gpu} for outcome in outcomes]
    Path("sweep.json").write_text(json.dumps(records, indent=1) + "\n")
    print(f"\n{report(outcomes)}\n\n{len(outcomes)} cases in {time.monotonic() - began:.0f} s")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
