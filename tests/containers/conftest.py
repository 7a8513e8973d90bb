import uuid
from contextlib import aclosing

import pytest

from containers.bubblewrap import Bubblewrap
from containers.container import Container
from containers.docker import Docker
from containers.gateway import Gateway
from containers.protocol import ContainerSpec
from tests.rigs.backends import SMALL, clear, on_lxd


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        kinds = ["docker", "lxd"]
        plain = not metafunc.definition.get_closest_marker("full_container")
        metafunc.parametrize("kind", ["bubblewrap"] * plain + kinds)


def pytest_configure(config):
    config.addinivalue_line("markers", "full_container: needs abilities that bubblewrap lacks")


@pytest.fixture
async def connect(request, kind, tmp_path, bwrap):
    """Each call stands for a new worker."""
    run, made = uuid.uuid4().hex[:8], []

    def backend(project="one", image=None):
        if kind == "bubblewrap":
            made.append(Bubblewrap(tmp_path / project, program=bwrap))
        elif kind == "lxd":
            folder, usual = request.getfixturevalue("lxd")
            made.append(on_lxd(folder, f"{run}-{project}", tmp_path / "given-up", image or usual))
        else:
            host, usual = request.getfixturevalue("docker")
            made.append(Docker(f"{run}-{project}", host, image or usual, SMALL))
        return made[-1]

    yield backend
    for each in made:
        await clear(each)


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "tool").write_text("a tool")
    (tmp_path / "gateway").mkdir()
    return ContainerSpec({"/opt/cardcrew/tool": tmp_path / "tool"}, tmp_path / "gateway")


@pytest.fixture
async def box(connect, spec):
    backend = connect()
    await backend.check()
    await backend.ensure("box", spec)
    return Container(backend, "box")


@pytest.fixture
async def gateway():
    async with aclosing(Gateway()) as gateway:
        yield gateway
