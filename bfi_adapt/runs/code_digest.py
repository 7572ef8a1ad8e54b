"""Hashes a user's agent or model function, so that a resumed run can detect that it was edited.

A digest covers the bytecode that the object can reach by name within the user's own modules, and
the plain values that this code reads. It ignores comments, formatting, docstrings, unused
functions, libraries, API keys, ids, timestamps, and state that the code changes as it runs.
"""

import ast
import dis
import hashlib
import inspect
import os
import re
import sys
import sysconfig
from argparse import Namespace
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePath
from string import Template
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from bfi_adapt.models.keys import is_secret_name, without_secrets
from bfi_adapt.text import utf8

_LIBRARY_FOLDERS = tuple(
    sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")
)
_JUMPS = frozenset([*dis.hasjrel, *dis.hasjabs])
_MUTATORS = re.compile(r"add|append|clear|discard|extend|insert|pop\w*|remove|setdefault|update")
# Text that differs between processes: a UUID or other long id, a date, a time or a port.
_VOLATILE_TEXT = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}\b"
    r"|(?<![\w-])\d{4}-\d\d-\d\d(?:[ T][\d:.+]+)?|(?<=[\w\]]):\d{4,5}\b"
)
_NAME_OF_A_MODEL = re.compile("model|deployment|checkpoint", re.IGNORECASE)
_SMALLEST_TIMESTAMP = 10**9
_SMALLEST_COMPUTED_ID = 1000
_DECIMALS_OF_A_SETTING = 4
_MAX_DEPTH = 20

# By id: each container and a copy from when it was first seen. Keeping it prevents reuse of its id.
_first_seen: dict[int, tuple[Any, Any]] = {}


def code_digests(**own_code: object) -> dict[str, str]:
    """The digest of each argument that is not None, keyed by its name and the Python version.

    Bytecode differs between Python versions, so only digests with the same key can be compared.
    """
    python = sys.implementation.cache_tag
    given = {role: code for role, code in own_code.items() if code is not None}
    return {f"{role} {python}": _digest(code) for role, code in given.items()}


