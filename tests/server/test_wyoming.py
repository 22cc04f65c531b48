"""Wyoming, with the official client, in the order in which Home Assistant sends."""

import asyncio
import json
import socket

import pytest
from support import ENDLESS
from wyoming.audio import AudioStart
from wyoming.client import AsyncTcpClient
from wyoming.event import read_event
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from kitten_speech.errors import RequestError
from kitten_speech.server import wyoming_voices
from kitten_speech.server.service import Service
from kitten_speech.server.tools import configured_tools


def talk(server, *script):
    """Send each message of `script`, and at each string read up to an event of that type. Returns those runs."""

    async def run():
        runs = []
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client, asyncio.timeout(60):
            for step in script:
                if not isinstance(step, str):
                    await client.write_event(step.event())
                    continue
                runs.append([await client.read_event()])
                while runs[-1][-1].type != step:
                    runs[-1].append(await client.read_event())
        return runs

    return asyncio.run(run())


def seconds(events):
    return sum(len(event.payload or b"") for event in events) / 48000


def test_it_lists_its_voices_and_speaks_in_one_by_name_or_language(server):
    [[described]] = talk(server, Describe(), "info")
    [program] = Info.from_event(described).tts
    assert program.supports_synthesize_streaming
    assert program.voices[0].name == "en_US-ljspeech-medium"
    assert {"en", "en_US", "en-US", "en-GB"} <= set(program.voices[0].languages)
    voices = SynthesizeVoice(program.voices[0].name), SynthesizeVoice(language="en-GB"), None
    for events in talk(server, *(step for voice in voices for step in (Synthesize("Hi.", voice), "audio-stop"))):
        start = AudioStart.from_event(events[0])
        assert (start.rate, start.width, start.channels) == (24000, 2, 1) and 0.2 < seconds(events) < 2


@pytest.fixture(scope="module")
def many_voices(small_models, tmp_path_factory):
    """Kitten TTS 2 as the default, without its weights, and Piper's one network under several configs."""
    root = tmp_path_factory.mktemp("many")
    [network] = (small_models / "piper").rglob("en_US-ljspeech-medium.onnx")
    config = json.loads(network.with_suffix(".onnx.json").read_bytes())
    changes = {"en_US-crowd": {"speaker_id_map": {"ann": 0, "bob": 0}}, "zh_CN-li": {"espeak": {"voice": "cmn"}}}
    changes |= {f"nb_NO-{name}": {"espeak": {"voice": "nb"}} for name in ("a", "B")}
    for name, change in changes.items():
        (root / f"{name}.onnx").symlink_to(network)
        (root / f"{name}.onnx.json").write_text(json.dumps(config | change))
    tools = [
        {"id": "kitten", "weights": str(root)},
        {"id": "piper", "weights": str(root), "options": {"model": "piper"}},
    ]
    (root / "config.json").write_text(json.dumps({"tools": tools}))
    with Service(configured_tools(root / "config.json", None), queue=1) as service:
        yield service


def home_assistants_list(service, language):
    """It matches a language exactly, and sorts the voices by their description. The first is its default."""
    [program] = wyoming_voices.info(service).tts
    voices = [voice for voice in program.voices if language in voice.languages]
    return [voice.name for voice in sorted(voices, key=lambda voice: voice.description)]


@pytest.mark.parametrize(
    ("languages", "default"),
    [("en en_US en-US en_GB en-AU", "Bruno"), ("zh zh-CN zh_CN", "Chinese"), ("de de-DE de_AT", "German")],
)
def test_home_assistant_finds_each_language_and_takes_our_default(many_voices, languages, default):
    for language in languages.split():
        assert home_assistants_list(many_voices, language)[0] == default
        assert wyoming_voices.model_and_voice(many_voices, SynthesizeVoice(language=language))["voice"] == default


def test_espeaks_codes_are_listed_as_the_usual_ones(many_voices):
    assert home_assistants_list(many_voices, "zh-CN") == ["Chinese", "piper/zh_CN-li"]
    assert home_assistants_list(many_voices, "nb-NO") == ["piper/nb_NO-B", "piper/nb_NO-a"]
    assert wyoming_voices.model_and_voice(many_voices, SynthesizeVoice(language="cmn"))["voice"] == "Chinese"


def test_a_speaker_is_listed_and_chosen(many_voices):
    [program] = wyoming_voices.info(many_voices).tts
    speakers = {voice.name: [each.name for each in voice.speakers] for voice in program.voices if voice.speakers}
    assert speakers == {"piper/en_US-crowd": ["ann", "bob"]}
    for name in ("piper/en_US-crowd", "piper/en_US-crowd:ann"):
        chosen = wyoming_voices.model_and_voice(many_voices, SynthesizeVoice(name, speaker="Bob"))
        assert chosen == {"model": "piper", "voice": "en_US-crowd:bob"}
    with pytest.raises(RequestError, match=r"unknown speaker 'eve'\. Allowed: ann, bob"):
        wyoming_voices.model_and_voice(many_voices, SynthesizeVoice("piper/en_US-crowd", speaker="eve"))
    assert wyoming_voices.model_and_voice(many_voices, SynthesizeVoice("kitten/Luna"))["voice"] == "Luna"


def test_streamed_text_is_spoken_as_it_comes_and_only_once(server):
    first, rest = talk(
        server,
        SynthesizeStart(),
        SynthesizeChunk("Hi. [pause:5s] By"),
        "audio-chunk",
        SynthesizeChunk("e."),
        Synthesize("Hi. [pause:5s] Bye."),
        SynthesizeStop(),
        "synthesize-stopped",
    )
    assert [event.type for event in first + rest if not event.payload] == ["audio-start", "audio-stop", rest[-1].type]
    assert 5.5 < seconds(first + rest) < 9


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (Synthesize("Hi.", SynthesizeVoice("nobody")), "unknown voice"),
        (Synthesize("Hi.", SynthesizeVoice(language="fi")), "no voice speaks"),
        (Synthesize("Hi.", SynthesizeVoice(speaker="ann")), "only one speaker"),
        (Synthesize("a" * 32769), "32768"),
        (Synthesize(5), "not an event"),
    ],
)
def test_a_refusal_is_an_error_event(server, message, reason):
    assert reason in talk(server, message, "error")[0][-1].data["text"]


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (b'{"type": "synthesize", "payload_length": 10000000000}', "too large"),  # before it is read
        pytest.param(b" " * 140_000, "too large", id="long"),
        (b"Hello", "not an event"),
        (b"", "not an event"),
        (b"\xff\xfe\xfd", "not an event"),
        (b"[]", "not an event"),
        (b"{}", "not an event"),
        (b'{"type": 5}', "not an event"),
        (b'{"type": "describe", "data_length": "2"}', "not an event"),
        (b'{"type": "describe", "data_length": 2}\nno', "not an event"),
    ],
)
def test_a_bad_header_gets_an_error_event(server, header, reason):
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 60) as connection:
        connection.sendall(header + b"\n")
        event = read_event(connection.makefile("rb"))
    assert (event.type, event.data["code"], reason in event.data["text"]) == ("error", "invalid_request_error", True)


@pytest.mark.parametrize("streams", [False, True])
def test_a_client_that_leaves_cancels_its_job(server, streams):
    sentence = ENDLESS["input"].translate(str.maketrans(".!?", ",,,"))
    events = [SynthesizeStart(), SynthesizeChunk("Hi. This never")] if streams else [Synthesize(sentence)]
    with server.cancelling_a_job():
        talk(server, *events, "audio-chunk")
