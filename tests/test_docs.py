"""The manual's commands and examples work as they are written."""

import ast
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from bfi_adapt.analysis.verdict import Evidence
from tests.support import KEY, ROOT, cli, edit, program, rows

PAGES = [
    ROOT / "README.md",
    ROOT / "results/README.md",
    ROOT / "pilots/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
TUTORIAL = ROOT / "docs/tutorial.md"
PRODUCT_GUIDE = ROOT / "docs/product.md"
RECOVERY_GUIDE = ROOT / "docs/recovery.md"
CHARACTER_GUIDE = ROOT / "docs/characters.md"
HAVE_OWN_TESTS = (TUTORIAL, PRODUCT_GUIDE, RECOVERY_GUIDE, CHARACTER_GUIDE)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return commands_in("".join(blocks(page, "sh")))


def commands_in(script):
    """The tests of hf/ stand in for those that need a download. A cluster's have their own test."""
    return [
        shlex.join(shlex.split(line.replace("$SLURM_ARRAY_TASK_ID", "1"), comments=True)[1:])
        for line in script.replace("\\\n", " ").splitlines()
        if line.startswith("bfi-adapt ") and not re.search("hf/|--scheduler", line)
    ]


def run_offline(command, server):
    """Runs a command. One for a hosted model goes to the test server, and asks only a little."""
    if re.search("--model (?!sim/)", command):
        command += f" --api-base {server.url} --pilot --events marriage"
    return cli(command)


def assert_quotes(excerpt, whole):
    """In the excerpt, a line of [...] stands for any lines, and a time of day for any other."""
    parts = map(re.escape, excerpt.split("[...]\n"))
    pattern = re.sub(r"\d{4}\\-\d\d\\-\d\d\\ \d\d:\d\d", ".{16}", ".*".join(parts))
    assert re.search(pattern, whole, re.DOTALL), f"{excerpt}\nis not in\n{whole}"


@pytest.fixture(scope="module")
def pilots(tmp_path_factory):
    """The runs that the pages take for granted."""
    folder = tmp_path_factory.mktemp("pilots")
    for model in ("priors", "drift"):
        cli(f"run --model sim/{model} --pilot --out {folder}/sim-{model}")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page not in HAVE_OWN_TESTS],
    ids=lambda p: p.name,
)
def test_the_commands(page, server, monkeypatch, pilots):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    Path("sweep.yaml").write_text("models: [{model: sim/noise, pilot: true}]")
    for example in blocks(page, "python"):
        if example.startswith("class Diarist"):
            Path("diarist.py").write_text(example)
    shutil.copytree(pilots, "results")
    if page.parent.name == "results":
        shutil.copytree(page.parent, "results", dirs_exist_ok=True)
    for command in commands(page):
        if command not in commands(PRODUCT_GUIDE):
            run_offline(command, server)


@pytest.mark.slow
def test_the_commands_of_a_cluster():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    script = blocks(ROOT / "docs/sweeps.md", "sh")[-1].replace("HEAD", "127.0.0.1")
    scheduler, worker, client = (
        shlex.split(re.sub(r"^\w+=\S+ ", "", line), comments=True)
        for line in script.replace("8786", str(port)).splitlines()
    )
    # A worker's nanny would outlive the test.
    own_flags = {"scheduler": ["--port", str(port)], "worker": ["--host=127.0.0.1", "--no-nanny"]}
    on_loopback = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    Path("sweep.yaml").write_text("models: [{model: sim/priors, pilot: true}]")
    with ExitStack() as running:
        for command in (scheduler, worker):
            arguments = [sys.executable, "-m", *command, *own_flags[command[1]], *on_loopback]
            running.callback(running.enter_context(subprocess.Popen(arguments)).kill)
        cli(shlex.join(client[1:]))
    assert [row["status"] for row in rows("results/sim-priors")] == ["ok"] * 120


