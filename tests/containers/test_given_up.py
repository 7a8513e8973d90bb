"""What becomes of an instance on a cluster member that was given up, once it can be read again."""

import uuid

import pytest

from containers.lxd.api import Api
from containers.lxd.endpoints import Local
from containers.lxd.instances import Instances
from tests.rigs.backends import SMALL, on_lxd

pytestmark = pytest.mark.anyio


async def test_it_is_removed_unless_it_holds_work(lxd, tmp_path):
    (folder, image), project = lxd, uuid.uuid4().hex[:8]
    api = Api(Local(folder), None)
    instances = Instances(api, project, SMALL, tmp_path)
    base = await on_lxd(folder, project, tmp_path, image).base()
    spent, precious = [await instances.create(name, base.id, {}) for name in ("a", "b")]
    try:
        await instances.holds_work(precious)
        for id in (spent, precious):
            (tmp_path / id).touch()

        assert await instances.names() == set()
        left = {instance["name"] for instance in await api.get("instances", recursion=1)}
        assert left & {spent, precious} == {precious}
    finally:
        for id in (spent, precious):
            await instances.delete(id)
