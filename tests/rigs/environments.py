"""Projects with a `setup` or a `start`."""

import asyncio
import os

from tests.rigs.website import Website

# The worker asks no real resolver for these names, and hands them to its proxy.
_RESOLVER = """
import socket
def getaddrinfo(host, *args, real=socket.getaddrinfo, **more):
    if str(host).endswith(".test"):
        raise socket.gaierror("unknown")
    return real(host, *args, **more)
socket.getaddrinfo = getaddrinfo
"""


def use_environment(story, engine, **container):
    """`engine` is the fixture `docker` or `lxd`."""
    if engine[0].startswith("unix://"):
        story.use_docker(engine)
        story.callback(_clear_docker, story)
    else:
        story.use_lxd(engine)
    story.settings["container"].update(container)


def images(story):
    if story.settings["container"]["backend"] == "lxd":
        return sorted(key for lxd in story._on_lxd() for key in asyncio.run(lxd.images()))
    labels = [f"cardcrew.project={path.name}" for path in story.worker.state.glob("projects/*")]
    return story.docker.images(filters={"label": labels}, quiet=True) if labels else []


def remove_images(story):
    for image in images(story):
        if story.settings["container"]["backend"] == "lxd":
            asyncio.run(story._on_lxd()[0].remove_image(image))
        else:
            story.docker.remove_image(image, force=True)


def _clear_docker(story):
    story.worker.stop()
    for container in story.containers():
        story.docker.remove_container(container, force=True)
    remove_images(story)


def use_internet(story):
    """A proxy on loopback that answers for every host under .test."""
    site, env = story.enter_context(Website()), story.worker.env
    (story.folder / "sitecustomize.py").write_text(_RESOLVER)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(story.folder), env.get("PYTHONPATH"))))
    env |= {"http_proxy": f"http://{site.host}", "no_proxy": "127.0.0.1"}
    return site


def get(url):
    """A command that prints what the address answers, or `refused`."""
    script = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    return f"{{ no_proxy= NO_PROXY= python3 -c '{script}' \"{url}\" 2>/dev/null || echo refused; }}"


async def settled(rig):
    """Until the keeper has nothing more to do for now."""

    def idle():
        rig.supervisor.reconcile()
        return rig.supervisor._images._task is None

    await rig.until(idle)
