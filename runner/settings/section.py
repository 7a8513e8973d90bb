"""What all sections share."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def web_address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a whole address, starting with https:// or http://")
    if "@" in parts.netloc:
        raise ValueError("must not hold a name or password; secrets go in the environment")
    return parts.geturl()


def size(least_mib: int) -> BeforeValidator:
    """In bytes. As in Docker, g, GB and GiB all mean 2³⁰ of them."""

    def parsed(text: object) -> int:
        found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([mgt])i?b?", str(text).strip().lower())
        mib = float(found[1]) * 1024 ** "mgt".index(found[2]) if found else 0
        if mib < least_mib:
            raise ValueError(f'must be at least {least_mib} MiB, with its unit, as in "1.5GiB"')
        return int(mib * 2**20)

    return BeforeValidator(parsed)


Url = Annotated[str, AfterValidator(web_address)]
Name = Annotated[str, Field(min_length=1)]
Login = Annotated[Name, AfterValidator(lambda name: name.removeprefix("@").lower())]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )
