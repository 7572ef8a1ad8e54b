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


def help_of(name: str) -> str:
    result = CliRunner().invoke(app, f"{name} --help", prog_name="bfi-adapt", terminal_width=100)
    return result.stdout.rstrip()


print("# Commands\n\nThis is each command's `--help`, written by `make docs`.")
print("Flags that several commands share are listed once.")
first_shown_in: dict[str, str] = {}
for name in command_names(get_command(app)):
    groups = []
    for group in help_of(name).split("\n\n"):
        heading, *lines = [line for line in group.splitlines() if "-h, --help" not in line]
        first = first_shown_in.setdefault(group, name)
        is_repeated = first != name
        groups.append(f"{heading} as for {first}." if is_repeated else "\n".join([heading, *lines]))
    text = "\n\n".join(groups)
    print(f"\n## {name}\n\n```text\n{text}\n```")
