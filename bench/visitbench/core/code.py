"""A digest of the code that decides a result, read without running it.

It covers a definition and all that it refers to, through the project's and the user's modules. Comments,
docstrings, layout, error messages, unrelated definitions and installed libraries are left out. So are the
members of a class that only planning reads, unless the covered code reads them too.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from visitbench.core.fingerprints import digest_of

Dotted = tuple[str, ...]
_ON_IMPORT = ""
"""The name under which a module keeps the statements that count whenever it is imported."""
_FOR_EFFECT, _BY_STRING = "-", "!"
"""Stand for the alias of `import package.module`, and of `import_module("module")`."""
_SOURCES: dict[Path, bytes] = {}
_PLANNING = frozenset(
    [
        "space",
        "searched",
        "published",
        "untuned",
        "footprint",
        "cost",
        "rungs",
        "stored_bytes",
        "cached_bytes",
        "warm_up",
        "explain",
        "task",
        "objectives",
        "reads",
        "reads_on",
        "needs",
    ]
)


@dataclass(frozen=True)
class _Statement:
    text: str
    refers: list[Dotted]
    line: int
    """0 for a function or class, whose place in the file does not matter."""
    attributes: frozenset[str]
    """The members of `_PLANNING` that it reads."""
    member: str = ""
    """For a class's member that only planning reads, its name."""


@dataclass(frozen=True)
class _Module:
    statements: dict[str, list[_Statement]]
    """By the name that they define."""
    imports: list[tuple[str, Dotted]]
    """Each alias with what it stands for."""


@cache
def code_digest(*references: str) -> str:
    """Each reference is `module:name`, or a whole `module`."""
    members: frozenset[str] = frozenset()
    while True:
        texts, read = _covered(references, members)
        if read <= members:
            return digest_of([(place, text) for place, _, text in sorted(texts)])
        members |= read


def edited(modules: Iterable[str]) -> bool:
    """Whether the file of one of these loaded modules has changed since it went into a digest."""
    files = (Path(getattr(sys.modules[name], "__file__", None) or "") for name in modules)
    return any(file.read_bytes() != _SOURCES[file] for file in files if file in _SOURCES)


def _covered(
    references: tuple[str, ...], members: frozenset[str]
) -> tuple[set[tuple[Dotted, int, str]], set[str]]:
    """The statements reached with these of the planning members, and the planning members that they read."""
    waiting = [tuple(reference.replace(":", ".").split(".")) for reference in references]
    own = frozenset(dotted[0] for dotted in waiting)
    visited, texts = set(), set()
    read: set[str] = set()
    while waiting:
        dotted = waiting.pop()
        if dotted in visited or len(dotted) > 32:
            continue
        visited.add(dotted)
        for cut in range(1, len(dotted) + 1):
            if not (module := _find(dotted[:cut], dotted[0] in own or dotted[0].startswith("visitbench"))):
                break
            place, rest = dotted[:cut], dotted[cut:]
            whole = not rest
            names = list(module.statements) if whole else [_ON_IMPORT, rest[0]]
            for name in names:
                for statement in module.statements.get(name, ()):
                    if not statement.member or statement.member in members:
                        texts.add((place, statement.line, statement.text))
                        read |= statement.attributes
                        waiting += [(*place, *name) for name in statement.refers]
            for alias, target in module.imports:
                waiting.append((*target, _ON_IMPORT))
                if alias == _BY_STRING:
                    waiting.append(target)
                elif whole or alias == rest[0]:
                    texts.add((place, 0, f"{alias} {target}"))
                    waiting.append(target + rest[1:])
                elif alias == "*":
                    waiting.append(target + rest)
    return texts, read


@cache
def _find(dotted: Dotted, own: bool) -> _Module | None:
    """The module of this name, unless it is a library's."""
    top, *rest = dotted
    if top in sys.stdlib_module_names or not dotted[-1] or (spec := find_spec(top)) is None:
        return None
    for root in map(Path, spec.submodule_search_locations or [spec.origin or top]):
        if not own and _is_installed(root):
            break
        place = root.with_suffix("").joinpath(*rest)
        for file, package in ((place / "__init__.py", dotted), (place.with_suffix(".py"), dotted[:-1])):
            if file.is_file():
                return _parse(file, ".".join(package))
        if place.is_dir():
            return _Module({}, [])
    return None


