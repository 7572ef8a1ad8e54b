"""Prints docs/commands.md from the real help. `make docs` runs it."""

from typing import Any

from typer.main import get_command
from typer.testing import CliRunner

from bfi_adapt.cli.app import app


def command_names(command: Any, prefix: str = "") -> list[str]:
    if not hasattr(command, "commands"):
        return [prefix.strip()]
    return [
        name
        for word, inner in command.commands.items()
        for name in command_names(inner, f"{prefix} {word}")
    ]


print("# Commands\n\nThis is each command's `--help`, written by `make docs`.")
for name in command_names(get_command(app)):
    result = CliRunner().invoke(app, f"{name} --help", prog_name="bfi-adapt", terminal_width=100)
    print(f"\n## {name}\n\n```text\n{result.stdout}```")
