"""Container back ends, for tests that use or clear them without a worker."""

from containers.protocol import Limits

SMALL = Limits(cpus=0.5, memory=256 * 2**20, processes=100)


def on_lxd(endpoint, project, given_up, image=None):
    """The endpoint is a daemon's folder, or a `Remote`."""
    from containers.lxd.api import Api
    from containers.lxd.backend import Lxd
    from containers.lxd.endpoints import Local

    api = Api(Local(endpoint) if isinstance(endpoint, str) else endpoint, None)
    return Lxd(project, api, image, SMALL, given_up)


async def clear(backend):
    for name in await backend.owned():
        await backend.remove(name)
    for key in await backend.images():
        await backend.remove_image(key)
