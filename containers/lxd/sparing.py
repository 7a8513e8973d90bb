"""Importing pylxd without cryptography, which takes 9 MB and is needed only for a cluster."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_PUT_OFF = (
    "cryptography.x509",
    "cryptography.hazmat.primitives.hashes",
    "cryptography.hazmat.primitives.serialization",
)


class _Later(ModuleType):
    """Passes on to the real module, which is imported at the first use."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            return None  # pylxd takes `Encoding` at once, for a model that is not used here.
        return getattr(import_module(self.__name__), name)


def import_pylxd() -> None:
    later = {name: _Later(name) for name in _PUT_OFF if name not in sys.modules}
    sys.modules.update(later)
    try:
        import_module("pylxd.models")  # A client would, as it is made.
    finally:
        for name in later:
            del sys.modules[name]
