# ruff: noqa: RUF001

import re
import shutil
from pathlib import Path

import pytest
import yaml

import bfi_adapt
from bfi_adapt.errors import InputError
from bfi_adapt.study.study import copy_study, load_study
from tests.own_traits import WELLBEING, study_with, write_yaml
from tests.support import cli, cli_json, edit, refused

SYSTEM, SHEET = "{description}\n", "\n{scale}\n{statements}"


def tipi_with(key, text):
    """Loads a copy of the TIPI, which has ten items and seven points, with one prompt replaced."""
    study = copy_study(Path("mine"), "tipi")
    path = Path("mine/prompts.yaml")
    prompts = section = yaml.safe_load(path.read_text("utf-8"))
    *outer, last = key.split(".")
    for name in outer:
        section = section[name]
    section[last] = text
    path.write_text(yaml.safe_dump(prompts), "utf-8")
    return load_study(study)


def test_a_prompt_for_five_points_is_refused_with_seven(run_command, server):
    cli("init mine --from tipi")
    edit("mine/prompts.yaml", "{lowest}-{highest}", "1-5")
    error = refused(f"{run_command} --study mine")
    assert 'mine/prompts.yaml, line 16: questionnaire: it says "1-5"' in error
    assert "scale is 1 to 7" in error
    assert not server.calls


