"""The hf/ backend, on tiny random models that need no download."""

import asyncio
import math
from pathlib import Path
from random import Random

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from bfi_adapt.models.backend import Needs
from bfi_adapt.models.chat import Request
from bfi_adapt.models.local.backend import LocalBackend
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.engine import Engine
from bfi_adapt.models.local.generation import Draft, add_a_token
from bfi_adapt.models.local.probabilities import OptionReader
from tests.support import ROOT, cli, cli_json, read_json, read_lines, refused, rows

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}\n{{ m.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}assistant\n{% endif %}"
)
SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
ARCHITECTURES = {
    "llama": SHAPE,
    "qwen3": {**SHAPE, "head_dim": 8},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "mistral": {**SHAPE, "sliding_window": 16},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    words = Tokenizer(models.BPE())
    words.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.decoder = decoders.ByteLevel()
    texts = [path.read_text() for path in ROOT.glob("[cep]*/*.yaml")] + ["Yes\nNo\n"] * 99
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    words.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet, show_progress=False)
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<end>", chat_template=TEMPLATE
    )
    folder = tmp_path_factory.mktemp("models")
    for name, shape in ARCHITECTURES.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(
            name,
            vocab_size=len(tokenizer),
            eos_token_id=tokenizer.eos_token_id,
            initializer_range=0.3,
            **shape,
        )
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


def asking(text, context="You love crowds and parties.", **settings):
    messages = [{"role": "system", "content": context}, {"role": "user", "content": text}]
    return Request(messages, **{"temperature": 0, "max_tokens": 1, **settings})


def next_token_chances(checkpoint, request, temperature=1):
    tokens = torch.tensor([checkpoint.encode(request.messages, 1)], device=checkpoint.device)
    with torch.no_grad():
        return (checkpoint.model(tokens).logits[0, -1] / temperature).softmax(dim=-1)


def load(tiny, name="llama"):
    return Checkpoint(str(tiny / name), "float32")


def written(tiny, requests, seeds, name="llama", batch_size=None):
    async def all_at_once():
        backend = LocalBackend(
            str(tiny / name), Needs([0]), batch_size=batch_size, precision="float32"
        )
        completions = await asyncio.gather(*map(backend.complete, requests, seeds))
        await backend.close()
        return [each.reply.text for each in completions]

    return asyncio.run(all_at_once())


@pytest.mark.parametrize(
    ("name", "shares"),
    [("llama", True), ("qwen3", True), ("gpt2", True), ("mistral", False), ("bloom", False)],
)
def test_a_sheet_equals_44_separate_passes(tiny, study, name, shares):
    engine, checkpoint = Engine(load(tiny, name), 4096), load(tiny, name)
    requests = [
        asking(text, options=("Yes", "No"))
        for text in study.prompts.questions("probability", study.inventory)
    ]
    engine.tokens_computed = 0
    completions = OptionReader(engine, ("Yes", "No")).read(requests)
    all_tokens = sum(each.input_tokens for each in completions)
    assert (
        engine.tokens_computed < all_tokens / 2 if shares else engine.tokens_computed == all_tokens
    )

    spelt = [checkpoint.tokenizer.decode([t]).strip() for t in range(len(checkpoint.tokenizer))]
    for request, completion in zip(requests, completions, strict=True):
        chances = next_token_chances(checkpoint, request)
        for option, chance in completion.reply.probabilities.items():
            tokens = [
                t
                for t, word in enumerate(spelt)
                if word in (option, option.lower(), option.upper())
            ]
            assert chance == pytest.approx(chances[tokens].sum().item(), rel=1e-3)


def test_logits_stay_exact_while_a_small_store_is_reused(tiny):
    engine, plain, rng = Engine(load(tiny), 260), load(tiny).model, Random(0)
    stems = [[rng.randrange(1000) for _ in range(rng.randint(1, 110))] for _ in range(6)]
    n_checked = 0
    for _ in range(60):
        sequences = [
            rng.choice(stems)[: rng.randint(1, 110)] + rng.choices(range(3), k=rng.randint(0, 9))
            for _ in range(rng.randint(1, 5))
        ]
        if engine.fits(sequences):
            logits = engine.shared_logits(sequences, keep_endings=rng.random() < 0.5)
            with torch.no_grad():
                expected = [plain(torch.tensor([tokens])).logits[0, -1] for tokens in sequences]
            assert torch.allclose(logits, torch.stack(expected), atol=1e-4)
            n_checked += 1
    assert n_checked > 40


