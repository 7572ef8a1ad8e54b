"""Every format keeps a name as text."""

import csv
import html
import io
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.report.support import NAME, text_of_pdf
from tests.support import cli, cli_json, disguise, program

pytestmark = pytest.mark.slow


@pytest.fixture
def oddly_named_run(ranked_runs):
    disguise("results/a-noisy", NAME)


@pytest.mark.parametrize("command", ["leaderboard", "score results/a-noisy", "compare results/a-noisy results/b-human"])  # fmt: skip
def test_a_name_stays_text(oddly_named_run, command):
    assert NAME in cli(command).stdout
    markdown = MarkdownIt().enable("table").render(cli(f"{command} --format markdown").stdout)
    for page in (markdown, cli(f"{command} --format html").stdout.replace("<wbr>", "")):
        assert html.escape(NAME) in page
        assert "1<script>" not in page


def test_a_name_is_no_formula_and_no_escape_sequence(oddly_named_run):
    assert cli_json("leaderboard")["runs"][1]["model"] == NAME
    disguise("results/b-human", "a\u001b[2J")
    rows = list(csv.DictReader(io.StringIO(cli("leaderboard --format csv").stdout)))
    assert [row["model"] for row in rows[:2]] == ["a [2J", f"'{NAME}"]
    assert "a [2J" in cli("leaderboard").stdout


def test_the_latex_compiles_and_shows_a_name_as_it_is(oddly_named_run, copy_runs):
    copy_runs("c-pilot", "d-short")
    disguise("results/b-human", "[通义]*--é")
    cli(
        "run --model sim/priors --pilot --events marriage,divorce,promotion,retirement --conditions all --repeats 2 --out suite"
    )
    commands = ["leaderboard", "score suite --pairs", "compare results/a-noisy results/b-human"]
    body = "\\clearpage\n".join(cli(f"{command} --format latex").stdout for command in commands)
    preamble = "\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\n"
    Path("paper.tex").write_text(preamble + body + "\\end{document}\n", encoding="utf-8")
    done = subprocess.run([program("pdflatex"), "-halt-on-error", "paper.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout.decode()[-2000:]
    # The default fonts draw an underscore as a rule, which is not extracted.
    assert "=1<script>|ab&[red]$x" in text_of_pdf("paper.pdf").replace("_", "")


def test_a_latex_table_says_whose_it_is(copy_runs):
    copy_runs("e-simulated")
    latex = cli("score results/e-simulated --pairs --format latex").stdout
    assert latex.count("\\caption{sim/priors (simulation)") == latex.count("\\label{tab:") == 2
    assert "\\label{tab:mean-change}" in latex
