"""Every format escapes names, and a terminal's tables fit its width."""

import csv
import html
import io
import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from bfi_adapt.report.document import Table, as_latex, as_markdown, print_document
from tests.report.support import NAME, text_of_pdf
from tests.support import cli, cli_json, disguise, program

pytestmark = pytest.mark.slow


@pytest.fixture
def oddly_named_run(ranked_runs):
    disguise("results/a-noisy", NAME)


@pytest.mark.parametrize("command", ["leaderboard", "score results/a-noisy", "compare results/a-noisy results/b-human"])  # fmt: skip
def test_a_name_is_escaped(oddly_named_run, command):
    assert NAME in cli(command).stdout
    markdown = MarkdownIt().enable("table").render(cli(f"{command} --format markdown").stdout)
    for page in (markdown, cli(f"{command} --format html").stdout.replace("<wbr>", "")):
        assert html.escape(NAME) in page
        assert "1<script>" not in page


def test_latex_opens_and_closes_a_quotation():
    table = Table("", ["Name"], [["a"]], caption="People's runs marked 'pilot'.")
    assert "People's runs marked `pilot'." in as_latex([table])


def test_markdown_mentions_no_github_user():
    markdown = as_markdown([Table("", ["Name"], [["@luna"], ["_@sol"], ["org/model@main"]])])
    assert re.findall(r"\w*@\w+", markdown) == ["model@main"]
    assert "@luna" in re.sub("<.*?>", "", MarkdownIt().enable("table").render(markdown))


def test_a_name_cannot_run_a_formula_or_a_terminal_escape(oddly_named_run):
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


def printed(table, width):
    text = io.StringIO()
    print_document([table], Console(file=text, width=width, color_system=None))
    return text.getvalue()


@pytest.mark.parametrize("width", [80, 50, 30, 20])
def test_a_narrow_terminal_wraps_a_table_and_cuts_nothing_off(width):
    row = ["x" * 45 + " with some more words", "[-0.111, 0.111]", "2.222"]
    text = printed(Table("", ["Name", "Interval", "Value"], [row], ["Interval", "Value"]), width)
    assert max(map(len, text.splitlines())) <= width
    assert [text.count(character) for character in "x12"] == [45, 6, 4]
    assert (row[1] in text) == (width >= 50)


@pytest.mark.parametrize(("width", "kept"), [(22, "ABC"), (21, "AB"), (14, "AB"), (13, "A")])
def test_a_narrow_terminal_drops_optional_columns_from_the_end(width, kept):
    table = Table("", "ABC", [["123456"] * 3], optional_columns="BC")
    assert printed(table, width).splitlines()[0].split() == list(kept)


def test_a_latex_caption_names_the_run(copy_runs):
    copy_runs("e-simulated")
    latex = cli("score results/e-simulated --pairs --format latex").stdout
    assert latex.count("\\caption{sim/priors (simulation)") == latex.count("\\label{tab:") == 2
    assert "\\label{tab:mean-change}" in latex
