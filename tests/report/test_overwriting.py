"""A report replaces an earlier report, and never a user's data."""

import shutil
from pathlib import Path

import matplotlib.style
import pytest
from matplotlib.figure import Figure

import bfi_adapt
from bfi_adapt.jpaf_experiments.records import FOLDERS
from bfi_adapt.report.canvas import STYLE
from bfi_adapt.report.figure_files import save_figures
from bfi_adapt.report.overwriting import RUN_ENTRIES
from bfi_adapt.stored.folder import RunFolder
from tests.support import DATA, cli, posix_only, refused, snapshot

READERS = ("score run", "compare run run", "leaderboard run", "export run")


@pytest.fixture
def run():
    return bfi_adapt.run("sim/noise", pilot=True, events="marriage", out="run")


def users_figure(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Figure().savefig(path, dpi=200)


def test_the_files_of_every_kind_of_run_are_known():
    names = {name for kind in (RunFolder, *FOLDERS.values()) for name in kind.FILES}
    assert names <= set(RUN_ENTRIES)


@posix_only
def test_no_file_of_any_run_folder_is_replaced(run):
    shutil.copytree("run", "other")
    Path("other/notes.md").write_text("Ask Ann about this one.")
    for kind in ("align", "evolve"):
        shutil.copytree(DATA / f"jpaf-{kind}-1", kind)
    Path("link.txt").symlink_to(next(Path("other/calls").glob("*.jsonl")))
    for path in [path for path in Path().rglob("*") if path.is_file()]:
        for command in (*READERS, "score align"):
            assert "belongs to a run" in refused(f"{command} --output {path}")


@posix_only
def test_logs_that_are_kept_on_another_disk_are_not_replaced(run):
    Path("run/calls").rename("elsewhere")
    Path("run/calls").symlink_to("../elsewhere")
    [log] = Path("elsewhere").glob("*.jsonl")
    refused(f"score run --output {log}")
    refused(f"score run --output run/calls/{log.name}")


def test_the_priors_and_the_files_of_a_study_are_not_replaced(run):
    shutil.copytree(DATA / "courses-1/study", "mine")
    Path("mine/people.csv").rename("people.csv")
    study = Path("mine/study.yaml")
    study.write_text(study.read_text().replace("people.csv", "../people.csv"))
    for path in ("people.csv", *Path("mine").iterdir()):
        for command in READERS:
            assert "choose another" in refused(f"{command} --study mine --output {path}")
        assert "never replaces" in refused(f"score run --output {path}")
    Path("priors.json").write_text('{"events": {"marriage": {"priors": {"E": "up"}}}}')
    for command in READERS[:3]:
        assert "one of the inputs" in refused(
            f"{command} --priors priors.json --output priors.json"
        )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("german.yaml", b"# For BFI-Adapt\nname: BFI-Adapt in German\n"),
        ("broken.YML", b"- [a\n"),
        ("people.txt", "Title\nPersona;Description\nzoé;Likes BFI-Adapt\n".encode("latin-1")),
        ("people.tsv", "persona\tdescription\nann\tCalm\n".encode("utf-16")),
        ("survey.csv", b'persona,"a\nnote",condition,q1,q2,q3\r\nann,,baseline,1,2,3\r\n'),
        ("full_results.json", b'{"results": [{"baseline": {"item_scores": {"1": 4}}}]}'),
        ("priors.json", b'{\n  "events": {"marriage": {"priors": {"E": "up"}}}}'),
    ],
)
def test_data_that_the_command_does_not_read_is_not_replaced(run, name, content):
    Path(name).write_bytes(content)
    assert "never replaces" in refused(f"export run --output {name}")


def test_a_studys_files_are_known_under_any_name(run, own_study):
    parts = [*own_study.glob("*.yaml")]
    assert len(parts) > 5
    for part in parts:
        shutil.copy(part, "part.txt")
        assert "never replaces" in refused("score run --output part.txt"), part