def test_a_questionnaire_does_not_compute_its_reflection_again(tiny):
    engine = Engine(load(tiny), 4096)
    draft = Draft(engine.checkpoint, asking("Well?", temperature=0.7, max_tokens=20), seed=1)
    while draft.room:
        add_a_token(engine, [draft])
    engine.tokens_computed = 0
    engine.shared_logits([[*draft.tokens, 5, 6, 7]], keep_endings=False)
    assert engine.tokens_computed == 4


@pytest.mark.parametrize("name", ["llama", "mistral", "bloom"])
def test_a_reflection_depends_on_its_seed_and_not_on_its_batch(tiny, name):
    requests = [asking("Well? " * n, temperature=0.7, max_tokens=3 + n) for n in (1, 9, 4, 2, 7)]
    together = written(tiny, requests, range(5), name)
    assert len(set(together)) == 5
    for batch_size in 1, 2:
        assert written(tiny, requests, range(5), name, batch_size) == together
    assert written(tiny, requests[:1], [9], name) != together[:1]


@pytest.mark.parametrize("name", ["llama", "mistral"])
def test_a_reply_at_temperature_0_is_what_transformers_writes(tiny, name):
    checkpoint, request = load(tiny, name), asking("Well?", max_tokens=12)
    prompt = torch.tensor([checkpoint.encode(request.messages, 12)])
    tokens = checkpoint.model.generate(prompt, max_new_tokens=12)[0, prompt.shape[1] :]
    expected = checkpoint.tokenizer.decode(tokens, skip_special_tokens=True)
    assert written(tiny, [request], [0], name) == [expected]


def test_sampling_follows_the_temperature(tiny):
    checkpoint = load(tiny)
    request, draws = asking("Well?", temperature=0.4), 1000
    chance, token = next_token_chances(checkpoint, request, 0.4).max(dim=0)
    texts = written(tiny, [request] * draws, range(draws))
    hits = texts.count(checkpoint.tokenizer.decode([token]))
    assert hits / draws == pytest.approx(chance.item(), abs=4 * math.sqrt(0.25 / draws))
    assert chance > 3 * next_token_chances(checkpoint, request).max()


def test_precision_is_part_of_a_runs_identity(tiny):
    command = f"run --model hf/{tiny}/llama --ask probability --max-tokens 4 --pilot --events marriage --shard 1/5"
    cli(f"{command} --precision BFloat16")
    (folder,) = Path("results").iterdir()
    assert folder.name.endswith("_bfloat16_probability")
    assert "bfloat16" in cli_json(f"score {folder}")["labels"]
    assert "it was run with --precision bfloat16" in refused(f"{command} --out {folder}")
    assert "--precision is for hf/ models" in refused("run --model sim/noise --precision float16")
    assert "'float32', 'bfloat16' or 'float16'" in refused(f"{command} --precision int8")


def test_a_pilot_runs_and_scores_alike_at_any_batch_size(tiny):
    command = f"run --model hf/{tiny}/llama --ask probability --max-tokens 8 --pilot --events marriage --conditions all --shard 1/2"
    cli(f"{command} --out run")
    cli(f"{command} --out narrow --concurrency 3")
    assert rows() == rows("narrow")
    assert read_lines("run/reflections.jsonl") == read_lines("narrow/reflections.jsonl")
    assert rows("run", "decisions.csv") == rows("narrow", "decisions.csv")
    score = cli_json("score run")
    assert (score["n_units"], score["validation"]["deterministic"]) == (5, True)
    assert read_json("run/provenance.json")["total"]["calls"] == 5 * (6 * 44 + 5 + 20)


def test_a_model_that_cannot_be_used(tiny):
    Path("empty").mkdir()
    assert "cannot load empty" in refused("run --model hf/empty")
    assert "lower --max-tokens" in refused(f"run --model hf/{tiny}/llama --max-tokens 9000")