def _is_installed(root: Path) -> bool:
    """`pip install --target` may put a library in any folder."""
    in_usual_place = {"site-packages", "dist-packages"} & set(root.parts)
    return bool(in_usual_place) or any(root.parent.glob(f"{root.stem}-*.dist-info"))


@cache
def _parse(file: Path, package: str) -> _Module:
    _SOURCES[file] = file.read_bytes()
    nodes = [node for node in _WithoutMessages().visit(ast.parse(_SOURCES[file])).body if not _inert(node)]
    imports = [pair for node in nodes for pair in _imports(node, package)]
    statements: dict[str, list[_Statement]] = defaultdict(list)
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            line = 0 if isinstance(node, ast.FunctionDef | ast.ClassDef) else node.lineno
            name = _defined(node, pure_calls=package.startswith("visitbench"))
            if isinstance(node, ast.ClassDef):
                apart = [member for member in node.body if _member_name(member) in _PLANNING]
                node.body = [member for member in node.body if member not in apart]
                statements[name] += [_statement(member, 0, node.name) for member in apart]
            statements[name].append(_statement(node, line))
    return _Module(statements, imports)


def _statement(node: ast.stmt, line: int, owner: str = "") -> _Statement:
    fields = (getattr(inner, field, None) for inner in ast.walk(node) for field in ("attr", "id", "value"))
    named = (field for field in fields if isinstance(field, str))
    member = _member_name(node) if owner else ""
    return _Statement(
        owner + _dump(node), list(_references(node)), line, _PLANNING.intersection(named), member
    )


def _member_name(node: ast.stmt) -> str:
    match node:
        case (
            ast.FunctionDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return ""


class _WithoutMessages(ast.NodeTransformer):
    """What an error says decides no result."""

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        kind = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        return ast.copy_location(ast.Raise(exc=kind), node)

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        return ast.copy_location(ast.Assert(test=node.test), node)


def _inert(node: object) -> bool:
    """Docstrings, and blocks that importing a module never runs."""
    if isinstance(node, ast.If):
        return not node.orelse and ast.unparse(node.test) in ("TYPE_CHECKING", "__name__ == '__main__'")
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _defined(node: ast.stmt, pure_calls: bool) -> str:
    """The name that a statement binds, if it plainly does nothing else."""
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            decorators = {ast.unparse(decorator).partition("(")[0] for decorator in node.decorator_list}
            return node.name if decorators <= {"dataclass", "cache", "contextmanager"} else _ON_IMPORT
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return (
                name if pure_calls or not any(isinstance(n, ast.Call) for n in ast.walk(node)) else _ON_IMPORT
            )
    return _ON_IMPORT


def _imports(statement: ast.stmt, package: str) -> Iterator[tuple[str, Dotted]]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top, *rest = alias.name.split(".")
                yield (alias.asname, (top, *rest)) if alias.asname else (top, (top,))
                yield _FOR_EFFECT, (top, *rest)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names = (argument.value for argument in node.args[:1] if isinstance(argument, ast.Constant))
            yield from (
                (_BY_STRING, tuple(str(name).split("."))) for name in names if str(name)[:1].isalpha()
            )
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = tuple(resolve_name("." * node.level + (node.module or ""), package).split("."))
            for alias in node.names:
                yield alias.asname or alias.name, source if alias.name == "*" else (*source, alias.name)


def _references(node: ast.AST, attributes: Dotted = ()) -> Iterator[Dotted]:
    """Every dotted name that is used. An empty one means the whole module, as after `globals()`."""
    if isinstance(node, ast.Name):
        yield () if node.id in ("globals", "eval", "exec") else (node.id, *attributes)
    elif isinstance(node, ast.Attribute):
        yield from _references(node.value, (node.attr, *attributes))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _references(child)


def _dump(node: object) -> str:
    """As `ast.dump`, without empty fields, which differ between Python versions."""
    if isinstance(node, list):
        return "[" + ",".join(_dump(item) for item in node if not _inert(item)) + "]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = (f"{name}={_dump(value)}" for name, value in ast.iter_fields(node) if value not in (None, []))
    return f"{type(node).__name__}({','.join(fields)})"
