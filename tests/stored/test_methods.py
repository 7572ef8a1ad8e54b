"""`score --format methods`, and the project's own citation."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

import bfi_adapt
from bfi_adapt.agents.spec import BUILT_IN, PROMPTED
from bfi_adapt.benchmark.protocol import CONDITIONS
from bfi_adapt.deviations import describe_deviations
from bfi_adapt.study.sources import bundled_sources
from tests.support import (
    DATA,
    GRID,
    KEY,
    ROOT,
    cli,
    cli_json,
    edit,
    program,
    read_json,
    refused,
    sheet,
    write_sheets,
)

PAPER, BFI, HILDA = "wang2026personas", "john1999bigfive", "kettlewell2020differential"
SMALL_RUN = "run --model sim/priors --shard 1/100 --events divorce --out run"


def methods(run="run"):
    """The paragraph, and the keys of the BibTeX entries."""
    paragraph, _, bibtex = cli(f"score {run} --format methods").stdout.partition("\n\n")
    return paragraph, re.findall(r"^@\w+\{(\w+),", bibtex, re.MULTILINE)


def test_the_paragraph_has_the_facts_of_a_stored_run():
    run = ROOT / "pilots/smollm2-1.7b-pilot"
    paragraph, cited = methods(run)
    score, provenance = cli_json(f"score {run}"), read_json(run / "provenance.json")
    logs = provenance["logs"].values()
    facts = [
        score["model"],
        *provenance["total"]["model_ids"],
        score["signature"],
        score["protocol"],
        *(log[time][:10] for log in logs for time in ("started", "ended")),
        *(f"bfi-adapt {log['versions']['bfi-adapt']}" for log in logs),
        *(event.replace("_", " ") for event in score["match_rate_by_event"]),
        "10 of the study's 100 personas",
        "44 items",
        "temperature 0.7",
    ]
    assert [fact for fact in facts if fact not in paragraph] == []
    assert cited == [PAPER, BFI]
    assert "simulat" not in paragraph


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--study tipi", ["gosling2003tipi"]),
        ("--study ipip50", ["goldberg1992markers"]),
        ("--study mini-ipip --agent jpaf", ["wang2026jpaf", "donnellan2006miniipip"]),
        ("--agent drift", ["proctor2026drift", BFI]),
        ("--study recovery", [HILDA]),
    ],
)
def test_only_the_sources_in_use_are_cited(options, expected):
    cli(f"{SMALL_RUN} {options}")
    paragraph, cited = methods()
    assert cited == [PAPER, *expected]
    assert "simulation" in paragraph.partition(". ")[0]
    assert "temperature 0" not in paragraph


def test_a_copy_of_an_inventory_is_cited_until_it_is_edited(own_study):
    cli(f"{SMALL_RUN} --study mine")
    assert methods()[1] == [PAPER, BFI]
    edit("mine/bfi44.yaml", "is talkative", "is chatty")
    own_study.rename("tipi")  # a folder with a bundled study's name is not that study
    cli(f"{SMALL_RUN} --study tipi --out edited")
    paragraph, cited = methods("edited")
    assert cited == [PAPER]
    assert "Big Five" not in paragraph
    assert "differs in its questionnaire." in paragraph


def test_edited_curves_are_not_credited_to_the_panel():
    cli("init mine --from recovery")
    edit("mine/reference.csv", "0.3282", "0.5")
    cli(f"{SMALL_RUN} --study mine --events marriage")
    assert methods()[1] == [PAPER]
    assert methods("run --study recovery")[1] == [PAPER, HILDA]
    cli(f"{SMALL_RUN} --study mine --events marriage,divorce")
    paragraph, cited = methods()
    assert cited == [PAPER, HILDA]
    assert "own reference file" in paragraph


def test_every_condition_and_built_in_agent_can_be_described():
    cli(f"{SMALL_RUN} --conditions {','.join(CONDITIONS)} --repeats 3")
    paragraph, _ = methods()
    assert re.findall(r"In the condition (\w+)", paragraph) == list(CONDITIONS)[1:]
    assert "3 repeats of baseline and main" in paragraph
    assert {PROMPTED, *bundled_sources().agents} == set(BUILT_IN)


def test_missing_sheets_and_departures_are_reported(server, two_persona_command):
    server.script = lambda call: "No numbers." if len(call.messages) > 2 else None
    cli(f"{two_persona_command} --param top_p=0.5 --max-tokens 700", code=0)
    paragraph, _ = methods()
    assert "Of 4 answer sheets, 2 had no usable answer (2 unreadable)" in paragraph
    assert describe_deviations(["sampling_changed"])[0] in paragraph
    assert "top_p=0.5" in paragraph
    assert "700 tokens" in paragraph
    assert "127.0.0.1" not in paragraph


def test_an_unfinished_run_says_how_much_is_left():
    run = DATA / "unfinished-agent-1"
    [progress] = cli_json(f"show {run}")
    assert f"unfinished, with {progress['open']} sheets" in methods(run)[0]


def test_the_signature_follows_the_scoring_options():
    run = f"{DATA / 'format-1'} --priors priors.yaml --resample type"
    Path("priors.yaml").write_text("events: {marriage: {priors: {E: up}}}")
    paragraph, _ = methods(run)
    assert cli_json(f"score {run}")["signature"] in paragraph
    assert "directions of change differ" in paragraph
    assert "directions of change differ" not in methods(DATA / "format-1")[0]


def test_what_was_not_recorded_is_not_stated():
    shutil.copytree(ROOT / "results/smollm2-360m", "run")
    Path("run/provenance.json").unlink()
    for run in ("run", GRID):
        paragraph, _ = methods(run)
        assert not re.search(r"\d{4}-\d\d-\d\d|model id|0\.1\.0", paragraph)
    assert "may not be that model's" in methods()[0]
    assert not re.search("temperature|reflect|fingerprint", methods(GRID)[0])


def test_a_product_that_samples_by_itself_has_no_temperature():
    def product(messages):
        return (
            "\n".join(f"{n}. 3" for n in range(1, 45))
            if "44" in messages[-1]["content"]
            else "Fine."
        )

    bfi_adapt.run(product, shard="1/100", events="divorce", out="run")
    paragraph, _ = methods()
    assert describe_deviations(["own_sampling"])[0] in paragraph
    assert "temperature 0" not in paragraph


def test_secrets_that_an_older_run_stored_are_hidden():
    shutil.copytree(DATA / "format-1", "run")
    manifest = read_json("run/manifest.json")
    manifest["model"]["params"] = {"extra_headers": {"Authorization": KEY}}
    manifest["agent"] = {"name": "own:Agent", "options": {"url": f"http://host/?token={KEY}"}}
    Path("run/manifest.json").write_text(json.dumps(manifest))
    paragraph, _ = methods()
    assert KEY not in paragraph
    assert paragraph.count("[key]") == 2
    assert "own:Agent" in paragraph


def test_what_cannot_be_described_is_refused():
    assert "JPAF" in refused(f"score {DATA / 'jpaf-align-1'} --format methods")
    assert "--figures" in refused(f"score {GRID} --format methods --figures figures")
    write_sheets({("a", ""): sheet(), ("a", "flood"): sheet()})
    assert "flood" in refused("score ratings.csv --format methods")
    shutil.copytree(DATA / "format-1", "run")
    edit("run/provenance.json", '"started": "', '"started": "soon ')
    assert "provenance.json" in refused("score run --format methods")
    Path("run/ratings.csv").unlink()
    assert "no sheets" in refused("score run --format methods")


def test_bibtex_reads_every_entry_without_a_warning():
    sources = bundled_sources()
    groups = (sources.inventories, sources.agents, sources.references)
    works = [sources.paper, *(source for group in groups for source in group.values())]
    entries = [work.bibtex for work in works if work.citation]
    Path("all.bib").write_text("\n".join(entries))
    Path("paper.aux").write_text("\\citation{*}\n\\bibstyle{plain}\n\\bibdata{all}\n")
    done = subprocess.run([program("bibtex"), "paper"], capture_output=True, text=True, check=True)
    assert "Warning" not in done.stdout
    assert Path("paper.bbl").read_text().count("\\bibitem") == len(entries)


def test_the_citation_file_matches_the_package():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    fields = {"title": "name", "version": "version", "license": "license"}
    assert [citation[name] for name in fields] == [project[name] for name in fields.values()]


def test_a_study_with_other_traits_still_says_whose_personas_it_has():
    cli(f"{SMALL_RUN} --study recovery --events marriage")
    assert "the persona descriptions are bfi-adapt's own" in methods()[0]
