import compileall
import gc
import os
import signal
import sys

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


def pytest_configure(config):
    # A shell's `&` ignores SIGINT, and the programs that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        # The player scans at the lowest priority, where busier workers would starve it.
        os.nice(19)
    else:
        for package in (tonewheel.native, tonewheel.device, tonewheel.sync):
            compileall.compile_dir(package.__path__[0], quiet=1)
    # So no command compiles anything, and none leaves half a .pyc file when its disk is full.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    sys.dont_write_bytecode = False
    stretch_timeouts()
    warm.server.enable()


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
def home(tmp_path, monkeypatch):
    """An empty home, which commands also use by default."""
    monkeypatch.setenv("TONEWHEEL_HOME", str(tmp_path / "home"))
    return Home.at()
