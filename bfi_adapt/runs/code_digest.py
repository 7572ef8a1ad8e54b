"""Digests of a user's own agent or function, by which a run notices that it was edited.

A digest covers the compiled code that the object can reach by name within the user's own modules,
and the plain values that this code reads. So comments, layout, docstrings, other functions and
libraries do not count. Nor do keys, or what the code itself changes as it runs.
"""

import ast
import dis
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from bfi_adapt.models.keys import is_secret_name, without_secrets

_LIBRARY_FOLDERS = tuple(
    sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")
)
_SCALARS = (str, bytes, int, float, type(None))
_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_JUMPS = frozenset([*dis.hasjrel, *dis.hasjabs])
_MUTATORS = frozenset(
    [
        "add",
        "append",
        "clear",
        "discard",
        "extend",
        "insert",
        "pop",
        "remove",
        "setdefault",
        "update",
    ]
)
# What gives another value in each process.
_VOLATILE = re.compile(r"\b(?:uuid\d?|time|datetime|date|random|secrets|tempfile|getpid)\b")
_DEEPEST = 20

# A list or a dict counts as it was when first seen, since a program may keep its notes in it.
# The object is kept beside its copy, so that no other can take its id.
_first_seen: dict[int, tuple[object, object]] = {}


def code_digests(**own_code: object) -> dict[str, str]:
    """The digest of each given object that is not None, under its role and the Python version.

    Each version of Python compiles differently, so only digests under one key can be compared.
    """
    python = sys.implementation.cache_tag
    return {
        f"{role} {python}": _digest(code) for role, code in own_code.items() if code is not None
    }


