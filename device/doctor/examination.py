"""Run every check, whatever the others find. A new check is a function and a line in CHECKS."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tonewheel.device.doctor import contents, disk, hardware, settings
from tonewheel.device.doctor.finding import Check, Finding
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home

CHECKS: Mapping[str, Check] = {
    "settings": settings.check_settings,
    "sound": hardware.check_sound,
    "encoder": hardware.check_encoder,
    "simd": hardware.check_simd,
    "disk": disk.check_disk,
    "databases": contents.check_databases,
    "music": contents.check_music,
    "measure": contents.check_measure,
}


def examine(home: Home, checks: Mapping[str, Check] = CHECKS) -> Iterator[tuple[str, Finding]]:
    home = replace(home, read_only=True)
    for subject, check in checks.items():
        try:
            for finding in check(home):
                yield subject, finding
        except TonewheelError as error:
            yield subject, Finding("problem", str(error), "Mend this, and run doctor again.")
        except OSError as error:
            yield subject, Finding("problem", str(error), "Check that path and its permissions.")
        except ImportError as error:
            yield subject, Finding("problem", str(error), "Install Tonewheel again.")
