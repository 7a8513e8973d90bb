"""Where the addresses in .gitmodules and .lfsconfig lead, and which of them get the token."""

import pytest

from boards.protocols import Remote
from policies.errors import Refused
from runner.git.remotes import locate

FORGE = "https://forge.test/git"
SHOP = Remote(f"{FORGE}/acme/shop.git", "Basic token", "crew", "crew@forge.test")


@pytest.mark.parametrize(
    "address",
    [
        "../lib.git",
        "../../acme/lib.git/",
        "git@forge.test:acme/lib.git",
        "forge.test:/acme/lib.git",
        "ssh://git@Forge.test:2222/acme/lib.git",
        "https://ann@forge.test/git/acme/lib.git",
        "https://forge.test:443/git/acme/lib.git",
        "http://forge.test/git/acme/lib.git",
    ],
)
def test_every_spelling_of_the_forge_gets_the_token(address):
    found = locate(SHOP, address)

    assert (found.url, found.authorization) == (f"{FORGE}/acme/lib.git", "Basic token")


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("git@other.test:acme/lib.git", "https://other.test/acme/lib.git"),
        ("../../../wiki/acme/lib", "https://forge.test/wiki/acme/lib"),
        ("https://forge.test:8443/git/acme/lib", None),
        ("https://forge.test.other.test/git/acme/lib", None),
        ("https://forge.test@other.test/git/acme/lib", None),
        ("https://forge.test/gitlab/acme/lib", None),
        ("https://forge.test/git/acme/../../wiki/lib", None),
        ("https://forge.test/git/acme/%2e%2e/%2e%2e/wiki", None),
    ],
)
def test_anything_else_is_asked_without_it(address, url):
    found = locate(SHOP, address)

    assert (found.url, found.authorization) == (url or address, "")


def test_a_repository_elsewhere_cannot_lead_back_to_the_token():
    elsewhere = locate(SHOP, "https://other.test/them/lib.git")

    assert not locate(elsewhere, f"{FORGE}/acme/secrets.git").authorization


@pytest.mark.parametrize(
    "address", ["/srv/lib", "file:///srv/lib", "ext::true", "--help", "https://[", "lib"]
)
def test_the_hosts_own_files_and_programs_are_no_address(address):
    with pytest.raises(Refused):
        locate(SHOP, address)
