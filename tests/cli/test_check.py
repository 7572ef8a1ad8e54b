"""The command `check`, and the score of a small cast."""

import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

import bfi_adapt
from tests.models.products import in_character
from tests.support import ROOT, cli, cli_json, edit, refused

pytestmark = pytest.mark.slow

CAST = ROOT / "benchmarks/characters.csv"


def release(out, fault="", **options):
    noise = random.Random(Path(out).name)

    async def reply(messages):
        return in_character(messages, noise, fault)

    options = {"personas": CAST, "study": "ipip50", "repeats": 3, "concurrency": 1} | options
    return bfi_adapt.run(reply, out=out, **options)


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for name, fault in {"old": "", "same": "", "alike": "ignores", "other": "rewrites"}.items():
        release(folder / name, fault)
    return folder


@pytest.fixture(autouse=True)
def copies(releases, private_place):
    shutil.copytree(releases, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("calls"))


def checked(arguments, code):
    return json.loads(cli(f"check {arguments} --format json", code=code).stdout)


@pytest.mark.parametrize("arguments", ["same", "same --against old", "other"])
def test_a_sound_release_passes(arguments):
    result = checked(arguments, code=0)
    assert (result["passed"], result["findings"], result["warning_codes"]) == (True, [], [])


def test_a_product_that_ignores_its_characters_fails_by_itself():
    [finding] = checked("alike", code=1)["findings"]
    assert (finding["persona"], finding["kind"]) == (None, "personas_alike")


def test_a_rewritten_character_is_the_only_one_named_in_every_format():
    findings = checked("other --against old", code=1)["findings"]
    assert [(f["persona"], f["kind"], f["trait"]) for f in findings] == [
        ("mira", "baseline_moved", "C"),
        ("mira", "baseline_moved", "N"),
    ]
    for form in ("table", "markdown"):
        text = " ".join(cli(f"check other --against old --format {form}", code=1).stdout.split())
        assert all(finding["text"] in text for finding in findings)
    assert checked("other --against old --tolerance 3.5", code=0)["tolerance"] == 3.5


def test_python_gives_the_same_result_which_is_false_if_it_fails():
    result = bfi_adapt.check(bfi_adapt.load("other"), "old")
    assert result.to_dict() == checked("other --against old", code=1)
    assert (bool(result), result.passed, result.findings[0]["persona"]) == (False, False, "mira")
    assert bfi_adapt.check("same", against=bfi_adapt.load("old").ratings)
    result.save("check.md")
    assert result.findings[0]["text"] in Path("check.md").read_text(encoding="utf-8")


def test_an_edited_description_is_matched_by_id_and_names_stay_text():
    cast = pd.read_csv(CAST).replace({"persona": {"rex": "rex|<b>"}})
    release("renamed", personas=cast.assign(description=cast.description + " Be brief."))
    result = checked("renamed --against old", code=1)
    assert [(f["persona"], f["kind"]) for f in result["findings"]] == [("rex", "persona_removed")]
    assert "<b>" not in cli("check renamed --against old --format markdown", code=1).stdout


@pytest.mark.parametrize(
    ("options", "fact"),
    [
        ({"repeats": 1}, "--repeats 3"),
        ({"turns": 1}, "--turns"),
        ({"max_tokens": 50}, "--max-tokens"),
        ({"shard": "1/2"}, "unfinished"),
    ],
)
def test_it_never_passes_by_default(options, fact):
    release("new", **options)
    assert fact in refused("check new --against old")
    with pytest.raises(bfi_adapt.BfiAdaptError):
        bfi_adapt.check("new", "old")


def test_what_cannot_be_checked_exits_2():
    cli(f"run --model sim/noise --personas {CAST} --repeats 3 --events marriage --out bfi")
    assert "inventories" in refused("check bfi --against old")
    assert "nowhere" in refused("check same --against nowhere")
    assert "--against" in refused("check same --tolerance 0.5")
    assert "--tolerance" in refused("check same --against old --tolerance nan")
    edit("same/ratings.csv", ",ok,1,", ",ok,5,")
    assert "ratings.csv" in refused("check same --against old")


def test_a_simulation_and_a_run_against_itself_say_so():
    assert checked("old --against old", code=0)["warning_codes"] == ["same_run"]
    cli("run --model sim/priors --pilot --out simulated")
    assert checked("simulated", code=0)["warning_codes"] == ["simulated"]


def test_a_small_casts_score_lists_each_persona():
    score = cli_json("score old")
    ratings = bfi_adapt.load("old").tidy.query("condition == 'baseline' and persona == 'rex'")
    [rex] = [row for row in score["by_persona"] if row["persona"] == "rex"]
    assert rex["baseline"] == pytest.approx(ratings.groupby("trait").keyed.mean().to_dict())
    assert score["spread_kept"] == pytest.approx(1, abs=0.1)
    for form in ("table", "html"):
        assert f"{rex['baseline']['E']:.2f}" in cli(f"score old --format {form}").stdout
    alike = cli_json("score alike")
    assert alike["baseline_spread"] < 0.25 < score["baseline_spread"]
    assert alike["verdict_code"] == "personas_alike" != score["verdict_code"]


def test_a_check_that_cannot_tell_gives_its_reason_in_the_chosen_format():
    cli("run --model sim/priors --pilot --events marriage --out once")
    content = json.loads(cli("check once --against once --format json", code=2).stdout)
    assert (content["passed"], content["findings"]) == (False, [])
    assert "one_repeat" in content["reason_codes"]
    assert "--repeats 3" in cli("check once --against once --format markdown", code=2).stdout


@pytest.mark.parametrize("arguments", ["nowhere", "same --tolerance 9"])
def test_bad_input_is_reported_in_the_chosen_format_too(arguments):
    result = checked(arguments, code=2)
    assert (result["passed"], result["reason_codes"]) == (False, ["bad_input"])


@pytest.mark.parametrize("suffix", [".json", ".md", ".txt", ".csv"])
@pytest.mark.parametrize("name", ["same", "alike"])
def test_a_saved_check_in_a_runs_folder_can_be_saved_again(name, suffix):
    path = Path(name, "check").with_suffix(suffix)
    bfi_adapt.check(name).save(path)
    first = path.read_text("utf-8")
    bfi_adapt.check(name).save(path)
    assert path.read_text("utf-8") == first
