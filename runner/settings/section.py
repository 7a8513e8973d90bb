"""What all sections share."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def web_address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a whole address, starting with https:// or http://")
    if "@" in parts.netloc:
        raise ValueError("must not hold a name or password; secrets go in the environment")
    return parts.geturl()


Url = Annotated[str, AfterValidator(web_address)]
Name = Annotated[str, Field(min_length=1)]
Login = Annotated[Name, AfterValidator(lambda name: name.removeprefix("@").lower())]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )
