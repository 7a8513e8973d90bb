import pytest

from ops.init.stacks import PLAIN_IMAGE, propose


@pytest.mark.parametrize(
    ("files", "image", "ending"),
    [
        (
            {"requirements.txt": "", "requirements-dev.txt": ""},
            "python:3.12",
            "-r requirements.txt",
        ),
        ({"uv.lock": "", ".python-version": "3.13.1"}, "python:3.13", "uv sync --frozen"),
        ({"pyproject.toml": "[project]\n[x]\ndev = []"}, "python:3.12", "-e '.[dev]'"),
        ({"go.mod": "module a\n\ngo 1.23.4\n"}, "golang:1.23", "go mod download"),
        ({"package.json": "", "pnpm-lock.yaml": "", ".nvmrc": "lts/*"}, "node:22", "lockfile"),
        ({"composer.json": "", "package.json": "", "package-lock.json": ""}, PLAIN_IMAGE, "npm ci"),
    ],
)
def test_files_give_an_image_and_a_setup(files, image, ending):
    stack = propose(files)

    assert stack.image == image
    assert stack.setup.endswith(ending)


def test_nothing_in_the_repository_can_write_the_command():
    stack = propose({"requirements; reboot.txt": "", "pyproject.toml": "[tool.ruff]"})

    assert (stack.image, stack.setup) == (PLAIN_IMAGE, None)
