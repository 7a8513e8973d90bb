import asyncio
import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.rigs")

from containers import toolkit  # noqa: E402
from ops.demo import tools  # noqa: E402
from tests.rigs import forking  # noqa: E402
from tests.rigs.story import Story, Town, docker_settings, lxd_settings  # noqa: E402

# The same examples on every run, and no verdict by the clock.
settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("deep", max_examples=5000, parent=settings.get_profile("steady"))
settings.load_profile("steady")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CARDCREW_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip here: {report.longrepr}"
    for story in getattr(item, "stories", ()) if report.failed else ():
        report.sections.append(("worker log", story.worker.log[-6000:]))
    return report


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def tool_path():
    asyncio.run(toolkit.installed())
    path = tools.install()
    os.environ["PATH"] = path
    return path


@pytest.fixture(scope="session")
def bwrap(tool_path):
    return shutil.which("bwrap", path=tool_path)


@pytest.fixture
def docker():
    settings = docker_settings()
    if settings is None:
        pytest.skip("no Docker engine: set CARDCREW_TEST_DOCKER, as .ci/run does")
    return settings


@pytest.fixture
def lxd():
    settings = lxd_settings()
    if settings is None:
        pytest.skip("no LXD daemon: set CARDCREW_TEST_LXD, as .ci/run does")
    return settings


@pytest.fixture(scope="session")
def town(tmp_path_factory, tool_path):
    with Town(tmp_path_factory.mktemp("town"), tool_path, start=forking.start) as town:
        yield town


@pytest.fixture
def new_story(request, town, tmp_path_factory):
    stories = request.node.stories = []

    def begin(**how):
        stories.append(stack.enter_context(Story(town, tmp_path_factory.mktemp("story"), **how)))
        return stories[-1]

    with ExitStack() as stack:
        yield begin


@pytest.fixture
def story(new_story):
    return new_story()


@pytest.fixture(params=["bubblewrap", "docker"])
def anywhere(request, story):
    """The story runs on the two quick container back ends."""
    _use(request, story)


@pytest.fixture(params=["bubblewrap", "docker", "lxd"])
def everywhere(request, story):
    _use(request, story)


@pytest.fixture(params=["docker", "lxd"])
def full_container(request, story):
    """The story runs on each back end that has root, images and limits."""
    _use(request, story)


def _use(request, story):
    if request.param != "bubblewrap":
        getattr(story, f"use_{request.param}")(request.getfixturevalue(request.param))
