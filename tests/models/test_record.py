"""Files whose hashes the project does not know."""

import json
import re

from hub import Hub
from support import (
    load,
    load_reply,
    run_cli,
    tool,
)

from kitten_speech.models.entry import RECORD


def test_unknown_hashes_are_recorded_at_the_first_fetch_and_checked_after(kitten08_folder, tmp_path):
    names = ("config.json", "tiny.onnx", "voices.npz")
    files = {
        f"/KittenML/kitten-tts-micro-0.8/resolve/{revision}/{name}": (kitten08_folder / name).read_bytes()
        for revision in ("main", "c" * 40)
        for name in names
    }
    with Hub(files) as hub:
        fetch = ["fetch", tmp_path, "--model", "kitten-micro"]
        hub.faults = [None, "corrupt"]
        assert "not what the hub announced" in run_cli(*fetch, env=hub.env).err
        assert not (tmp_path / "kitten-micro" / RECORD).exists()
        assert run_cli(*fetch, env=hub.env).returncode == 0
        [repo] = json.loads((tmp_path / "kitten-micro" / RECORD).read_bytes())["repos"]
        assert (repo["revision"], [file["path"] for file in repo["files"]]) == ("c" * 40, list(names))
        assert load(tmp_path, model="kitten-micro").capabilities.default_voice == "Leo"
        assert re.search(r"kitten-micro +41 MB +yes", run_cli("models", "--weights", tmp_path).out)

        (tmp_path / "kitten-micro/tiny.onnx").write_bytes(b"other")
        assert "tiny.onnx has 5 bytes" in load_reply(tool(tmp_path, model="kitten-micro"))["error"]
        hub.files.update({path: data[::-1] for path, data in files.items()})
        assert "pinned sha256" in run_cli(*fetch, env=hub.env).err
