"""What a worker does not load. It needs a process of its own, since other tests load it all."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPT = """
import sys
from ops import lean
lean.begin()
import ops.run
from containers.lxd.sparing import import_pylxd
import_pylxd()
import containers.lxd.backend, pylxd.client
print(*(name for name, module in sys.modules.items() if module))

from containers.lxd.certificates import Identity
certificate = pylxd.client.x509.load_pem_x509_certificate(Identity.create("a").public)
assert certificate.fingerprint(pylxd.client.hashes.SHA256())
"""


def test_worker_on_a_local_lxd_loads_no_heavy_library_until_it_is_used():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    loaded = set(done.stdout.split())
    assert "pylxd.models" in loaded
    assert not loaded & {"rich", "apprise", "alembic", "cryptography.hazmat.bindings._rust"}


def test_reports_load_no_database_library():
    script = "import sys, ops.cli, ops.reports.why, ops.reports.status; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()

    assert "ops.reports.why" in loaded
    assert not {"sqlalchemy", "structlog", "httpx"} & set(loaded)
