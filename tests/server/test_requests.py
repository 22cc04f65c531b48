"""What voice agents, telephones and browsers send."""

import asyncio
import io
import wave

import av
import numpy as np
import openai
import pyloudnorm
import pytest
import soxr
from mock_hub import Hub
from serving import serving
from support import HOLD, SHORT, decode_audio, run_cli

from kitten_speech.audio.snr import snr_db
from kitten_speech.audio.wav import pcm16
from kitten_speech.errors import RequestError
from kitten_speech.server.guard import origin_of

FIVE = "It rained. The bus was late. We walked instead. Nobody minded much. Then the sun came out."


def samples(data):
    return np.frombuffer(data, "<i2").astype("f4")


def test_instructions_and_unknown_fields_are_named_and_change_nothing(server, hi):
    reply = server.speak(instructions="Whisper.", user="me", **{"a\r\nb: é": 1}, unset=None)
    assert (reply.content, reply.headers["x-ignored"]) == (hi, "instructions, user, a%0D%0Ab%3A%20%C3%A9")
    assert "x-ignored" not in server.speak(instructions="", model="tts-1", stream=False, sample_rate=24000).headers


@pytest.mark.parametrize("fields", [{}, {"stream": True}])
@pytest.mark.parametrize("text", ["😊", "...", "---", "<b></b>", "**"])
def test_a_text_with_nothing_to_speak_is_a_brief_silence(server, text, fields):
    assert server.speak(input=text, **fields).content == bytes(9600)


@pytest.mark.parametrize(("speed", "own"), [(0.25, 0.5), (3, 2), ("4", 2)])
def test_a_speed_past_the_models_own_is_made_up_by_a_filter(server, speed, own):
    whole = server.speak(speed=speed).content
    assert len(whole) == pytest.approx(len(server.speak(speed=own).content) * own / float(speed), abs=2)
    assert server.speak(speed=speed, stream=True).content == whole


