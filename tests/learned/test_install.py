import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest

from tests.support.commands import TONEWHEEL_SYNC, run
from tests.support.models import write_tiny_model
from tonewheel.device.errors import TonewheelError
from tonewheel.sync.learned.install import install_model
from tonewheel.sync.learned.network import Network, load_model

_MEL_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
levels (float[1, 62, 24] mel) => (float[1, 62, 24] frames) { frames = Identity(mel) }
"""


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"rat": 8000}, "Unknown key 'rat'. Did you mean 'rate'"),
        ({"rate": "8000"}, "'rate' must be a whole number"),
        ({"patches": 10**6}, "'patches' must be from 1 to 64"),
        ({"mel_frame": 400}, "power of two"),
        ({"seconds": 2}, r"fails on \(1, 16000\)"),
        ({"embedding": "vector"}, "no output 'vector', but embedding, scores"),
        ({"tags": ["a" * 101]}, "tags of 100 characters"),
        ({"tags": ["one"]}, "1 tags for 3 scores"),
        ({"file": "tonewheel.toml"}, "no ONNX model"),
        ({"file": "absent.onnx"}, "absent.onnx is not a file"),
    ],
)
def test_a_wrong_description_is_named_and_the_old_model_stays(
    home, tiny, tmp_path, description, message
):
    old = install_model(home, tiny)
    with pytest.raises(TonewheelError, match=message):
        install_model(home, write_tiny_model(tmp_path / "other", 8, **description))
    assert load_model(home).id == old.id


def test_what_is_no_model_is_named(home, tmp_path):
    (tmp_path / "bare.onnx").touch()
    os.mkfifo(tmp_path / "pipe")
    for source, message in {
        "owner/name": "doesn't exist.* hf:OWNER/NAME",
        tmp_path: "has no tonewheel.toml",
        tmp_path / "bare.onnx": "needs a description",
        tmp_path / "pipe": "neither a file nor a folder",
    }.items():
        with pytest.raises(TonewheelError, match=message):
            install_model(home, source)


def test_a_model_may_take_mel_bands_and_give_a_row_for_each_frame(home, tmp_path):
    onnx.save(onnx.parser.parse_model(_MEL_GRAPH), tmp_path / "levels.ONNX", "protobuf")
    told = tmp_path / "told.toml"
    told.write_bytes(b'\xef\xbb\xbfseconds = 1\r\nmel_bands = 24\r\nembedding = "frames"\r\n')
    network = Network(install_model(home, tmp_path / "levels.ONNX", told))
    tone = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000, dtype=np.float32)
    # 1,000 Hz is 15 of the 45.2 mels up to 8,000 Hz, and 24 bands have 25 steps.
    assert network.embed([tone]).embedding.argmax() == round(25 * 15 / 45.2) - 1


def test_weights_in_a_file_beside_the_graph_are_taken_along(home, tmp_path):
    graph = write_tiny_model(tmp_path / "split") / "model.onnx"
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location="weights")
    install_model(home, graph.parent)
    graph.with_name("weights").unlink()
    assert len(Network(load_model(home)).embed([np.ones(100, np.float32)]).embedding) == 16


def test_a_damaged_model_file_names_its_cure(home, tiny):
    install_model(home, tiny)
    os.truncate(home.model_file, 1000)
    with pytest.raises(TonewheelError, match=r"damaged.*model install"):
        load_model(home)
    found = run("doctor", status=1).stdout
    assert "model.arrays is damaged" in found and "tonewheel-sync model install" in found


@pytest.mark.cold
def test_onnxruntime_keeps_no_telemetry(home, tiny, tmp_path):
    """With telemetry on, it writes a device ID and a queue of events under the user's folder."""
    (user := tmp_path / "user").mkdir()
    bare = {name: os.environ[name] for name in os.environ if name.startswith(("PYTHON", "TONE"))}
    run("model", "install", tiny, program=TONEWHEEL_SYNC, env=bare | {"HOME": str(user)})
    assert not list(user.iterdir())


@pytest.fixture
def hub(tiny, tmp_path):
    """The environment for a Hugging Face on loopback, where someone/bare has no description."""
    files = {
        f"/someone/{name}/resolve/main/{path.name}": path.read_bytes()
        for name, pattern in (("tiny", "*"), ("bare", "*.onnx"))
        for path in tiny.glob(pattern)
    }

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            if "/resolve/" in self.path and "/someone/" in self.path:
                self.send_header("X-Repo-Commit", 40 * "a")
                self.send_header("ETag", hashlib.sha1(body).hexdigest())
                if not body:
                    self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "NO_PROXY": "*"}
        server.shutdown()


def test_by_hugging_face_name(home, hub, tiny):
    def install(*arguments, status=0):
        return run("model", "install", *arguments, program=TONEWHEEL_SYNC, env=hub, status=status)

    install("hf:someone/tiny")
    assert (first := load_model(home)).name == "someone/tiny"
    assert "--description" in install("hf:someone/bare", status=1).stderr
    assert "can't be fetched" in install("hf:nobody/nothing", status=1).stderr
    install("hf:someone/bare", "--description", tiny / "tonewheel.toml")
    assert (load_model(home).name, load_model(home).id) == ("someone/bare", first.id)
