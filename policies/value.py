"""The base of everything that is observed, decided or stored."""

import dataclasses
import inspect
from typing import Any, ClassVar, Literal, Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Value:
    """A frozen dataclass whose JSON names its class, so that unions read back exactly."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        cls.__annotations__ = {**inspect.get_annotations(cls), "tag": Literal[cls.__name__]}
        cls.tag = dataclasses.field(default=cls.__name__, kw_only=True, repr=False)  # type: ignore[attr-defined]
        dataclasses.dataclass(frozen=True)(cls)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        fields = self.__dict__ | changes
        if fields.keys() != self.__dataclass_fields__.keys():  # A cached property, or a wrong name.
            return dataclasses.replace(self, **changes)
        # Several times faster than `__init__`, and every step makes many copies.
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", fields)
        return copy
