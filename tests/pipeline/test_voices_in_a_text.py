"""[voice:NAME], blends and lexicons, through each way in."""

import json

import httpx2
import numpy as np
import pytest
from serving import serving
from support import GivenVoices, job_folder, load, read_pcm, run_cli, start_worker, tool, utterance
from websockets.sync.client import connect

from kitten_speech import Speaker, SpeechError
from kitten_speech.audio.wav import pcm16
from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.models import catalog
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.pipeline.utterance import Utterance
from kitten_speech.server.metrics import Metrics
from kitten_speech.server.requests import read_request
from kitten_speech.server.supervisor import Supervisor
from kitten_speech.voices import library
from kitten_speech.voices.resolver import ResolvedVoice
from kitten_speech.worker import commands
from kitten_speech.worker.config import DaemonEntry, model_of


@pytest.fixture(scope="module")
def two_pipers(small_models, tmp_path_factory):
    """The second has no noise and half the speed, so its audio is known whatever the seed."""
    folder = tmp_path_factory.mktemp("pipers")
    [network] = small_models.rglob("en_US-ljspeech-medium.onnx")
    config = json.loads(network.with_suffix(".onnx.json").read_bytes())
    for name, change in (("ann", {}), ("slow", {"inference": {"noise_scale": 0, "noise_w": 0, "length_scale": 2}})):
        (folder / f"{name}.onnx").symlink_to(network)
        (folder / f"{name}.onnx.json").write_text(json.dumps(config | change))
    return folder


def test_each_stretch_has_its_own_voice(two_pipers):
    speaker = Speaker("piper", weights=two_pipers, threads=2)
    first, second = speaker.speak("Hi.", seed=1).samples, speaker.speak("Go.", voice="slow").samples
    for text in ("Hi. [voice:Slow] Go.", iter("Hi. [voice:Slow] Go."), "[voice:ann]Hi[voice:slow]Go"):
        both = speaker.speak(text, seed=1).samples
        assert np.array_equal(both[: len(first)], first)
        assert np.array_equal(both[-len(second) :], second)
    with pytest.raises(SpeechError, match="unknown voice 'bob'"):
        next(speaker.stream("Hi. " * 2000 + "[voice:bob] Go."))


def test_a_server_carries_the_voice_from_sentence_to_sentence(two_pipers):
    wanted = pcm16(Speaker("piper", weights=two_pipers, threads=2).speak(iter("Go. Go. Go."), voice="slow").samples)
    with serving("--model", "piper", "--weights", two_pipers, "--threads", 2) as server:
        refused = httpx2.post(f"{server.url}/v1/audio/speech", json={"input": "Hi. [voice:bob] Go.", "stream": True})
        assert (refused.status_code, "unknown voice 'bob'" in refused.text) == (400, True)
        with connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream") as socket:
            socket.send(
                json.dumps({"type": "session.config", "response_format": "pcm", "split_granularity": "sentence"})
            )
            socket.send(json.dumps({"type": "input.text", "text": "[voice:slow] Go. <think>No. No.</think> Go. Go."}))
            socket.send(json.dumps({"type": "input.done"}))
            audio = b""
            while "session.done" not in str(message := socket.recv(30)):
                audio += message if isinstance(message, bytes) else b""
    assert audio == wanted


def test_kitten_changes_between_built_in_and_cloned_voices(fast_model, short_voice):
    def tokens(text, cloned=None):
        request = Request.parse({"input": text, "seed": 1})
        spoken = Utterance(fast_model, prepare(request, fast_model.model, GivenVoices(cloned, Ada=short_voice)), Job())
        list(spoken)
        return [list(segment.tokens) for segment in spoken.segments]

    first, second, third = tokens("[voice:Ada] Hi. [voice:Bruno] Hi. [voice:Ada] Hi.")
    assert [first, third] == tokens("Hi. [pause:0s] Hi.", short_voice)
    assert second not in (first, third)