def changed_roles(stored: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The roles, such as "agent", whose code is known to differ."""
    return [key.split()[0] for key, digest in new.items() if stored.get(key, digest) != digest]


def _digest(root: object) -> str:
    # The first walk only finds the names that the code writes to, which the second leaves out.
    first = _Walk(root, skipped=set())
    first.describe(root)
    description = _Walk(root, skipped=first.written).describe(root)
    return hashlib.sha256(description.encode(errors="replace")).hexdigest()[:12]


@dataclass(frozen=True)
class _Names:
    """The names that some code mentions, and those whose values it replaces or changes."""

    read: list[str]
    written: set[str]


class _Walk:
    """Describes an object, and all that it reaches, as a text."""

    def __init__(self, root: object, skipped: set[str]) -> None:
        self.written: set[str] = set()
        self._skipped = skipped
        is_defined = isinstance(root, type | FunctionType)
        self._own_package = str(root.__module__).partition(".")[0] if is_defined else ""
        self._volatile_names = cache(_volatile_names)
        self._seen: dict[int, object] = {}

    def describe(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, _SCALARS):
            return repr(without_secrets(value))
        if depth > _DEEPEST or id(value) in self._seen:
            return "..."
        self._seen[id(value)] = value
        if isinstance(value, list | dict | set):
            _, value = _first_seen.setdefault(id(value), (value, value.copy()))
        return self._contents(value, depth)

    def _contents(self, value: Any, depth: int) -> str:
        describe = partial(self.describe, depth=depth + 1)
        if isinstance(value, dict):
            return self._named({str(key): each for key, each in value.items()}, depth)
        if isinstance(value, tuple | list):
            return str([describe(each) for each in value])
        if isinstance(value, set | frozenset):
            return str(sorted(describe(each) for each in value))
        if isinstance(value, partial):
            return describe((value.func, value.args)) + self._named(value.keywords, depth)
        if isinstance(value, MethodType):
            return describe((value.__func__, value.__self__))
        if isinstance(value, property):
            return describe(value.fget)
        if isinstance(value, FunctionType) and self._is_own(value.__globals__.get("__name__")):
            return self._function(value, depth)
        if isinstance(value, type) and self._is_own(value.__module__):
            members = {n: each for n, each in vars(value).items() if _is_declared(n, each)}
            return describe(value.__bases__) + self._named(members, depth)
        if self._is_own(type(value).__module__):
            return describe(type(value)) + self._named(getattr(value, "__dict__", {}), depth)
        if isinstance(value, staticmethod | classmethod):
            return describe(value.__func__)
        # A library's object counts only through any function that it decorates.
        return describe(inspect.getattr_static(value, "__wrapped__", None))

    def _function(self, function: FunctionType, depth: int) -> str:
        names = _names_in(function.__code__)
        self.written |= names.written
        reached = self._module_values(function.__globals__, names.read)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # it has no value yet
                reached[name] = cell.cell_contents
        for module in [each for each in reached.values() if isinstance(each, ModuleType)]:
            if self._is_own(module.__name__):
                reached |= self._module_values(vars(module), names.read)
        defaults = self.describe(function.__defaults__, depth + 1)
        defaults += self._named(function.__kwdefaults__ or {}, depth)
        return _instructions(function.__code__) + defaults + self._named(reached, depth)

    def _module_values(self, namespace: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
        """The values of those names that a module has, except any that differs in each process."""
        volatile = self._volatile_names(namespace.get("__file__"))
        return {
            name: namespace[name]
            for name in names
            if name in namespace and name not in volatile and not name.startswith("__")
        }

    def _named(self, values: Mapping[str, Any], depth: int) -> str:
        described = []
        for name, value in sorted(values.items()):
            is_state = name in self._skipped or is_secret_name(name)
            if callable(value) or not is_state:
                described.append(f"{name}={self.describe(value, depth + 1)}")
        return ";".join(described)

    def _is_own(self, module_name: object) -> bool:
        """Whether a module is the user's: a script, a notebook, or the root's own package."""
        package = str(module_name).partition(".")[0]
        file = getattr(sys.modules.get(str(module_name)), "__file__", None) or ""
        if package == "bfi_adapt" or (package in sys.stdlib_module_names and package != "__main__"):
            return False
        is_installed = file.startswith(_LIBRARY_FOLDERS) or "site-packages" in Path(file).parts
        return package == self._own_package or not is_installed


def _is_declared(name: str, member: object) -> bool:
    """Whether a member of a class was written in it, and not added by Python."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _volatile_names(file: object) -> set[str]:
    """The names that a module's file sets from the clock or by chance, such as a session's id."""
    try:
        statements = ast.parse(Path(str(file)).read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        return set()
    names: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            nodes = list(ast.walk(statement))
            calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
            if _VOLATILE.search(" ".join(calls)):
                variables = [node for node in nodes if isinstance(node, ast.Name)]
                names.update(each.id for each in variables if isinstance(each.ctx, ast.Store))
    return names


def _code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_within(constant)


def _names_in(outermost: CodeType) -> _Names:
    names = _Names([], set())
    for code in _code_within(outermost):
        names.read.extend(code.co_names)
        steps = list(dis.get_instructions(code))
        # What a constructor stores is a setting, unless it may come from the clock or by chance.
        is_constructor = code.co_name in ("__init__", "__post_init__")
        stores_settings = is_constructor and not _VOLATILE.search(" ".join(code.co_names))
        for place, step in enumerate(steps):
            if step.opname in _STORES and not stores_settings:
                names.written.add(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS:
                names.written.add(str(steps[place - 1].argval))
            elif step.opname == "STORE_SUBSCR":
                names.written.update(_subscripted(steps[:place], step))
    return names


def _subscripted(earlier: list[dis.Instruction], store: dis.Instruction) -> Iterator[str]:
    """The names in the target of `name[key] = value`, which begin where that target does."""
    for step in earlier:
        if step.positions and store.positions and step.positions[::2] == store.positions[::2]:
            yield str(step.argval)


def _instructions(outermost: CodeType) -> str:
    """What the code does, without its line numbers, its docstrings and any key that it spells."""
    described = []
    for code in _code_within(outermost):
        for step in dis.get_instructions(code):
            argument = step.argval
            if isinstance(argument, frozenset):
                argument = sorted(map(repr, argument))
            elif isinstance(argument, CodeType) or step.opcode in _JUMPS:
                argument = None
            if step.opname not in ("NOP", "EXTENDED_ARG"):
                described.append(f"{step.opname} {without_secrets(argument)!r}")
    return "\n".join(described)