def test_an_empty_file_a_note_or_a_report_is_replaced(run):
    Path("report.yaml").touch()
    for form in ("json", "table", "markdown", "csv", "html", "latex", "json"):
        cli(f"score run --format {form} --output report.yaml")
    for note in ("todo: buy tea", "Read the persona, description and q1", '{"old": 1}'):
        Path("note.csv").write_text(note)
        for _ in range(2):
            cli("export run --output note.csv")
        assert Path("note.csv").read_text().startswith("persona,gender")


def test_save_knows_its_inputs_from_any_directory(run, monkeypatch):
    Path("priors.json").write_text('{"events": {"marriage": {"priors": {"E": "up"}}}}')
    run.ratings.to_csv("bare.csv", index=False)
    results = [
        bfi_adapt.score("bare.csv", priors="priors.json"),
        bfi_adapt.compare(run, "bare.csv", priors=Path("priors.json")),
        bfi_adapt.leaderboard("bare.csv", priors="priors.json"),
    ]
    before = snapshot()
    with monkeypatch.context() as moved:
        moved.chdir("run/calls")
        for result in results:
            for path in ("../../priors.json", "../../bare.csv", "../manifest.json", "new.txt"):
                with pytest.raises(bfi_adapt.BfiAdaptError, match="choose another file"):
                    result.save(path)
    assert snapshot() == before


@pytest.mark.slow
def test_every_report_can_be_written_again_even_in_a_runs_folder(run):
    commands = [*READERS, "score run --pairs"]
    commands += [f"score {DATA}/jpaf-{kind}-1" for kind in ("align", "evolve")]
    for suffix in (".txt", ".json", ".csv"):
        for command in [*commands, commands[0]]:
            cli(f"{command} --output run/report{suffix}")


def test_a_named_file_among_other_programs_files_is_replaced(run):
    Path("web/calls").mkdir(parents=True)
    Path("app").mkdir()
    Path("app/manifest.json").write_text('{"name": "My app"}')
    for path in ("web/calls/score.md", "app/score.md"):
        Path(path).write_text("To do")
        cli(f"score run --output {path}")
        assert "BFI-Adapt" in Path(path).read_text()


@pytest.mark.slow
def test_a_site_or_figures_are_not_written_over_a_users_files(run):
    Path("docs").mkdir()
    for page in ("docs/index.html", "docs/run-run.html"):
        Path(page).write_text("<title>BFI-Adapt leaderboard</title> My own page")
        assert page in refused("leaderboard run --site docs")
        Path(page).unlink()
    users_figure("docs/figures/ranking.png")
    assert "ranking.png" in refused("leaderboard run --site docs")
    assert "ranking.png" in refused("score run --figures docs/figures")
    users_figure("plots/weights-INTP.pdf")
    assert "weights-INTP.pdf" in refused(f"score {DATA}/jpaf-evolve-1 --figures plots")


def test_figures_replace_our_earlier_ones_but_not_a_users_file_of_the_same_name():
    with matplotlib.style.context(STYLE):
        Figure().savefig("ranking.png")
        Figure().savefig("ranking.pdf", metadata={"CreationDate": None})
    for _ in range(2):
        save_figures(Path(), {"ranking": Figure()}, "--figures")
    users_figure("ranking.png")
    before = snapshot()
    with pytest.raises(bfi_adapt.BfiAdaptError, match=r"ranking\.png"):
        save_figures(Path(), {"ranking": Figure()}, "--figures")
    assert snapshot() == before


def test_a_report_on_recovery_replaces_itself_and_not_peoples_curves():
    cli("init mine --from recovery")
    cli("run --model sim/priors --study mine --shard 1/50 --events marriage --out run")
    for name in ("report.md", "report.txt", "report.tex") * 2:
        cli(f"score run --output run/{name}")
    before = snapshot("mine")
    assert "people's curves" in refused("score run --output mine/reference.csv")
    assert snapshot("mine") == before
