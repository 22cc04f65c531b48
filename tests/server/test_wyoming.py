"""Wyoming, with the official client, in the order in which Home Assistant sends."""

import asyncio
import json
import socket

import pytest
from support import ENDLESS
from wyoming.audio import AudioStart
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice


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
    assert (program.voices[0].name, program.voices[0].languages) == ("en_US-ljspeech-medium", ["en"])
    voices = SynthesizeVoice(program.voices[0].name), SynthesizeVoice(language="en-GB"), None
    for events in talk(server, *(step for voice in voices for step in (Synthesize("Hi.", voice), "audio-stop"))):
        start = AudioStart.from_event(events[0])
        assert (start.rate, start.width, start.channels) == (24000, 2, 1) and 0.2 < seconds(events) < 2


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
        (Synthesize("a" * 32769), "32768"),
        (Synthesize(5), "not an event"),
    ],
)
def test_a_refusal_is_an_error_event(server, message, reason):
    assert reason in talk(server, message, "error")[0][-1].data["text"]


def test_an_event_that_is_too_large_is_refused_before_it_is_read(server):
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 10) as connection:
        connection.sendall(json.dumps({"type": "synthesize", "payload_length": 10**10}).encode() + b"\n")
        assert b"too large" in connection.makefile("rb").read()


@pytest.mark.parametrize("streams", [False, True])
def test_a_client_that_leaves_cancels_its_job(server, streams):
    sentence = ENDLESS["input"].translate(str.maketrans(".!?", ",,,"))
    events = [SynthesizeStart(), SynthesizeChunk("Hi. This never")] if streams else [Synthesize(sentence)]
    with server.cancelling_a_job():
        talk(server, *events, "audio-chunk")