@pytest.mark.slow
def test_the_tutorial_leads_from_an_empty_folder_to_a_paper(server):
    Path("models.yaml").write_text(*blocks(TUTORIAL, "yaml"))
    steps = re.findall(r"```(sh|text)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    printed = ""
    for language, block in steps:
        if language == "sh":
            printed = "".join(run_offline(each, server).stdout for each in commands_in(block))
        else:
            assert_quotes(block, printed)

    table, paper = blocks(TUTORIAL, "latex")
    assert_quotes(table, Path("table.tex").read_text(encoding="utf-8"))
    Path("paper.tex").write_text(paper)
    subprocess.run([program("pdflatex"), "-interaction=nonstopmode", "paper.tex"], check=True)


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_examples(name, capsys):
    [example] = blocks(ROOT / name, "python")
    exec(example, {})
    assert re.match(r"\d\.\d+", capsys.readouterr().out)


def test_the_command_reference_is_current():
    written = subprocess.check_output([sys.executable, ROOT / "docs/commands.py"], text=True)
    assert written == (ROOT / "docs/commands.md").read_text(), "run make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_and_the_guide_to_a_score_show_real_output():
    [shown] = blocks(ROOT / "docs/scores.md", "text")
    assert shown == cli(f"score {ROOT}/results/smollm2-360m").stdout
    opening, failed_check = blocks(ROOT / "README.md", "text")
    check = f"check {ROOT}/pilots/product-broken --against {ROOT}/pilots/product-good"
    assert_quotes(failed_check, cli(check, code=1).stdout)
    assert cli(f"score {ROOT}/results/smollm3-3b").stdout.startswith(opening)


def test_the_readme_shows_the_leaderboards_ranked_row():
    def first_ranked_row(page):
        lines = (ROOT / page).read_text(encoding="utf-8").replace("\\", "").splitlines()
        return next(line for line in lines if line.startswith("| 1 |"))

    assert first_ranked_row("results/LEADERBOARD.md").startswith(first_ranked_row("README.md"))


def test_the_report_on_recovery_shows_real_output():
    [shown] = blocks(ROOT / "results/README.md", "text")
    assert shown in cli(f"score {ROOT}/results/smollm3-3b-recovery").stdout


def documented_codes(heading):
    """The codes in the first column of the table under a heading of scores.md."""
    page = (ROOT / "docs/scores.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)[1:]
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_every_verdict_code_is_documented():
    p_values = (None, 0.001, 0.03, 0.5)
    cases = product(p_values, np.linspace(-1, 1, 41), p_values, (0, 2), (False, True))
    codes = set()
    for specificity_p, concordance, concordance_p, gap, has_priors in cases:
        evidence = Evidence(specificity_p, concordance, concordance_p, None, None, {"E": gap})
        codes.add(evidence.verdict(has_priors=has_priors, coverage=None).code)
    alike = Evidence(None, None, None, None, None, {}, baseline_spread=0.1)
    codes.add(alike.verdict(has_priors=True, coverage=None).code)
    assert codes == documented_codes("The verdict")


def test_every_warning_code_is_documented():
    # The codes that the source computes. Any other expression fails the test until it is listed.
    computed = {
        "code": ["pilot", "partial"],
        "w.code": [],  # a comparison repeats the warnings of its runs
        "f'{factor}_unknown'": ["gender_unknown", "region_unknown"],
        "f'{factor}_not_tested'": ["gender_not_tested", "region_not_tested"],
    }
    codes = set()
    # The warnings of `check` are in its own guide.
    for path in {*ROOT.glob("bfi_adapt/**/*.py")} - {*ROOT.glob("bfi_adapt/*/check*.py")}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "CodedWarning":
                code = node.args[0]
                is_literal = isinstance(code, ast.Constant)
                codes.update([code.value] if is_literal else computed[ast.unparse(code)])
    assert codes == documented_codes("Warnings")


@pytest.mark.slow
def test_the_guide_to_validation_shows_real_output():
    page = ROOT / "docs/validation.md"
    [shown] = blocks(page, "text")
    assert shown in "".join(cli(command).stdout for command in commands(page))


@pytest.mark.slow
def test_the_example_notebook():
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    notebook = nbformat.read(ROOT / "docs/example.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=".", timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("<table" in each.get("text/html", "") for each in shown) == 3
    assert "image/png" in shown[-1]
    assert any("[assistant]" in output.get("text", "") for output in outputs)
    assert "knows-the-priors" in Path("example-runs/table.tex").read_text()


def test_the_guide_to_studies_shows_real_output_and_files_that_run(own_study):
    page = ROOT / "docs/studies.md"
    _, placebo, course = blocks(page, "text")
    runs = [command for command in commands(page) if re.search("--out (controls|courses)", command)]
    for command, shown in zip(runs, (placebo, course), strict=True):
        cli(command)
        assert shown.rstrip() in cli(f"score {command.split()[-1]} --all").stdout

    inventory, event, system, courses, german = blocks(page, "yaml")
    Path("mine/people.csv").write_text(*blocks(page, "csv"))
    edit("mine/study.yaml", "personas.yaml", "people.csv")
    edit("mine/events.yaml", "events:\n", f"events:\n{event}")
    Path("mine/courses.yaml").write_text(courses)
    prompts = yaml.safe_load(Path("mine/prompts.yaml").read_text()) | yaml.safe_load(
        system + german
    )
    Path("mine/prompts.yaml").write_text(yaml.safe_dump(prompts))
    cli("run --model sim/priors --study mine --conditions courses --out own")
    assert [row["status"] for row in rows("own")] == ["ok"] * 2 * (1 + 12 + 3)

    cli("init other")
    Path("other/bfi44.yaml").write_text(inventory)
    cli("run --model sim/priors --study other --pilot --events marriage --out traits")
    assert "lonely = Loneliness" in cli("score traits").stdout


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_the_guide_to_data_shows_real_changes_and_a_real_paragraph(pilots):
    page = ROOT / "docs/data.md"
    cli(f"export {pilots}/sim-priors --changes --output changes.csv")
    methods = cli(f"score {ROOT}/results/smollm2-360m --format methods").stdout
    outputs = Path("changes.csv").read_text(), methods
    for shown, whole in zip(blocks(page, "text")[-2:], outputs, strict=True):
        assert_quotes(" ".join(shown.split()).replace("[...]", "[...]\n"), " ".join(whole.split()))
    exec(blocks(page, "python")[-1], names := {})
    assert names["fit"].nobs == 550


def test_a_wide_survey_becomes_ratings():
    rng = np.random.default_rng(0)
    columns = [f"{wave}_{number}" for wave in ("pre", "post") for number in range(1, 45)]
    wide = pd.DataFrame(rng.integers(1, 6, (20, 88)), columns=columns)
    wide.assign(id=range(20), event=["marriage", None] * 10).to_csv("survey.csv", index=False)
    exec(blocks(ROOT / "docs/data.md", "python")[0], names := {})
    assert names["score"].n_units == 10
    assert names["score"].pairs.control_p.notna().all()
    assert "nobody has valid sheets both" in names["score"].validation["outcomes"]["noise"]
