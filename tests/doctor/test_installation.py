"""What is said about missing modules, and what works without the extras."""

import re
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest

from tests.test_imports import PROJECT, canonical
from tonewheel.device.errors import EXTRAS


def without(modules, code):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({list(modules)}))\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", blocked], capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_s_modules_are_those_that_it_installs(extra):
    providers = packages_distributions()
    named = {canonical(providers.get(module, [module])[0]) for module in EXTRAS[extra]}
    assert named == set(map(canonical, PROJECT["optional-dependencies"][extra]))


@pytest.mark.parametrize(
    ("absent", "imported", "extras"),
    [
        (["PIL"], "PIL.Image", ["home"]),
        (["mpd"], "mpd", ["mpd"]),
        (["evdev"], "evdev", ["pi"]),
        (["scipy"], "scipy", []),
        ([], "PIL.nothing", []),
        ([], "tonewheel.device.nothing", []),
    ],
)
def test_only_the_extra_that_provides_a_module_is_blamed(home, absent, imported, extras):
    code = f"""
from tonewheel.device.cli import main
main.get_command(None, "status").callback = lambda **options: __import__({imported!r})
main(["status"])
"""
    (line,) = without(absent, code).splitlines()
    assert imported.partition(".")[0] in line
    assert re.findall(r"\[(\w+)\]", line) == extras


@pytest.mark.parametrize(
    ("absent", "cure"),
    [("evdev", "[pi] extra"), ("tonewheel.device.playback.inputs.pins", "Install Tonewheel again")],
)
def test_doctor_blames_the_pi_extra_only_for_its_modules(home, absent, cure):
    code = """
from tonewheel.device.home import Home
from tonewheel.device.tools.doctor import examine
print(*examine(Home.at(), ["encoder"]))
"""
    assert cure in without([absent], code)


def test_the_base_install_checks_every_section(home):
    home.path.mkdir()
    home.settings_file.write_text(
        "[sync]\nexplore = 2\n[fetch]\nsearxng_url = 'http://host:port'\n"
        "[wheel]\na = 1\n[play]\nb = 1\n[knob]\nc = 1\n[artists]\nd = 1\n"
    )
    code = """
from tonewheel.device.home import Home
from tonewheel.device.tools.doctor import examine
print(*examine(Home.at(), ["settings"]), sep="\\n")
"""
    lines = without([module for modules in EXTRAS.values() for module in modules], code)
    assert lines.count("problem") == 6
    assert "from 0 to 1" in lines
    assert "searxng_url" in lines
