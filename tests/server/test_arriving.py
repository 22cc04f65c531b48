"""Text that arrives in parts is one job, whichever way it comes."""

import json

import pytest
from serving import audio_of, kinds, send_only, serving
from support import PIPER, WORKER, decode_audio, read_pcm, start_worker, tool, wait_for
from wyoming.event import read_event

from kitten_speech import Speaker
from kitten_speech.audio.wav import pcm16
from kitten_speech.voices import library

LIVE = {"seed": 1, "response_format": "pcm", "stream_audio": True, "split_granularity": "sentence"}
PARTS = ["One. T", "wo.\n\n[pau", "se:2s]\n\n", "Three. [pause:1s]"]
BYTES_A_SECOND = 48000


def streamed(speaker, parts, **fields):
    return b"".join(map(pcm16, speaker.stream(iter(parts), seed=1, **fields)))


def over_a_websocket(server, parts, **config):
    with server.websocket(**LIVE | config) as connection:
        for part in parts:
            connection.send("input.text", text=part)
        connection.send("input.done")
        return connection.until("session.done")


def over_wyoming(server, parts):
    chunks = [{"type": "synthesize-chunk", "data": {"text": part}} for part in parts]
    events = [{"type": "synthesize-start"}, *chunks, {"type": "synthesize-stop"}]
    with send_only(server.wyoming_port, "".join(json.dumps(each) + "\n" for each in events).encode()) as client:
        replies, audio = client.makefile("rb"), b""
        while (event := read_event(replies)).type != "synthesize-stopped":
            audio += event.payload or b""
        return audio


def sentences(messages):
    return [each["sentence_text"] for each in messages if kinds([each]) == ["audio.start"]]


