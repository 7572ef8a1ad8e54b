"""A reply depends on its prompt and seed, and not on its batch or on drafts."""

import math

import pytest
import torch
import transformers

from bfi_adapt.models.local.engine import Engine
from bfi_adapt.models.local.generation import Generation, advance
from tests.models.local.support import LISTS, SHAPE, asking, load, next_token_chances, written

pytestmark = pytest.mark.slow

IGNORED = -100  # the label of a token that is not learnt


def padded(rows, filler):
    return torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], True, filler)


@pytest.fixture(scope="module")
def list_engine(tiny_models):
    """A tiny model that has learnt LISTS by heart."""
    checkpoint = load(tiny_models)
    tokenizer, end = checkpoint.tokenizer, checkpoint.tokenizer.eos_token_id
    torch.manual_seed(0)
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=end, **SHAPE)
    model = transformers.LlamaForCausalLM(config)
    prompts = [checkpoint.encode(asking(name, "").messages, 1) for name in LISTS]
    replies = [[*tokenizer.encode(text), end] for text in LISTS.values()]
    batch = padded([p + r for p, r in zip(prompts, replies, strict=True)], end)
    labels = padded(
        [[IGNORED] * len(p) + r for p, r in zip(prompts, replies, strict=True)], IGNORED
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(500):
        loss = model(batch, labels=labels).loss
        if loss < 0.01:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    model.save_pretrained(tiny_models / "lister")
    tokenizer.save_pretrained(tiny_models / "lister")
    return Engine(load(tiny_models, "lister"), 4096)


@pytest.mark.parametrize("name", ["llama", "mistral", "phi3", "bloom"])
def test_a_reflection_depends_on_its_seed_and_not_on_its_batch(tiny_models, name):
    requests = [asking("Well? " * n, temperature=0.7, max_tokens=3 + n) for n in (1, 9, 4, 2, 7)]
    together = written(tiny_models, requests, range(5), name)
    assert len(set(together)) == 5
    for batch_size in 1, 2:
        assert written(tiny_models, requests, range(5), name, batch_size) == together
    assert written(tiny_models, requests[:1], [9], name) != together[:1]


@pytest.mark.parametrize("name", ["llama", "mistral", "phi3"])
def test_a_reply_at_temperature_0_is_what_transformers_writes(tiny_models, name):
    checkpoint, request = load(tiny_models, name), asking("Well?", max_tokens=12)
    prompt = torch.tensor([checkpoint.encode(request.messages, 12)])
    tokens = checkpoint.model.generate(prompt, max_new_tokens=12)[0, prompt.shape[1] :]
    expected = checkpoint.tokenizer.decode(tokens, skip_special_tokens=True)
    assert written(tiny_models, [request], [0], name) == [expected]


def write_in_steps(engine, request, drafting):
    reply, n_steps = Generation(engine.checkpoint, request, seed=0), 0
    while reply.room:
        advance(engine, [reply], drafting=drafting)
        n_steps += 1
    return reply.completion(), n_steps


@pytest.mark.parametrize("name", LISTS)
def test_a_draft_never_changes_a_reply(list_engine, name):
    assert (
        write_in_steps(list_engine, asking(name, "", max_tokens=99), True)[0].reply.text
        == LISTS[name]
    )
    for limit in 7, 8, 9, 10, 11, 99:
        request = asking(name, "", max_tokens=limit)
        assert (
            write_in_steps(list_engine, request, True)[0]
            == write_in_steps(list_engine, request, False)[0]
        )


@pytest.mark.parametrize("name", ["proper", "own layout"])
def test_a_list_takes_about_one_step_for_each_line(list_engine, name):
    request, lines = asking(name, "", max_tokens=99), LISTS[name].splitlines()
    completion, n_steps = write_in_steps(list_engine, request, drafting=True)
    # The first lines show the layout.
    first_two = len(list_engine.checkpoint.tokenizer.encode("\n".join(lines[:2])))
    assert n_steps <= first_two + len(lines) < completion.output_tokens


def test_drafts_and_reflections_share_a_batch(list_engine, tiny_models):
    requests = [asking(name, "", max_tokens=99) for name in LISTS]
    sampled = asking("Well?", temperature=2, max_tokens=30)
    texts = written(tiny_models, [*requests[:3], sampled, *requests[3:]], [0] * 7, "lister")
    assert [texts.pop(3)] == written(tiny_models, [sampled], [0], "lister")
    assert texts == list(LISTS.values())


def test_sampling_follows_the_temperature(tiny_models):
    checkpoint = load(tiny_models)
    request, draws = asking("Well?", temperature=0.4), 1000
    chance, token = next_token_chances(checkpoint, request, 0.4).max(dim=0)
    texts = written(tiny_models, [request] * draws, range(draws))
    hits = texts.count(checkpoint.tokenizer.decode([token]))
    assert hits / draws == pytest.approx(chance.item(), abs=4 * math.sqrt(0.25 / draws))
    assert chance > 3 * next_token_chances(checkpoint, request).max()
