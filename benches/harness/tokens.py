"""The cases of the sampler, whose peer is PyTorch. The logits have a real model's vocabulary."""

from collections.abc import Callable
from functools import partial

import torch

from cases import CALLS
from ours import TEMPERATURE, TOP_K, TOP_P, Ours
from timing import Case

VOCABULARY = 151_936


def calls(operation: str, logits: torch.Tensor) -> list[Ours]:
    """The time of a draw depends on the token that comes up, so each call has other seeds."""
    seeds = torch.randint(1 << 62, (CALLS, len(logits)))
    tokens = torch.full((CALLS, len(logits)), -1)
    return [Ours(operation, logits, *row) for row in zip(seeds, tokens, strict=True)]


def is_ahead(logits: torch.Tensor, call: Ours) -> torch.Tensor:
    """Which logits are higher than that of the token which a call drew."""
    tokens = call.tensors[2][:, None]
    if tokens.min() < 0 or tokens.max() >= VOCABULARY:
        raise AssertionError("a row has no token")
    return logits > logits.gather(1, tokens)


def top_p(rows: int) -> Case:
    logits = torch.randn(rows, VOCABULARY) * 3
    ours = calls("sample/top-p", logits)

    def by_sorting() -> torch.Tensor:
        chances, order = (logits / TEMPERATURE).softmax(1).sort(descending=True)
        chances = chances.masked_fill(chances.cumsum(1) - chances >= TOP_P, 0)
        race = chances / torch.empty_like(chances).exponential_()
        return order.gather(1, race.argmax(1, keepdim=True))

    def check() -> None:
        chances = (logits.double() / TEMPERATURE).softmax(1)
        ahead = torch.cat([(chances * is_ahead(logits, call)).sum(1) for call in ours])
        # The mass ahead of a drawn token is about uniform, from 0 to the cut.
        if ahead.max() > TOP_P + 1e-5 or rows > 1 and abs(ahead.mean() - TOP_P / 2) > 0.05:
            raise AssertionError("our tokens are not from the nucleus")

    return Case(ours, "PyTorch, by sorting", [[by_sorting] * CALLS], check)


def top_k(rows: int) -> Case:
    logits = torch.randn(rows, VOCABULARY) * 3
    ours = calls("sample/top-k", logits)

    def check() -> None:
        ranks = torch.cat([is_ahead(logits, call).sum(1) for call in ours])
        if not TOP_K // 2 < ranks.max() < TOP_K:
            raise AssertionError("our tokens are not from the top k")

    return Case(ours, "PyTorch's top 50 alone", [[partial(logits.topk, TOP_K)] * CALLS], check)


CASES: dict[str, Callable[[], Case]] = {
    f"sample/top-p/1x{VOCABULARY}": partial(top_p, 1),
    f"sample/top-p/256x{VOCABULARY}": partial(top_p, 256),
    f"sample/top-k/64x{VOCABULARY}": partial(top_k, 64),
}
