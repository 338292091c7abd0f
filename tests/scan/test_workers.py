import ctypes
import time
from itertools import islice

from tests.scan.hanging import hurry
from tonewheel.device.scan.workers import JobFailure, Workers


def test_a_crash_or_a_hang_costs_only_its_job(monkeypatch):
    with Workers(2) as workers:
        crashed = dict(workers.run(ctypes.string_at, {"null": (0,), "empty": (0, 0)}))
        results = workers.run(time.sleep, {"long": (3600,), "a": (0,), "b": (0,)})
        assert dict(islice(results, 2)) == {"a": None, "b": None}
        hurry(monkeypatch.setattr, lambda: True)
        assert dict(results) == {
            "long": JobFailure("the decoder gave no answer in 60 seconds", True)
        }
    assert crashed == {
        "null": JobFailure("the decoder died: Segmentation fault", True),
        "empty": b"",
    }


def test_a_file_that_cannot_be_opened_is_tried_again(tmp_path):
    with Workers(1) as workers:
        results = dict(workers.run(open, {"gone": (tmp_path / "gone",)}))
    assert results == {"gone": JobFailure("No such file or directory", permanent=False)}