def test_a_speed_as_text_is_that_number(server, hi):
    assert server.speak(speed="1.0").content == hi


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_another_sample_rate(server, hi, rate):
    raw = server.speak(sample_rate=rate)
    expected = soxr.resample(samples(hi), 24000, rate)
    assert (raw.headers["x-sample-rate"], len(raw.content) // 2) == (str(rate), pytest.approx(len(expected), abs=1))
    assert snr_db(samples(raw.content)[: len(expected) - 1], expected[:-1]) > 20  # the two filters differ at the top
    assert server.speak(sample_rate=rate, stream=True).content == raw.content
    with wave.open(io.BytesIO(server.speak(sample_rate=rate, response_format="wav").content)) as file:
        assert (file.getframerate(), file.readframes(file.getnframes())) == (rate, raw.content)


@pytest.mark.parametrize("name", ["mp3", "opus", "aac", "flac"])
@pytest.mark.parametrize("rate", [8000, 48000])
def test_a_compressed_format_at_another_rate_keeps_its_length(server, hi, name, rate):
    heard = decode_audio(server.speak(sample_rate=rate, response_format=name).content)
    assert len(heard) == pytest.approx(len(hi) / 2, abs=7200)


def test_segments_count_samples_at_the_rate_that_is_sent(server):
    usual, doubled = (server.speak(input="Hi. [pause:1s] Bye.", sample_rate=rate) for rate in (24000, 48000))
    assert doubled.headers["x-segments"] == f"2;{2 * int(usual.headers['x-segments'][2:])}"


@pytest.mark.parametrize("name", ["mulaw", "alaw"])
def test_the_telephone_formats(server, name):
    reply, linear = server.speak(response_format=name), server.speak(sample_rate=8000).content
    assert (reply.headers["x-sample-rate"], reply.headers["x-sample-format"]) == ("8000", name)
    with av.open(io.BytesIO(reply.content), format=name) as container:
        heard = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert snr_db(heard.astype("f4"), samples(linear)) > 30
    assert server.speak(response_format=name, stream=True).content == reply.content


def test_a_named_origin_gets_its_preflight_and_can_read_replies_and_refusals(server, hi):
    origin = {"Origin": "http://app.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert server.http.options("/v1/audio/speech", headers=origin | asking).status_code == 200
    assert server.http.options("/v1/audio/speech", headers={"Origin": "http://other.example"} | asking).is_error
    for fields, status in ((SHORT, 200), ({}, 400)):
        reply = server.http.post("/v1/audio/speech", json=fields, headers=origin)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, "http://app.example")
        assert "x-seed" in reply.headers["access-control-expose-headers"]


@pytest.mark.parametrize(
    "url", ["*", "app.example", "localhost:3000", "http://a/b", "http://a:x", "https://*.a", "null"]
)
def test_what_is_not_an_origin_is_refused(url):
    with pytest.raises(RequestError, match="not an origin"):
        origin_of(url)


def test_the_schema_has_the_routes_and_a_requests_fields(server):
    schema = server.http.get("/openapi.json").json()
    body = schema["paths"]["/v1/audio/speech"]["post"]["requestBody"]["content"]["application/json"]
    assert {"input", "voice", "speed", "sample_rate", "temperature"} <= set(body["schema"]["properties"])
    assert server.http.post("/v1/audio/speech", json=body["example"]).status_code == 200
    listed = server.http.get("/v1/models").json()["data"][0]
    assert set(schema["components"]["schemas"]["ModelInfo"]["properties"]) == set(listed)


def test_a_stream_starts_early_and_pipers_has_the_whole_replys_samples(server):
    with server.http.stream("POST", "/v1/audio/speech", json={"input": f"{FIVE} {HOLD}", "stream": True}) as reply:
        pieces = reply.iter_bytes()  # which hangs up when it is dropped
        next(pieces)
        assert server.metric("pending") == 1
    assert server.speak(input=FIVE, stream=True).content == server.speak(input=FIVE).content


@pytest.mark.parametrize("name", ["pcm", "mulaw", "alaw"])
def test_the_sdk_hears_a_raw_format_before_the_reply_is_whole(server, name):
    asked = {"model": "tts-1", "voice": "alloy", "input": f"Hi. {HOLD}", "response_format": name}
    with server.cancelling_a_job(), server.openai.audio.speech.with_streaming_response.create(**asked) as reply:
        assert next(reply.iter_bytes())


def test_other_replies_are_whole(server):
    for fields in ({"stream": False}, {"word_timestamps": True}, {"response_format": "wav"}, {"response_format": None}):
        assert server.speak(**{"stream": None} | fields).headers["x-finish-reason"] == "stop"


def test_a_request_takes_a_loudness(server, piper):
    text = "The bus was late again today."
    for lufs in (-30, -16):
        reply = server.speak(input=text, loudness=lufs)
        measured = pyloudnorm.Meter(24000).integrated_loudness(np.pad(samples(reply.content) / 32768, 9600))
        assert (measured, "x-ignored" in reply.headers) == (pytest.approx(lufs, abs=0.5), False)
    assert server.speak(input=text, loudness="-16", stream=True).content == reply.content
    assert pcm16(piper.speak(text, seed=1, loudness=-16).samples) == reply.content


@pytest.mark.slow
def test_a_key_stream_by_default_and_the_policy_off(small_models):
    arguments = ["--model", "piper", "--weights", small_models, "--api-key", "k", "--cors-origin", "http://app.example"]
    with serving(*arguments, "--stream-by-default", "--stream-policy", "off") as server:
        assert [server.http.get(route).status_code for route in ("/docs", "/docs/static/swagger-ui.css")] == [200] * 2
        server.http.headers["Authorization"] = "Bearer k"
        streamed, whole = (server.speak(input=FIVE, response_format="wav", stream=each) for each in (None, False))
        assert ("content-length" in streamed.headers, "content-length" in whole.headers) == (False, True)
        assert streamed.content[44:] == whole.content[44:]

        def status(route, **headers):
            return server.http.post(route, json=SHORT, headers=headers).status_code

        assert status("/v1/audio/speech", Origin="http://other.example") == 200
        assert status("/mcp", Origin="http://other.example") == 403
        assert status("/mcp", Origin="http://rebound.example", Host="rebound.example") == 403
        assert status("/mcp", Origin="http://app.example") != 403


@pytest.mark.slow
def test_openais_agents_sdk_speaks_a_reply_with_an_emoji_in_it(server, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")  # which would report to OpenAI
    from agents.voice import OpenAITTSModel, TTSModelSettings

    async def speak():
        async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
            model, settings = OpenAITTSModel("gpt-4o-mini-tts", client), TTSModelSettings(speed=2.5)
            return [b"".join([piece async for piece in model.run(text, settings)]) for text in ("Hello there.", "🎉")]

    words, emoji = asyncio.run(speak())
    assert (samples(words).any(), emoji) == (True, bytes(9600))


@pytest.mark.slow
def test_plain_serve_falls_back_to_piper_as_say_does(small_models, hi, tmp_path, monkeypatch):
    (tmp_path / "kitten-speech/weights").mkdir(parents=True)
    (tmp_path / "kitten-speech/weights/piper").symlink_to(small_models / "piper")
    with Hub({}) as hub:
        for name, value in (hub.env | {"XDG_CACHE_HOME": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        assert run_cli("serve", "--port", 0, "--model", "kitten-tts-2").returncode == 1
        with serving("--threads", 2, "--stream-policy", "fixed") as server:
            assert "Using Piper instead" in server.log() and server.speak(model="tts-1").content == hi