def changed_roles(stored: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The roles, such as "agent", whose code is known to differ."""
    return [key.split()[0] for key, digest in new.items() if stored.get(key, digest) != digest]


def _digest(root: object) -> str:
    # The first pass only collects how the code uses each name. The second pass needs that.
    uses = _NameUses()
    _Describer(root, uses).describe(root)
    description = _Describer(root, uses).describe(root)
    return hashlib.sha256(utf8(description)).hexdigest()[:12]


@dataclass
class _NameUses:
    """Which names some code reads and writes. In `written`, attribute names start with a dot.

    `computed` is the names that are assigned the result of a call, anywhere in the code's `files`.
    `literals` is the constants in those files.
    """

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    computed: set[str] = field(default_factory=set)
    literals: set[object] = field(default_factory=set)
    files: set[str] = field(default_factory=set)

    def add_code(self, code: CodeType) -> None:
        self.read.update(code.co_names)
        steps = list(dis.get_instructions(code))
        # Attributes that a constructor sets count as settings, not as changing state.
        is_constructor = code.co_name in ("__init__", "__post_init__")
        for index, step in enumerate(steps):
            if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR") and not is_constructor:
                self.written.add(_name_in(step))
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and _MUTATORS.fullmatch(step.argval):
                self.written.add(_name_in(steps[index - 1]))
            elif step.opname == "STORE_SUBSCR":
                # In `name[key] = value`, `name` starts at the same source position as the store.
                target = [other for other in steps[:index] if _start_of(other) == _start_of(step)]
                self.written.update(map(_name_in, target))

    def add_file(self, file: str) -> None:
        if file in self.files:
            return
        self.files.add(file)
        with suppress(OSError, SyntaxError, ValueError):  # a notebook has no file
            for node in ast.walk(ast.parse(Path(file).read_bytes())):
                if isinstance(node, ast.Assign | ast.AnnAssign):
                    self._add_assignment(list(ast.walk(node)))
                elif isinstance(node, ast.Constant):
                    self.literals.add(node.value)

    def is_generated(self, name: str, value: object) -> bool:
        """Whether a value is an id, a token or an address that each process may compute anew.

        A model's name looks like an id too. So a value that a person typed counts as a setting.
        """
        if name not in self.computed or not _looks_like_an_id(value):
            return False
        if "://" in str(value):
            return True
        is_typed = value in self.literals or str(value) in os.environ.values()
        return not is_typed and not _NAME_OF_A_MODEL.search(name)

    def _add_assignment(self, parts: list[ast.AST]) -> None:
        if any(isinstance(part, ast.Call) for part in parts):
            for part in parts:
                if isinstance(part, ast.Name | ast.Attribute) and isinstance(part.ctx, ast.Store):
                    self.computed.add(part.id if isinstance(part, ast.Name) else part.attr)


class _Describer:
    """Builds the text to hash for an object and everything that it refers to."""

    def __init__(self, root: object, uses: _NameUses) -> None:
        self._uses = uses
        self._written = frozenset(uses.written)
        is_defined = isinstance(root, type | FunctionType)
        self._own_package = str(root.__module__).partition(".")[0] if is_defined else ""
        self._seen: dict[int, object] = {}

    def describe(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, str | bytes | int | float | None):
            return _describe_scalar(value)
        if depth > _MAX_DEPTH or id(value) in self._seen:
            return "..."
        self._seen[id(value)] = value
        if isinstance(value, list | dict | set):
            value = _without_runtime_changes(value)
        if isinstance(value, dict):
            return self._named({str(key): item for key, item in value.items()}, None, depth)
        if isinstance(value, tuple | list):
            return str([self.describe(item, depth + 1) for item in value])
        if isinstance(value, set | frozenset):
            return str(sorted(self.describe(item, depth + 1) for item in value))
        if isinstance(value, FunctionType) and self._is_own(value.__globals__.get("__name__")):
            return self._function(value, depth)
        if isinstance(value, type) and self._is_own(value.__module__):
            members = {name: item for name, item in vars(value).items() if _is_declared(name, item)}
            return self.describe(value.__bases__, depth + 1) + self._named(members, ".", depth)
        if self._is_own(type(value).__module__):
            return self.describe(type(value), depth + 1) + self._named(_fields(value), ".", depth)
        if isinstance(value, Namespace | SimpleNamespace):
            used = {name: item for name, item in vars(value).items() if name in self._uses.read}
            return self._named(used, ".", depth)
        return self.describe(_wrapped_by(value), depth + 1)

    def _function(self, function: FunctionType, depth: int) -> str:
        codes = list(_code_within(function.__code__))
        for code in codes:
            self._uses.add_code(code)
        names = [name for code in codes for name in code.co_names if not name.startswith("__")]
        variables = self._module_values(function.__globals__, names)
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            with suppress(ValueError):  # it has no value yet
                variables[name] = cell.cell_contents
        for module in [value for value in variables.values() if isinstance(value, ModuleType)]:
            if self._is_own(module.__name__):
                unchanged = [name for name in names if f".{name}" not in self._written]
                variables |= self._module_values(vars(module), unchanged)
        defaults = self.describe((function.__defaults__, function.__kwdefaults__), depth + 1)
        return "".join(map(_instructions, codes)) + defaults + self._named(variables, "", depth)

    def _module_values(self, namespace: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
        self._uses.add_file(str(namespace.get("__file__")))
        return {name: namespace[name] for name in names if name in namespace}

    def _named(self, values: Mapping[str, Any], prefix: str | None, depth: int) -> str:
        """Describes named values. `prefix` is "" for variables, "." for attributes, else None."""
        described = []
        for name, value in sorted(values.items()):
            is_state = prefix is not None and prefix + name in self._written
            is_an_id = self._uses.is_generated(name, value)
            if callable(value) or not (is_state or is_an_id or is_secret_name(name)):
                described.append(f"{name}={self.describe(value, depth + 1)}")
        return ";".join(described)

    def _is_own(self, module_name: object) -> bool:
        """Whether a module is user code: not installed, or in the hashed object's package."""
        package = str(module_name).partition(".")[0]
        file = getattr(sys.modules.get(str(module_name)), "__file__", None) or ""
        if package == "bfi_adapt" or (package in sys.stdlib_module_names and package != "__main__"):
            return False
        is_installed = file.startswith(_LIBRARY_FOLDERS) or "site-packages" in Path(file).parts
        return package == self._own_package or not is_installed


def _describe_scalar(value: object) -> str:
    """A value as text, without API keys and without parts that differ between processes."""
    if isinstance(value, str):
        return repr(_VOLATILE_TEXT.sub("", without_secrets(value)))
    if isinstance(value, int | float):
        is_a_time = abs(value) >= _SMALLEST_TIMESTAMP
        return "" if is_a_time or value != round(value, _DECIMALS_OF_A_SETTING) else repr(value)
    return repr(value)


def _looks_like_an_id(value: object) -> bool:
    """Whether a value looks like a session id, an access token or an address."""
    if isinstance(value, int):
        return value >= _SMALLEST_COMPUTED_ID
    return isinstance(value, str) and bool(re.fullmatch(r"(?=.*\d)\S{6,}", value))


def _without_runtime_changes(container: Any) -> Any:
    """The container's contents, ignoring entries added and booleans flipped since first seen."""
    _, first = _first_seen.setdefault(id(container), (container, container.copy()))
    if isinstance(first, set):
        return first
    current = container if isinstance(first, dict) else dict(enumerate(container))
    entries = first.items() if isinstance(first, dict) else enumerate(first)
    return {key: old if isinstance(old, bool) else current.get(key, old) for key, old in entries}


def _wrapped_by(value: object) -> object:
    """The part of a library object to hash: the function, text or file name that it wraps."""
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    for kind, attribute in [
        (property, "fget"),
        (cached_property, "func"),
        (staticmethod, "__func__"),
        (classmethod, "__func__"),
        (Template, "template"),
        (PurePath, "name"),
    ]:
        if isinstance(value, kind):
            return getattr(value, attribute)
    return inspect.getattr_static(value, "__wrapped__", None)


def _fields(instance: object) -> dict[str, Any]:
    """An instance's attributes, except cached properties."""
    kind = type(instance)
    slots = {name: getattr(instance, name, None) for name in getattr(kind, "__slots__", ())}
    return {
        name: value
        for name, value in (slots | getattr(instance, "__dict__", {})).items()
        if not isinstance(getattr(kind, name, None), cached_property)
    }


def _is_declared(name: str, member: object) -> bool:
    """Whether a class member comes from the class body, and was not added by Python."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_within(constant)


def _name_in(step: dis.Instruction) -> str:
    return f".{step.argval}" if step.opname.endswith("_ATTR") else str(step.argval)


def _start_of(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _instructions(code: CodeType) -> str:
    """The bytecode as text, without line numbers, the docstring or API keys."""
    steps = [s for s in dis.get_instructions(code) if s.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    described = []
    for step in steps:
        argument = step.argval
        if isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif isinstance(argument, CodeType):
            argument = None
        elif step.opcode in _JUMPS:
            argument = bisect_left(offsets, argument)  # an index does not depend on formatting
        described.append(f"{step.opname} {without_secrets(argument)!r}\n")
    return "".join(described)
