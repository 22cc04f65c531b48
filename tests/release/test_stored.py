"""What commit bcd6652 stored opens whole. The files in data/ were written by that commit: never change them."""

import json
import shutil
from pathlib import Path

import pytest
from support import FAST, load, run_cli, samples_of

from kitten_speech.checks import first_failure
from kitten_speech.engines import catalog
from kitten_speech.engines.kitten2.conditioning import Conditioning
from kitten_speech.errors import LoadError
from kitten_speech.models import saved
from kitten_speech.models.pins import Pins
from kitten_speech.models.voice import Voice
from kitten_speech.qualify import baseline
from kitten_speech.server.tools import configured_tools
from kitten_speech.worker.marker import Marker

DATA = Path(__file__).parent / "data"
STANDIN_PINS = DATA / "standin-pins.json"


def test_the_marker_admits_its_own_settings_only():
    marker, pins = Marker.read(DATA / "marker.json"), Pins.read(STANDIN_PINS)
    assert marker.model_dump() == json.loads((DATA / "marker.json").read_bytes())
    marker.admit(catalog.parse_options(FAST | {"concurrency": 4}), "cpu", pins)
    with pytest.raises(LoadError, match="audio_decode tuned, not reference"):
        marker.admit(catalog.parse_options({"lm_decode": "ternary"}), "cpu", pins)


def test_the_baseline_passes_while_its_bits_hold_and_else_is_named_as_older():
    path = DATA / "ternary-tuned-cpu.json"
    made = json.loads(path.read_bytes()) | {"bits_version": catalog.find()[0].gate().bits_version}
    assert [check.passed for check in baseline.compare(made, path)] == [True] * 10
    made["fixtures"]["F5"]["pcm_sha256"] = "0" * 64
    assert "older release" in first_failure(list(baseline.compare(made, path))).detail


def test_the_voice_file_and_its_codes_open_whole():
    data = (DATA / "Keeper.safetensors").read_bytes()
    voice = saved.read(DATA / "Keeper.safetensors")
    assert voice.transcript.startswith("The old lighthouse keeper")
    assert Conditioning.of(voice, voice.encoder).prompt_mel.shape[1] == 80
    assert voice.to_bytes() == data
    codes = [int.from_bytes(data[at : at + 2], "little") for at in range(0, len(data), 2)]
    assert Voice.from_codes([codes]).digest == voice.digest


@pytest.mark.slow
def test_the_voice_speaks_with_the_weights_that_made_it(standin):
    """The old pins stand for the weights, whose last bits may differ on another processor."""
    loaded = load(standin, **FAST, pins=str(STANDIN_PINS), verify="none", warm_voices=[])
    assert any(samples_of(loaded, {"input": "Hello there.", "seed": 1}, saved.read(DATA / "Keeper.safetensors")))


def test_recorded_pins_still_check_their_files():
    options = catalog.parse_options({"model": "kitten-micro", "verify": "sha256"})
    [repo] = catalog.open_model(DATA, options).pins.repos
    assert [file.path for file in repo.files] == ["config.json", "model.onnx", "voices.npz"]


def test_the_example_config_is_served():
    tools = configured_tools(DATA / "config.example.json", None)
    assert [(tool.id, tool.parsed_options.lm_decode, len(tool.offered.voices)) for tool in tools] == [
        ("kitten-tts-2-graphs", "graphs", 47),
        ("kitten-tts-2", "eager", 47),
        ("kitten-tts-2-cpu", "ternary", 47),
    ]
    assert {tool.parsed_options.concurrency for tool in tools} == {1}


def check_resumes(name, tmp_path, *arguments):
    out = Path(shutil.copytree(DATA / name, tmp_path / "out"))
    done = run_cli("batch", DATA / f"{name}.csv", "-o", out, *arguments, env={"XDG_DATA_HOME": str(tmp_path)})
    assert "0 spoken, 2 up to date, 0 failed" in done.err
    for path in filter(Path.is_file, (DATA / name).rglob("*")):
        assert (out / path.relative_to(DATA / name)).read_bytes() == path.read_bytes()


def test_a_piper_batch_speaks_no_row_again(small_models, tmp_path):
    check_resumes("batch-piper", tmp_path, "--model", "piper", "--weights", small_models, "--subtitles", "srt")


def test_a_kitten_batch_speaks_no_row_again(standin, tmp_path):
    """The weights are empty files of the pinned sizes, so it could not speak a row if it tried."""
    for _, file, path in Pins.read(STANDIN_PINS).select(tmp_path / "weights"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as empty:
            empty.truncate(file.bytes)
    for name in ("kitten-tts-2/config.json", "kitten-tts-2/voices/voices.json"):
        shutil.copy(standin / name, tmp_path / "weights" / name)
    (tmp_path / "kitten-speech/voices").mkdir(parents=True)
    shutil.copy(DATA / "Keeper.safetensors", tmp_path / "kitten-speech/voices")
    arguments = ["--weights", tmp_path / "weights", "--pins", STANDIN_PINS, "--format", "flac", "--device", "cpu"]
    check_resumes("batch-kitten", tmp_path, *arguments)
