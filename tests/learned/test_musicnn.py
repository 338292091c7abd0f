import numpy as np
import pytest

from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.models import musicnn_archive
from tonewheel.device.errors import TonewheelError
from tonewheel.sync.learned.install import install_model
from tonewheel.sync.learned.network import Network, load_model


def test_it_agrees_with_the_original(home):
    """The expected values are musicnn 0.1.0's own, with TensorFlow and librosa, rounded."""
    time = np.arange(48_000) / 16_000
    sound = 0.3 * np.sin(2 * np.pi * (110 + 400 * time) * time) * np.exp(-8 * (time % 0.5))
    sound += 0.1 * np.sin(2 * np.pi * 3000 * time**3 / 9 + 1)
    model = install_model(home, musicnn_archive())
    output = Network(model).embed([np.float32(sound)])

    every_20th = [0.471, 1.872, -0.136, -0.25, 2.249, -0.353, -0.157, -0.49, -0.756, -0.588]
    assert output.embedding[::20] == pytest.approx(every_20th, abs=2e-3)
    best = {model.description.words[i]: output.scores[i] for i in np.argsort(-output.scores)[:4]}
    tags = {"electronic": 0.1899, "jazz": 0.1462, "blues": 0.1351, "experimental": 0.1208}
    assert best == pytest.approx(tags, abs=3e-4)


def test_it_installs_from_a_folder_and_finds_the_styles(scanned, tmp_path):
    (tmp_path / musicnn_archive().name).symlink_to(musicnn_archive())
    assert "MSD_musicnn" in run("model", "install", tmp_path, program=TONEWHEEL_SYNC).stdout
    assert records("model", "apply", program=TONEWHEEL_SYNC) == [{"embedded": 24, "failed": 0}]

    def style(entry):
        return entry["path"].rpartition("/")[2][0]

    lists = records("similar", "--all", "--raw", "-n", 3)
    assert np.mean([style(near) == style(it) for it in lists for near in it["similar"]]) > 0.9


def test_an_altered_archive_is_refused(home, tmp_path):
    altered = tmp_path / musicnn_archive().name
    altered.write_bytes(musicnn_archive().read_bytes() + b"\0")
    with pytest.raises(TonewheelError, match="SHA-256 differs"):
        install_model(home, altered)
    assert load_model(home) is None