@pytest.fixture(scope="module")
def noiseless(small_models, tmp_path_factory):
    """Piper with the same audio for every seed, since Wyoming cannot send one."""
    folder = tmp_path_factory.mktemp("noiseless")
    [network] = small_models.rglob("en_US-ljspeech-medium.onnx")
    config = json.loads(network.with_suffix(".onnx.json").read_bytes())
    config["inference"] |= {"noise_scale": 0, "noise_w": 0}
    (folder / "ann.onnx").symlink_to(network)
    (folder / "ann.onnx.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def expected(noiseless):
    with Speaker("piper", weights=noiseless, threads=2) as speaker:
        return streamed(speaker, PARTS)


@pytest.fixture(scope="module")
def one_slot(noiseless, tmp_path_factory):
    """A config's tool, which takes one request at a time, offers no stream, and lets none wait."""
    config = tmp_path_factory.mktemp("config") / "config.json"
    config.write_text(json.dumps({"tools": [tool(noiseless, **PIPER, text="clean") | {"cmd": WORKER}]}))
    with serving("--config", config, "--queue", 0, "--wyoming-port", 0) as server:
        yield server


def test_every_route_gives_the_same_audio(one_slot, noiseless, expected, tmp_path):
    with start_worker(noiseless, **PIPER, text="clean", concurrency=2) as worker:
        worker.start({"more": True}, tmp_path)
        worker.send({"op": "text", "id": tmp_path.name, "text": "".join(PARTS)})
        assert worker.reply()["ok"]
    assert read_pcm(tmp_path / "speech.wav").tobytes() == expected
    assert over_wyoming(one_slot, PARTS) == expected
    assert audio_of(over_a_websocket(one_slot, PARTS)) == expected
    files = over_a_websocket(one_slot, PARTS, stream_audio=False, response_format="wav")
    assert b"".join(decode_audio(each).tobytes() for each in files if isinstance(each, bytes)) == expected
    assert sentences(files) == ["One.", "Two.", "Three.", ""]


def test_the_sentences_of_a_seed_follow_one_another_as_in_python(server, piper):
    parts = ["Hi. ", "Hi. 😊 Go", " on."]
    assert audio_of(over_a_websocket(server, parts)) == streamed(piper, parts)


@pytest.mark.parametrize("pause", ["[pause:2s]", '<break time="2s"/>', "[pause:1s]\n\n[pause:1s]"])
def test_a_pause_in_a_paragraph_of_its_own_keeps_its_length(server, pause):
    assert bytes(2 * BYTES_A_SECOND) in audio_of(over_a_websocket(server, ["Hi.\n\n", pause, "\n\nBye."]))


@pytest.mark.parametrize(("text", "seconds"), [("😊", 0.2), ("[pause:1s]", 1), (" \n", 0)])
def test_an_utterance_without_words_is_silence(one_slot, text, seconds):
    silence = bytes(round(seconds * BYTES_A_SECOND))
    assert audio_of(over_a_websocket(one_slot, [text])) == over_wyoming(one_slot, [text]) == silence


def test_agents_that_wait_for_text_block_nobody_and_outlive_their_worker(one_slot, expected):
    with one_slot.websocket(**LIVE) as first, one_slot.websocket(**LIVE) as second:
        heard = {}
        for agent in (first, second):
            agent.send("input.text", text=PARTS[0])
            heard[agent] = agent.until("audio.done")
            wait_for(lambda: one_slot.metric("pending") == 0, 60)
        assert one_slot.speak().status_code == 200

        first.say("".join(PARTS[1:]))
        assert audio_of(heard[first] + first.until("session.done")) == expected
        one_slot.workers()[0].kill()
        wait_for(lambda: one_slot.metric("loaded") == 0, 60)
        second.say("".join(PARTS[1:]))
        messages = heard[second] + second.until("session.done")
    assert (audio_of(messages), sentences(messages)) == (expected, ["One.", "Two.", "Three.", ""])


def test_a_failure_ends_the_utterance_after_the_sentences_before_it(server, hi):
    messages = over_a_websocket(server, ["Hi. [voice:nobody] Bye."])
    assert kinds(messages) == ["audio.start", "audio.done", "error", "session.done"]
    assert (audio_of(messages), "unknown voice" in messages[-2]["message"]) == (hi, True)


def test_a_tag_may_name_one_of_openais_voices(server, hi):
    assert audio_of(over_a_websocket(server, ["[voice:Al", "loy] Hi."])) == hi
    assert server.speak(input="[voice:Alloy] Hi.").content == hi


@pytest.mark.slow
def test_breeze_keeps_its_speaker_and_takes_a_cloned_one_from_a_tag(breeze_standin, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    invented, cloned = ["One. ", "Two."], ["One. [voice:a", "da] Two."]
    with Speaker("breeze-tts-2", weights=breeze_standin, threads=2) as speaker:
        speaker.clone("Ada", clip, transcript="Hello there.", consent=True)
        expected = [streamed(speaker, parts) for parts in (invented, cloned)]
        in_her_voice = streamed(speaker, invented, voice="Ada")
    with serving("--model", "breeze-tts-2", "--weights", breeze_standin, "--threads", 2) as server:
        assert [audio_of(over_a_websocket(server, parts)) for parts in (invented, cloned)] == expected
        assert audio_of(over_a_websocket(server, invented, voice="ada")) == in_her_voice
        library.remove("Ada")
        assert "unknown voice" in over_a_websocket(server, cloned)[-2]["message"]


@pytest.mark.slow
def test_kokoros_gap_is_set_for_every_route_of_a_server(kokoro_weights):
    arguments = ["--model", "kokoro", "--weights", kokoro_weights, "--threads", 2, "--sentence-gap", 0.5]
    with serving(*arguments, "--wyoming-port", 0) as server:
        whole = server.speak(input="Hi. Go on!").content
        assert bytes(BYTES_A_SECOND // 2) in whole and bytes(BYTES_A_SECOND * 6 // 10) not in whole
        assert server.speak(input="Hi. Go on!", stream=True).content == whole
        assert audio_of(over_a_websocket(server, ["Hi. G", "o on!"])) == whole
        assert over_wyoming(server, ["Hi. G", "o on!"]) == whole
