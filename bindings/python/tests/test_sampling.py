"""The sampler's arguments, a real model's text, and random numbers."""

import numpy as np
import pytest

import warpwright as ww
from support import assert_same

LOGITS = np.random.default_rng(1).normal(size=(2, 3, 70)).astype(np.float32)


def test_greedy_takes_the_best_allowed_token(xp):
    assert_same(xp.back(ww.sample(xp(LOGITS), temperature=0)), LOGITS.argmax(-1))
    allowed = np.arange(70) % 3 == 1
    expected = np.where(allowed, LOGITS, -np.inf).argmax(-1)
    words = np.packbits(np.pad(allowed, (0, 26)), bitorder="little").view(np.int32)
    for mask in (allowed, words):
        assert_same(xp.back(ww.sample(xp(LOGITS), temperature=0, mask=xp(mask))), expected)
    assert int(ww.sample(xp(LOGITS[0, 0]), temperature=0, mask=xp(allowed & False))) == -1


def test_a_setting_means_the_same_as_a_number_or_in_an_array(xp):
    settings = {"offset": 7, "temperature": 1.5, "top_k": 40, "top_p": 0.9, "min_p": 0.01}
    expected = ww.sample(LOGITS, seed=5, **settings)
    arrays = {name: xp(np.full((2, 3), value)) for name, value in settings.items()}
    assert_same(xp.back(ww.sample(xp(LOGITS), seed=xp(np.array(5)), **arrays)), expected)
    assert not np.array_equal(ww.sample(LOGITS, seed=6, **settings), expected)


def test_a_token_depends_only_on_its_own_row(xp):
    rows, seeds = LOGITS.reshape(6, 70), np.arange(6) * 11
    alone = [
        ww.sample(row, seed=int(seed), top_p=0.8) for row, seed in zip(rows, seeds, strict=True)
    ]
    assert_same(xp.back(ww.sample(xp(rows), seed=xp(seeds), top_p=0.8)), alone)


def test_the_distribution(xp):
    chances = np.float32([0.5, 0.3, 0.15, 0.05])
    tokens = ww.sample(xp(np.broadcast_to(np.log(chances), (1000, 4))), seed=0, top_k=3)
    shares = np.bincount(xp.back(tokens), minlength=4) / 1000
    assert shares[3] == 0 and np.abs(shares[:3] - chances[:3] / 0.95).max() < 0.05


def test_penalties_and_log_probabilities(xp):
    logits = xp(np.float32([[-2, 4, 0], [1, 2, 3]]))
    padded = {"history": xp(np.int16([[0, 0, 1], [2, -1, -1]]))}
    ragged = {"history": [0, 0, 1, 2], "history_offsets": [0, 3, 4]}
    scores = np.float64([[-4, 2, 0], [1, 2, 1.5]])
    expected = np.sort(scores - np.log(np.exp(scores).sum(1, keepdims=True)))[:, :0:-1]
    for history in (padded, ragged):
        found = ww.sample(logits, temperature=0, repetition_penalty=2, log_probs=2, **history)
        assert xp.back(found.top_tokens).tolist() == [[1, 2], [1, 2]]
        assert xp.back(found.tokens).tolist() == [1, 1]
        np.testing.assert_allclose(xp.back(found.top_log_probs), expected, rtol=1e-5)
        np.testing.assert_allclose(xp.back(found.log_probs), expected[:, 0], rtol=1e-5)


def test_a_real_model_generates_text():
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    prompt = tokenizer("The fastest way to sort is", return_tensors="pt").input_ids

    @torch.no_grad()
    def generate(**settings):
        tokens = prompt
        for step in range(16):
            logits = model(tokens).logits[:, -1]
            token = ww.sample(logits, offset=step, history=tokens, **settings)
            tokens = torch.cat([tokens, token[:, None]], 1)
        return tokens

    for penalty in (1.0, 1.3):
        theirs = model.generate(
            prompt, max_new_tokens=16, do_sample=False, repetition_penalty=penalty
        )
        assert torch.equal(generate(temperature=0, repetition_penalty=penalty), theirs)
    texts = [tokenizer.decode(generate(seed=seed, top_p=0.9)[0]) for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize("draw", [ww.random.uniform, ww.random.normal, ww.random.bits])
def test_a_random_number_depends_on_its_seed_and_index(xp, draw):
    like = xp(np.zeros(1))
    whole = xp.back(draw((5, 20), seed=3, like=like))
    assert len(np.unique(whole)) == 100
    assert_same(draw(90, seed=3, offset=10, like=np.zeros(1)), whole.ravel()[10:])


def test_random_numbers_have_their_distributions():
    out = np.empty(40_000)
    assert ww.random.normal(out.shape, seed=1, out=out) is out
    assert abs(out.mean()) < 0.02 and abs(out.std() - 1) < 0.02
    uniform = ww.random.uniform(40_000, seed=1, like=out)
    assert 0 <= uniform.min() < 0.001 and 0.999 < uniform.max() < 1


def test_a_state_moves_on(mutable):
    state = mutable(np.int64([3, 0]))
    draws = [mutable.back(ww.random.uniform(7, seed=state)) for _ in range(2)]
    assert_same(np.concatenate(draws), ww.random.uniform(14, seed=3, like=np.zeros(1)))
    assert mutable.back(state).tolist() == [3, 14]
