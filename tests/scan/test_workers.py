import ctypes
import time

from tonewheel.device.scan.workers import JobFailure, Workers


def test_a_crash_or_a_hang_costs_only_its_job():
    with Workers(2, timeout=3) as workers:
        crashed = dict(workers.run(ctypes.string_at, {"null": (0,), "empty": (0, 0)}))
        hung = dict(workers.run(time.sleep, {"long": (600,), "a": (0,), "b": (0,)}))
    assert crashed == {
        "null": JobFailure("the decoder died: Segmentation fault", True),
        "empty": b"",
    }
    assert hung.pop("long") == JobFailure("the decoder gave no answer in 3 seconds", True)
    assert hung == {"a": None, "b": None}


def test_a_file_that_cannot_be_opened_is_tried_again(tmp_path):
    with Workers(1) as workers:
        results = dict(workers.run(open, {"gone": (tmp_path / "gone",)}))
    assert results == {"gone": JobFailure("No such file or directory", permanent=False)}
