"""`--personas`, which gives any study another cast."""

from pathlib import Path

import pandas as pd
import pytest

import bfi_adapt
from tests.support import cli, cli_json, edit, ratings_file, refused, rows

CAST = "persona,description\nmira,You are calm {and} kind.\nrex,You are loud.\n"


@pytest.fixture
def command(run_command):
    Path("cast.csv").write_text(CAST)
    return f"{run_command} --personas cast.csv --events marriage"


def system_prompts(folder="run"):
    return [cli_json(f"show {folder} --persona {name}")[0]["content"] for name in ("mira", "rex")]


@pytest.mark.parametrize("study", ["", "--study mini-ipip"])
def test_the_description_alone_is_the_system_prompt(study):
    Path("cast.csv").write_text(CAST)
    cli(f"run --model sim/noise --personas cast.csv --events marriage --out run {study}")
    assert system_prompts() == ["You are calm {and} kind.", "You are loud."]
    assert [row["status"] for row in rows()] == ["ok"] * 4
    assert cli_json("score run")["n_personas"] == 2


def test_a_file_with_the_prompts_columns_keeps_the_studys_prompt(command):
    Path("cast.csv").write_text(
        "persona,description,gender,region\nmira,Calm.,Female,Asia\nrex,Loud.,Male,Europe\n"
    )
    cli(command)
    assert "Gender: Female" in system_prompts()[0]
    edit("cast.csv", "Male,Europe", "Male,")
    assert "column region" in refused(f"{command} --out other")


def test_a_studys_prompt_can_use_a_column_that_only_the_file_has(command):
    cli("init mine")
    edit("mine/prompts.yaml", "- Gender: {gender}", "- Age: {age}")
    edit("mine/prompts.yaml", "{region} (raised and living in {region})", "any")
    Path("cast.csv").write_text("persona,description,age\nmira,Calm.,34\nrex,Loud.,61\n")
    cli(f"{command} --study mine")
    assert "Age: 34" in system_prompts()[0]
    cli(f"{command} --study mine --events marriage,divorce")
    assert len(rows()) == 6
    edit("cast.csv", ",61", ",")
    assert "cast.csv" in refused(f"{command} --study mine --out other")
    edit("cast.csv", ",age", ",years")
    assert "{years}" in refused(f"{command} --study mine --out other")


def test_a_run_resumes_and_grows_but_never_mixes_descriptions(command, run_command):
    cli(command)
    result = cli(f"{command} --events marriage,divorce")
    assert "--study" not in result.stderr
    cli(f"{run_command} --events promotion")
    assert len(rows()) == 8
    Path("cast.csv").write_text(f"{CAST}ada,You are shy.\n")
    cli(command)
    assert len(rows()) == 10
    edit("cast.csv", "loud", "quiet")
    assert "persona rex" in refused(command)


def test_a_dataframe_gives_the_same_run(command, server):
    cli(command)
    options = {"api_base": server.url, "events": "marriage", "out": "frame"}
    bfi_adapt.run("server/test", personas=pd.read_csv("cast.csv", index_col=0), **options)
    assert ratings_file("frame") == ratings_file()
    for wrong in (pd.read_csv("cast.csv").drop(columns="description"), [{"persona": "mira"}]):
        with pytest.raises(bfi_adapt.BfiAdaptError, match="DataFrame"):
            bfi_adapt.run("sim/noise", personas=wrong)


def test_a_sweep_finds_the_file_beside_it_and_names_the_folder_after_it():
    Path("project").mkdir()
    Path("project/cast.csv").write_text(CAST)
    entry = "{model: sim/noise, personas: cast.csv, study: tipi, events: marriage}"
    Path("project/sweep.yaml").write_text(f"models: [{entry}]")
    cli("run --config project/sweep.yaml")
    assert len(rows("results/sim-noise_tipi_cast")) == 4


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        (f"{CAST}Mira,You are someone else.\n", ["row 4", "Mira", "row 2"]),
        ("name,description\nmira,Calm.\n", ["persona and description"]),
        ("persona,description\nmira,\n", ["row 2", "description"]),
        ("persona,description\n", ["found 0"]),
    ],
)
def test_a_wrong_file_is_refused_with_its_row(command, content, facts):
    Path("cast.csv").write_text(content)
    message = refused(command)
    assert all(fact in message for fact in ["cast.csv", *facts]), message