@pytest.mark.parametrize(
    ("old", "new"), [("{lowest}-{highest}", "1-5"), ("- Gender: {gender}", "- Age: {age}")]
)
def test_scoring_accepts_prompts_that_a_run_refuses(old, new):
    cli("init mine --from tipi")
    command = "run --model sim/priors --study mine --pilot --events marriage --out run"
    cli(command)
    shutil.copy("run/ratings.csv", "answers.csv")
    expected = cli_json("score run")["bfi_adapt"]
    edit("mine/prompts.yaml", old, new)
    assert "prompts.yaml" in refused(command)
    for source in ("run", "answers.csv"):
        assert cli_json(f"score {source} --study mine")["bfi_adapt"] == expected
    assert len(bfi_adapt.load("answers.csv", study="mine").ratings) == 20
    assert "marriage" in cli("export answers.csv --study mine --changes").stdout


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("questionnaire", "Use a 1\u20135 scale." + SHEET, "1-5"),
        ("questionnaire", "Rate from 1 (never) to 5 (always)." + SHEET, "1 to 5"),
        ("questionnaire", "Rate from 0 to {highest}." + SHEET, "0 to 7"),
        ("questionnaire", "Rate from 1 to 9:" + SHEET, "1 to 9"),
        ("questionnaire", "Rate 1-{highest}. Each rating is from 1 to 5." + SHEET, "1 to 5"),
        ("questionnaire", "Gib auf einer Skala von 1 bis 5 an, was gilt." + SHEET, "1 bis 5"),
        ("questionnaire", "请用1到5分评价" + SHEET, "1 到 5"),
        ("questionnaire", "１〜５で答えてください" + SHEET, "1-5"),
        ("questionnaire", "1点から5点で答えてください" + SHEET, "1 点から 5"),
        ("questionnaire", "قيّم من ١ إلى ٥" + SHEET, "1 إلى 5"),
        ("questionnaire", "1'den 5'e kadar puan ver." + SHEET, "1den 5"),
        ("questionnaire", "1 = never\n5 = always\n{statements}", "5 = always"),
        ("item", "Оцените от 1 до 10: {text}", "1 до 10"),
        ("statement", "{number}. {text} (1-5)", "1-5"),
        ("reminders.item", "1 से 5 तक एक अंक लिखें।", "1 से 5"),
        ("system", SYSTEM + "Rate every statement from 1 to 5.", "1 to 5"),
        ("reminders.questionnaire", "Reply with exactly 44 lines.", "44 lines"),
        ("reminders.questionnaire", "Reply with exactly 20 lines.", "20 lines"),
        ("reminders.questionnaire", "Rate all 50 statements.", "50 statements"),
        ("system", SYSTEM + "Always answer on a scale of 1-5.", "1-5"),
        ("system", SYSTEM + "Use 1-5, up to Agree strongly.", "1-5"),
        ("system", SYSTEM + "Nimm 1 (nie) bis 5 (immer).", "1 bis 5"),
        ("questionnaire", "Use a 5-point scale." + SHEET, "5-point scale"),
        ("questionnaire", "Rate 1-{highest} on a 5-point Likert scale." + SHEET, "5-point likert scale"),
        ("questionnaire", "Nutze die 5-stufige Skala." + SHEET, "5-stufige"),
        ("item", "По 5-балльной шкале: {text}", "5-балльной"),
        ("questionnaire", "以下有44个陈述" + SHEET, "44 个陈述"),
        ("questionnaire", "Rate these 20 statements." + SHEET, "20 statements"),
    ],
)  # fmt: skip
def test_another_scale_or_count_is_refused_in_any_language(key, text, said):
    with pytest.raises(InputError) as error:
        tipi_with(key, text)
    expected = re.escape(f'{key}: it says "{said}"')
    assert re.search(rf"prompts\.yaml, line \d+: {expected}", str(error.value))


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("questionnaire", "Rate these 10 statements from 1 to 7." + SHEET),
        ("questionnaire", "Rate items 1-10, from 1 to {highest}." + SHEET),
        ("questionnaire", "Rate 1-{highest}. First items 1-5, then 6-10." + SHEET),
        ("questionnaire", "Rate 1-{highest}. It takes 1-5 minutes." + SHEET),
        ("questionnaire", "Think of the last 12 months, and add 1-3 sentences." + SHEET),
        ("questionnaire", "Example:\n1 - 5\n2 - 3" + SHEET),
        ("questionnaire", "Answer as in 1 - 4." + SHEET),
        ("questionnaire", "例：\n第1题 5\n第2题 2" + SHEET),
        ("questionnaire", "1 = never, 4 = at times, {highest} = always\n{statements}"),
        ("reminders.questionnaire", "Write {n_items} lines, in under 50 words."),
        ("reminders.reflection", "Reply in 2-3 sentences, or 1-5."),
        ("system", SYSTEM + "You are 44 years old. Reply in 1-5 sentences."),
        ("system", "On a scale of 1-5, you are: {description}"),
        ("system", SYSTEM + "You teach grades 1-5."),
        ("system", SYSTEM + "You work shifts from 1 to 5."),
        ("system", SYSTEM + "Mind each statement. Grades 1-5."),
        ("reminders.questionnaire", "Reply within 50 words."),
        ("questionnaire", "Use a 7-point scale for this 10-item test." + SHEET),
        ("questionnaire", "Here is a 10-item test." + SHEET),
        ("questionnaire", "Rate 1-{highest} in this 5-minute test." + SHEET),
        ("follow_ups", ["How happy are you, from 1 to 10?"]),
    ],
)  # fmt: skip
def test_other_numbers_are_ignored(key, text):
    assert tipi_with(key, text).inventory.highest == 7


def test_a_stored_run_with_such_a_prompt_is_still_scored():
    cli("run --model sim/noise --study tipi --pilot --events marriage --out run")
    before = cli_json("score run")["kappa"]
    edit("run/manifest.json", "{lowest}-{highest}", "1-5")
    assert cli_json("score run")["kappa"] == before


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Rate from 0 to 10.", None),
        ("Use an 11-point scale.", None),
        ("0 = never, 10 = always", None),
        ("Rate from 1 to {highest}.", "1 to 10"),
        ("Rate from 0 to 5.", "0 to 5"),
        ("1 = never, 10 = always", "1 = never"),
        ("Use a 5-point scale.", "5-point scale"),
    ],
)
def test_a_scale_from_zero_must_be_stated_as_such(text, said):
    study_with(WELLBEING)
    prompts = yaml.safe_load(Path("mine/prompts.yaml").read_text("utf-8"))
    write_yaml("mine/prompts.yaml", prompts | {"questionnaire": text + SHEET})
    errors = cli("personas --study mine", code=2 if said else 0).stderr
    assert re.findall('it says "(.*?)"', errors) == ([said] if said else [])
