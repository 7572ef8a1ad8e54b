"""The hf/ backend, on tiny random models that need no download."""

import math
from pathlib import Path
from threading import Event

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from bfi_adapt.models.chat import Request
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.generation import generate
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


@pytest.mark.parametrize(("name", "passes"), [("llama", 1), ("mistral", 44), ("bloom", 44)])
def test_a_sheet_equals_44_separate_passes(tiny, study, name, passes):
    checkpoint = Checkpoint(str(tiny / name))
    reader = OptionReader(checkpoint, ("Yes", "No"))
    requests = [
        asking(text, options=("Yes", "No"))
        for text in study.prompts.questions("probability", study.inventory)
    ]
    forwards = []
    hook = checkpoint.model.register_forward_hook(lambda *_: forwards.append(1))
    completions = reader.read(requests)
    hook.remove()
    assert len(forwards) == passes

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


def test_a_reflection_depends_on_its_seed_and_not_on_its_batch(tiny):
    checkpoint = Checkpoint(str(tiny / "llama"))
    requests = [asking("Well? " * n, temperature=0.7, max_tokens=12) for n in (1, 9, 4)]

    def texts(requests, seeds):
        return [each.reply.text for each in generate(checkpoint, requests, seeds, Event())]

    together = texts(requests, [1, 2, 3])
    assert together == [texts([request], [seed])[0] for seed, request in enumerate(requests, 1)]
    assert texts(requests[:1], [4]) != together[:1]


def test_sampling_follows_the_temperature(tiny):
    checkpoint = Checkpoint(str(tiny / "llama"))
    request, draws = asking("Well?", temperature=0.4), 1500
    chance, token = next_token_chances(checkpoint, request, 0.4).max(dim=0)
    completions = generate(checkpoint, [request] * draws, range(draws), Event())
    hits = sum(each.reply.text == checkpoint.tokenizer.decode([token]) for each in completions)
    assert hits / draws == pytest.approx(chance.item(), abs=4 * math.sqrt(0.25 / draws))
    assert chance > 3 * next_token_chances(checkpoint, request).max()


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
