"""A wrong flag is refused by name, before any call."""

import pytest

from tests.support import KEY, cli, refused


def test_a_parameter_is_not_sent_as_a_word_that_reads_as_true(run_command, server):
    command = f"{run_command} --shard 1/100 --events marriage"
    assert "--param: echo: write true or false" in refused(f"{command} --param echo=no")
    cli(f"{command} --param echo=False --param prompt_cache_key='\"no\"'")
    assert [server.calls[0].body[name] for name in ("echo", "prompt_cache_key")] == [False, "no"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model nonesuch", "unknown model 'nonesuch'"),
        ("--model nonesuch/model", "unknown model"),
        ("--events marriage,divorse", "unknown event 'divorse'; did you mean divorce?"),
        ("--events ,", "--events: expected at least one event"),
        ("--ask all", "--ask: expected 'joint', 'item' or 'probability'"),
        ("--concurrency 0", "--concurrency: expected greater than or equal to 1"),
        ("--api-base 127.0.0.1:1", "--api-base: expected an address"),
        ("--param top_pp=1", "did you mean top_p?"),
        ("--param top_p", "expected KEY=VALUE"),
        ("--param temperature=1", "temperature is set by the study"),
        ('--param \'extra_headers={"X-Api-Key": "k"}\'', "use --api-key-env"),
        ("--model anthropic/claude-haiku-4-5 --ask probability", "needs token probabilities"),
        ("--model openai/gpt-5", "temperature cannot be set, and its reasoning cannot be"),
        ("--model gemini/gemini-3-flash-preview", "reasoning cannot be switched off"),
        ("--model gemini/gemini-2.5-pro", "reasoning cannot be switched off"),
        (f"--param user={KEY}", "would be stored with the run"),
        ("--out ''", "--out: expected a folder"),
        ("--shard 0/2", "--shard: expected i/n"),
        ("--price 1", "--price: expected IN,OUT"),
        ("--model sim/noise", "takes no --api-base"),
    ],
)
def test_a_wrong_option_is_refused_before_any_call(litellm_command, server, options, message):
    assert message in refused(f"{litellm_command} {options}")
    assert not server.calls