def test_the_worker_takes_cloned_voices_by_name_and_a_lexicon(standin, fast_model, short_voice, tmp_path):
    (tmp_path / "words.txt").write_text("Yo = Hi")
    folder = job_folder(tmp_path, "job", short_voice)
    speech = {"input": "[voice:ada] Yo.", "seed": 1, "named_voices": {"Ada": "voice.json"}}
    with start_worker(
        standin, lm_decode="ternary", audio_decode="tuned", lexicon=str(tmp_path / "words.txt")
    ) as worker:
        assert worker.generate(speech, folder)["ok"]
        assert "unknown voice 'ada'" in worker.generate(speech | {"named_voices": None}, tmp_path)["error"]
    wanted = utterance(fast_model, {"input": "Hi.", "seed": 1}, short_voice).collect().samples
    assert read_pcm(folder / "speech.wav").tobytes() == pcm16(wanted)


def test_a_servers_worker_finds_the_saved_voices_that_a_text_names(
    standin, fast_model, short_voice, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    library.save("Ada", short_voice, [])
    entry = DaemonEntry(**tool(standin, text="clean"), capabilities=["text_to_speech", "voice_clone"])
    served = Supervisor(entry, [model_of(entry)], 1, Metrics())
    job = read_request(served, {"input": "[voice:ada] [Hi](/hˈaɪ/).", "seed": 1})
    assert job.ignored == ["phonemes"]
    job.make_folder(tmp_path, {})
    commands.generate(fast_model, job.start(), Job(), print)
    wanted = utterance(fast_model, {"input": "Hi.", "seed": 1}, short_voice).collect().samples
    assert read_pcm(job.folder / "speech.wav").tobytes() == pcm16(wanted)


def test_a_batch_speaks_again_only_the_rows_whose_entries_changed(small_models, tmp_path):
    (tmp_path / "m.csv").write_text("id,input\na,Use SQL.\nb,Hi.\n")
    command = ["batch", "m.csv", "-o", "out", "--model", "piper", "--weights", small_models, "--lexicon", "words.txt"]
    for entries, tally in (
        ("SQL = sequel", "2 spoken"),
        ("SQL = sequel\nx = y", "0 spoken"),
        ("SQL = /ˈɛs/", "1 spoken"),
    ):
        (tmp_path / "words.txt").write_text(entries)
        assert tally in run_cli(*command, cwd=tmp_path).err


def test_kitten08_is_given_the_pronunciation(kitten08_folder):
    model = load(kitten08_folder, model="kitten-nano", text="clean")
    plain, same, other = (
        utterance(model, {"input": text, "seed": 1}).collect().samples.tobytes()
        for text in ("Go, cat.", "Go, [dog](/kˈæt/).", "Go, [cat](/dˈɔɡi/).")
    )
    assert plain == same != other


@pytest.mark.slow
def test_a_blend_of_kokoros_voices_is_their_weighted_mean(kokoro_weights, tmp_path):
    source = kokoro_weights / "kokoro"
    (tmp_path / "voices").mkdir()
    for name in ("onnx", "tokenizer.json", "voices/af_bella.bin", "voices/af_sky.bin"):
        (tmp_path / name).symlink_to(source / name)
    bella, sky = (np.fromfile(source / f"voices/{name}.bin", "<f4").astype("f8") for name in ("af_bella", "af_sky"))
    ((2 * bella + sky) / 3).astype("<f4").tofile(tmp_path / "voices/af_mean.bin")
    speaker = Speaker("kokoro", weights=tmp_path, threads=2)
    mean, blend, alone = (
        speaker.speak("Hi.", voice=name).samples for name in ("af_mean", "AF_bella(2) + af_sky", "af_sky")
    )
    assert mean.tobytes() == blend.tobytes() != alone.tobytes()


@pytest.mark.parametrize(
    ("voice", "message"),
    [
        ("af_bella+af_skye", "Did you mean af_sky"),
        *((bad, "no blend") for bad in ("af_sky(0)", "af_sky(-1)", "af_sky+")),
    ],
)
def test_a_bad_blend(voice, message):
    with pytest.raises(SpeechError, match=message):
        ResolvedVoice.of(voice, None, catalog.find("kokoro")[1].published)
