import compileall
import gc
import itertools
import os
import shutil
import signal
import sys

# As the programs do, and before NumPy loads. Idle BLAS threads spin on the other workers' cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import cheroot.server
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import tonewheel.device
import tonewheel.native
import tonewheel.sync
from tests.support import warm
from tests.support.waiting import stretch_timeouts
from tonewheel.device.home import Home

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever of our modules are loaded, so its examples
# would depend on the tests that ran before. It has no setting for that.
providers.is_local_module_file = lambda path: False
# A server notices only this often that it should stop, and hundreds of tests stop one.
cheroot.server.HTTPServer.expiration_interval = 0.05

_RAM_DISK, _ROOM_BYTES = "/dev/shm", 4 * 10**9
_folder_numbers = itertools.count()


def pytest_configure(config):
    # A shell's `&` ignores SIGINT, and the programs that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        # The player scans at the lowest priority, where busier workers would starve it.
        os.nice(19)
    else:
        # On a disk, the stores' fsyncs take nearly half the time of a test that syncs a card.
        if _has_room_for_files(_RAM_DISK):
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _RAM_DISK)
        for package in (tonewheel.native, tonewheel.device, tonewheel.sync):
            compileall.compile_dir(package.__path__[0], quiet=1)
    # So no command compiles anything, and none leaves half a .pyc file when its disk is full.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    sys.dont_write_bytecode = False
    stretch_timeouts()
    warm.server.enable()


def _has_room_for_files(folder):
    """A container's RAM disk is small, and runs none of the programs that tests put there."""
    return (
        os.access(folder, os.W_OK)
        and shutil.disk_usage(folder).free > _ROOM_BYTES
        and not os.statvfs(folder).f_flag & os.ST_NOEXEC
    )


def pytest_xdist_auto_num_workers():
    """More than there are cores, since many tests wait for sound, a server or the disk."""
    return os.cpu_count() + 2


def pytest_collection_finish():
    gc.freeze()  # or every collection of garbage would go through all modules and tests again


@pytest.fixture(autouse=True)
def _cold(request, monkeypatch):
    if request.node.get_closest_marker("cold"):
        monkeypatch.setattr(warm.server, "is_enabled", False)


@pytest.fixture
def tmp_path(tmp_path):
    """pytest reuses the name of a folder that it has removed, and our caches go by path."""
    folder = tmp_path / f"{os.getpid()}-{next(_folder_numbers)}"
    folder.mkdir()
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home, which commands also use by default."""
    monkeypatch.setenv("TONEWHEEL_HOME", str(tmp_path / "home"))
    return Home.at()
