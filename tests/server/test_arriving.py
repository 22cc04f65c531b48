"""Text that arrives in parts is one job, whichever way it comes."""

import asyncio
import json
import subprocess
import threading
from contextlib import aclosing

import pytest
from serving import audio_of, kinds, send_only, serving
from support import CLI, PIPER, WORKER, decode_audio, read_pcm, start_worker, tool, wait_for
from wyoming.event import read_event

from kitten_speech import FLUSH, Speaker
from kitten_speech.audio.wav import pcm16
from kitten_speech.server.arriving import MAX_WAITING_CHARS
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


@pytest.mark.parametrize(
    "text", ["Hi.", "<think>\n\n</think>\n\nHi.", 'Hi.<tool_call>{"name": "weather", "arguments": {']
)
def test_a_finished_sentence_with_nothing_after_it_is_spoken(server, hi, text):
    with server.websocket(**LIVE) as connection:
        connection.send("input.text", text=text)
        assert audio_of(connection.until("audio.done")) == hi


def test_so_it_is_over_wyoming(server):
    events = b'{"type": "synthesize-start"}\n{"type": "synthesize-chunk", "data": {"text": "Hi."}}\n'
    with send_only(server.wyoming_port, events) as client, client.makefile("rb") as replies:
        assert [read_event(replies).type for _ in range(2)] == ["audio-start", "audio-chunk"]


@pytest.mark.parametrize("fragments", [["Hi."], ["Hi", FLUSH]])
def test_so_it_is_in_python(piper, hi, fragments):
    heard, pieces = threading.Event(), []

    def text():
        yield from fragments
        assert heard.wait(60)

    for piece in piper.stream(text(), seed=1):
        heard.set()
        pieces.append(pcm16(piece))
    assert b"".join(pieces) == hi


def test_empty_fragments_do_not_break_the_silence_of_async_text(piper):
    async def text():
        yield "Hi."
        while True:
            yield await asyncio.sleep(0.05, "")

    async def first_piece():
        async with asyncio.timeout(60), aclosing(piper.astream(text())) as pieces:
            return await anext(pieces)

    assert len(asyncio.run(first_piece()))


@pytest.mark.slow
def test_so_it_is_from_an_open_pipe(small_models, hi):
    command = [
        CLI,
        "say",
        "-",
        "-o",
        "-",
        "--format",
        "pcm",
        "--seed",
        "1",
        "--model",
        "piper",
        "--weights",
        small_models,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as say:
        say.stdin.write(b"Hi.")
        say.stdin.flush()
        give_up = threading.Timer(60, say.kill)
        give_up.start()
        heard = say.stdout.read(len(hi))
        give_up.cancel()
        say.communicate()
    assert heard == hi


@pytest.mark.parametrize("granularity", ["sentence", "none"])
def test_a_flush_speaks_what_has_come_and_the_utterance_goes_on(server, piper, granularity):
    with server.websocket(**LIVE | {"split_granularity": granularity}) as connection:
        connection.send("input.flush")
        connection.send("input.text", text="Have fun")
        connection.send("input.flush")
        messages = connection.until("audio.done")
        connection.say("Bye.")
        messages += connection.until("session.done")
    assert (sentences(messages), messages[-1]["utterance_index"]) == (["Have fun", "Bye."], 0)
    assert audio_of(messages) == streamed(piper, ["Have fun", FLUSH, "Bye."])


@pytest.mark.parametrize("granularity", ["sentence", "none"])
def test_hidden_thinking_does_not_count_toward_the_limit(server, hi, granularity):
    parts = ["<think>", *["Let me see. " * 1000] * 10, "</think>", "Hi."]
    assert audio_of(over_a_websocket(server, parts, split_granularity=granularity)) == hi


def test_only_what_waits_to_be_spoken_counts(server):
    part = "Hi." + " " * (MAX_WAITING_CHARS // 2)
    with server.websocket(**LIVE) as connection:
        for _ in range(3):
            connection.send("input.text", text=part)
            assert kinds(connection.until("audio.done")) == ["audio.start", "audio.done"]
            wait_for(lambda: server.metric("pending") == 0, 60)
        connection.send("input.text", text=part * 2)
        assert "too much text is waiting" in connection.until("error")[0]["message"]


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
