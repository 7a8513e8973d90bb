import pytest

from boards.gitea.address import Address, parse, parse_repo

SHOP = Address("https://git.test", "acme/shop", "acme", "shop", 3)


@pytest.mark.parametrize("end", ["", "/", "?labels=2&state=open", "#top"])
def test_board_as_copied_from_the_browser(end):
    assert parse(f"https://Git.test/acme/shop/projects/3{end}", None) == SHOP


@pytest.mark.parametrize("end", ["", "/", ".git", "/src/branch/main?x=1"])
def test_organisations_board_under_a_sub_path(end):
    address = parse(
        "https://git.test/code/acme/-/projects/3", f"https://git.test/code/acme/shop{end}"
    )

    assert (address.root, address.repo) == ("https://git.test/code", "acme/shop")
    assert address.board_path == "/acme/-/projects/3"


def test_repository_on_another_server_is_refused_so_the_token_stays_home():
    with pytest.raises(ValueError, match="on the board's server"):
        parse("https://git.test/acme/-/projects/3", "https://git.test.example/acme/shop")


def test_labels_as_a_board():
    assert parse("https://git.test/acme/shop/labels", None).board_id == 0


@pytest.mark.parametrize("end", ["", "/", ".git", "/src/branch/main/a/b", "/pulls/3"])
@pytest.mark.parametrize("root", ["https://git.test", "https://git.test/code"])
def test_repository_whose_board_is_elsewhere(root, end):
    assert parse_repo(f"{root}/acme/shop{end}") == Address(root, "acme/shop")
