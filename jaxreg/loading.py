"""Load `my.py:name` or `package.module:name` from a user's code as it is now.

Python keeps one module for each name, for ever. Two files that each import their own `helper.py`
would share the first, and an edit would go unseen. So each file is run with a set of the user's
modules to itself, which stands in `sys.modules` only while that file is importing.
"""

import builtins
import functools
import importlib
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from jaxreg.errors import OptionError, explain

# Their classes must be the ones that jaxreg sees, even if they are checked out beside the file.
_SHARED = frozenset({"__main__", "jaxreg", "jax", "jaxlib", "numpy", "optax"})
_FILE_MODULE = "jaxreg_file"
_IMPORTING = threading.RLock()
_LOADED: ContextVar[dict[tuple[Path, str], ModuleType]] = ContextVar("loaded")


class LoadError(OptionError):
    """The user's code raised while it was loaded."""


def load_object(text: str, folder: Path) -> Any:
    """Run the file or module that `text` names, and return what it defines under the name.

    Args:
        text: `my.py:name` or `package.module:name`.
        folder: Where a relative path starts, and where a package is looked for first.

    Raises:
        LoadError: The code raised; its error is the cause.
        OptionError: There is no such file, or no such name in it.
    """
    location, _, name = (part.strip() for part in text.rpartition(":"))
    if location.endswith(".py"):
        path = (folder / Path(location).expanduser()).resolve()
        if not path.is_file():
            raise OptionError(f"No file {location!r} for {text!r}.")
        key = path, _FILE_MODULE
    else:
        key = folder.resolve(), location
    loaded = _LOADED.get({})
    if key not in loaded:
        importlib.invalidate_caches()
        try:
            loaded[key] = _Imports(*key).load()
        except (Exception, SystemExit) as error:
            raise LoadError(f"Loading {location} raised {explain(error)}") from error
    module = loaded[key]
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        own = (k for k, v in vars(module).items() if k[0] != "_" and type(v) is not ModuleType)
        raise OptionError(
            f"{location} defines no {name!r}. It has: {', '.join(own) or 'nothing':.300}."
        ) from None


@contextmanager
def loading_once() -> Iterator[None]:
    """Run each file once within the block, so that the names taken from it share its classes."""
    token = _LOADED.set(_LOADED.get({}))
    try:
        yield
    finally:
        _LOADED.reset(token)


@functools.cache
def _holds_libraries(folder: Path) -> bool:
    return folder == Path(os.__file__).parent or any(folder.glob("*.dist-info"))


def _is_users(spec: ModuleSpec | None) -> bool:
    """Say whether a top-level module is source that may be edited, not an installed library."""
    if spec is None or spec.name in _SHARED:
        return False
    if spec.origin and not spec.origin.endswith(".py"):
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return not any(_holds_libraries(Path(place).parent) for place in places)


class _Source(SourceFileLoader):
    """Runs a module from its source, with import statements that go through `scope`."""

    def __init__(self, name: str, path: str, scope: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._scope = scope

    def get_code(self, fullname: str) -> CodeType:
        # Bytecode passes for current after an edit that keeps the file's size and second.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._scope
        super().exec_module(module)


class _Imports:
    """The user's modules and the search path of one file or module; also their finder."""

    def __init__(self, path: Path, name: str) -> None:
        self._start, self._name = path, name
        folder = str(path.parent if name == _FILE_MODULE else path)
        self._path = [folder, *sys.path]
        self._modules: dict[str, ModuleType] = {}
        # Of what the process has imported already, only that which the folder also holds is hidden.
        self._packages = {_FILE_MODULE} | {
            top
            for top, module in sys.modules.copy().items()
            if "." not in top
            and (top == name.partition(".")[0] or PathFinder.find_spec(top, [folder]))
            and _is_users(getattr(module, "__spec__", None))
        }
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=functools.partial(getattr, importlib),
            import_module=functools.partial(self._import, importlib.import_module),
        )
        self._scope = vars(builtins) | {"__import__": functools.partial(self._import, __import__)}

    def load(self) -> ModuleType:
        module: ModuleType = self._import(importlib.import_module, self._name)
        if self._name == _FILE_MODULE:
            sys.modules[_FILE_MODULE] = module  # a dataclass made later looks its module up there
        return module

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name == _FILE_MODULE:
            # As a package, the file can also say `from . import helper`.
            beside = [str(self._start.parent)]
            spec = spec_from_file_location(name, self._start, submodule_search_locations=beside)
        else:
            others = (finder for finder in sys.meta_path if not isinstance(finder, _Imports))
            spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if "." not in name and _is_users(spec):
            self._packages.add(name)
        if spec and self._owns(name) and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Source(name, spec.loader.path, self._scope)
        return spec

    def _owns(self, name: str) -> bool:
        return name.partition(".")[0] in self._packages

    def _take_out(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if self._owns(name)}

    def _import(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        with _IMPORTING, self._in_force():
            module = function(*arguments, **keywords)
        return self._importlib if module is importlib else module

    @contextmanager
    def _in_force(self) -> Iterator[None]:
        if self in sys.meta_path:
            yield
            return
        path, hidden = sys.path[:], self._take_out()
        sys.modules.update(self._modules)
        sys.path[:] = self._path
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._path, self._modules = sys.path[:], self._take_out()
            sys.modules.update(hidden)
            sys.path[:] = path
