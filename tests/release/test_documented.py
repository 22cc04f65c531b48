"""The commands, flags, options, routes and API names that the user docs of commit 7ef0346 show still work."""

import asyncio
import inspect
import shutil
from pathlib import Path

import pytest
import typer
from mcp import Client
from support import SHORT

import kitten_speech
from kitten_speech.cli import app, qualify
from kitten_speech.models import catalog
from kitten_speech.voices import library

DATA = Path(__file__).parent / "data"
MODEL = "--weights --model --pins --device --threads"
TEXT = "--text --normalize --lexicon"
DECODES = "--lm-decode --audio-decode --codebooks"
REQUEST = "--voice --preset --speed --instructions --top-k --guidance-scale"
FILES = "-o --encoding --loudness"
WORKERS = "--workers --ray --shared-batch"
QUEUE = "--config --queue --idle --concurrency"
FLAGS = {
    "say": f"{MODEL} {TEXT} {DECODES} {REQUEST} {FILES} -f --format --seed --play --subtitles --timestamps "
    "--stream-policy --clean-text",
    "book": f"{MODEL} {DECODES} {REQUEST} {FILES} {WORKERS} --normalize --lexicon --seed --list --chapters --title "
    "--author --cover",
    "batch": f"{MODEL} {TEXT} {DECODES} {REQUEST} {FILES} {WORKERS} --format --subtitles --timestamps",
    "serve": f"{MODEL} {TEXT} {DECODES} {QUEUE} --host --api-key --no-api-key --allow-host --cors-origin "
    "--wyoming-port --wyoming-no-key --stream-by-default --whisper --stream-policy --shared-batch",
    "mcp": f"{MODEL} {QUEUE} --lexicon",
    "clone": f"{MODEL} --transcript --consent --replace --whisper",
    "text": f"{TEXT} -f --encoding --voice --json --phonemes --weights --model",
    "voices": "--weights --model --pins --all --remove",
    "models": "--weights",
    "fetch": "--with --voice --accept-license --aligner --model --pins",
    "bench": "--weights --model --pins --threads --audio-decode --codebooks --batching --first-audio --overall "
    "--fixture --rounds --json",
    "standin": "--size --model",
    "doctor": "--weights",
}
CHOICES = {
    "--format": "wav mp3 flac opus ogg aac m4a pcm",
    "--subtitles": "srt vtt",
    "--text": "clean reference",
    "--normalize": "auto locale on off",
    "--device": "auto cpu cuda",
    "--stream-policy": "off sentence grow fixed",
    "--lm-decode": "eager graphs ternary",
    "--audio-decode": "reference tuned",
    "--size": "tiny full",
}
QUALIFY = (
    "root out --model kitten-tts-2 --device cpu --threads 2 --pins p --accept-baseline --stream-policy grow "
    "--lm-decode ternary --audio-decode tuned --codebooks 16 --shared-batch 2"
)
DEFAULTS = {
    "kitten-tts-2": {
        "device": "auto",
        "threads": None,
        "lm_decode": "eager",
        "audio_decode": "reference",
        "graph_backend": "inductor",
        "graph_tokens": 2048,
        "batch_size": 8,
        "concurrency": 1,
        "stream": False,
        "stream_policy": "off",
        "text": "reference",
        "normalize": "auto",
        "lexicon": None,
        "lm_weights": "packed",
        "decoder": "default",
        "allow_lossy": False,
        "warm_voices": None,
        "verify": "size",
        "pins": None,
        "keep_float": False,
        "max_input_chars": 4096,
        "references": False,
        **dict.fromkeys(["voices", "default_voice", "presets", "default_preset", "min_speed", "max_speed"]),
    },
    "kitten-nano": {"clean_text": False},
    "kyutai-tts": {"codebooks": 32, "shared_batch": 1},
}
PARAMETERS = {
    "__init__": "model weights",
    "speak": "text voice preset seed speed instructions word_timestamps",
    "aspeak": "text voice preset seed speed instructions word_timestamps",
    "stream": "text voice preset seed speed instructions",
    "astream": "text voice preset seed speed instructions",
    "clone": "name clip transcript consent replace",
    "close": "",
}
MCP_ARGUMENTS = {
    "synthesize_speech": "input voice model speed preset seed instructions format word_timestamps inline_audio wait",
    "get_job": "job_id inline_audio",
    "cancel_job": "job_id",
    "list_models": "",
    "list_voices": "model",
}
JSON = "application/json"
CLONE_FORM = {"data": {"name": "Ada", "consent": "true"}, "files": {"file": ("ada.wav", b"RIFF")}}
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
# For each route: what to send, and the reply's status, media type and some of its content.
EXCHANGES = {
    "DELETE /v1/voices/{name}": ({}, 200, JSON, b'{"id":"Doomed","deleted":true}'),
    "GET /": ({}, 200, "text/html", b"<textarea"),
    "GET /docs": ({}, 200, "text/html", b"swagger-ui-bundle.js"),
    "GET /health": ({}, 200, JSON, b'{"status":"ok"}'),
    "GET /metrics": ({}, 200, "text/plain", b'kitten_speech_pending{model="piper"}'),
    "GET /openapi.json": ({}, 200, JSON, b'"/v1/audio/speech"'),
    "GET /v1/audio/models": ({}, 200, JSON, b'{"models":[{"id":"piper"}'),
    "GET /v1/audio/voices": ({}, 200, JSON, b'{"voices":[{"id":"piper/en_US-ljspeech-medium"'),
    "GET /v1/jobs/{name}/audio": ({}, 200, "audio/wav", b"WAVEfmt "),
    "GET /v1/models": ({}, 200, JSON, b'{"object":"list","data":[{"id":"piper"'),
    "GET /v1/models/{model}": ({}, 200, JSON, b'{"id":"piper","object":"model"'),
    "GET /v1/voices": ({}, 200, JSON, b'{"voices":[{"id":"en_US-ljspeech-medium"'),
    "POST /mcp": ({"json": LIST_TOOLS}, 200, JSON, b'"name":"synthesize_speech"'),
    "POST /v1/audio/speech": ({"json": SHORT | {"response_format": "wav"}}, 200, "audio/wav", b"WAVEfmt "),
    "POST /v1/tools/{model}/unload": ({}, 200, JSON, b'{"id":"piper","loaded":false}'),
    # The route gives this refusal only for a form that it has accepted. server/test_http.py clones with the stand-in.
    "POST /v1/voices": (CLONE_FORM, 400, JSON, b"piper does not clone voices"),
}


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_has_its_flags_and_their_choices(name):
    parameters = {flag: each for each in typer.main.get_command(app).commands[name].params for flag in each.opts}
    for flag in FLAGS[name].split():
        assert set(CHOICES.get(flag, "").split()) <= set(parameters[flag].type_descriptor.choices or ()), flag


@pytest.mark.parametrize(
    "line",
    [
        f"gate {QUALIFY} --fixtures F1",
        f"bench {QUALIFY}",
        f"hashes {QUALIFY}",
        f"run {QUALIFY} --marker m",
        "entry out --config",
    ],
)
def test_qualify_py_takes_its_flags(line):
    assert qualify._parser().parse_args(line.split()).out == Path("out")


def test_the_python_api_has_its_names(piper):
    for method, names in PARAMETERS.items():
        assert set(names.split()) <= set(inspect.signature(getattr(piper, method)).parameters), method
    speech = piper.speak("Hi.", seed=1)
    assert isinstance(speech, kitten_speech.Speech) and issubclass(kitten_speech.SpeechError, Exception)
    assert (speech.seed, speech.finish_reason, speech.sample_rate) == (1, "stop", piper.sample_rate)
    assert speech.duration == len(speech.samples) / 24000 and speech.timings and piper.voices
    assert [(each.word, each.start < each.end) for each in speech.words] == [("Hi.", True)]
    assert list(inspect.signature(speech.save).parameters)[:2] == ["path", "format"]


@pytest.mark.parametrize("model", DEFAULTS)
def test_the_options_have_their_defaults(model):
    assert catalog.parse_options({"model": model}).model_dump().items() >= DEFAULTS[model].items()


@pytest.fixture(scope="module")
def job_id(server):
    call = {"name": "synthesize_speech", "arguments": SHORT}
    reply = server.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    return reply.json()["result"]["structuredContent"]["job_id"]


@pytest.mark.parametrize("route", EXCHANGES)
def test_a_route_answers(server, job_id, route):
    method, path = route.split()
    arguments, status, media_type, content = EXCHANGES[route]
    name = job_id
    if method == "DELETE":
        name = "Doomed"
        library.folder().mkdir(parents=True, exist_ok=True)
        shutil.copy(DATA / "Keeper.safetensors", library.folder() / "Doomed.safetensors")
    reply = server.http.request(method, path.format(model="piper", name=name), **arguments)
    assert (reply.status_code, reply.headers["content-type"].partition(";")[0]) == (status, media_type)
    assert content in reply.content
    assert name not in library.paths()


def test_a_reply_has_its_headers(server):
    always = {"x-job-id", "x-request-id", "x-seed", "x-ignored"}
    of_a_file, of_pcm = {"x-finish-reason", "x-segments"}, {"x-sample-rate", "x-channels", "x-sample-format"}
    assert always | of_a_file <= set(server.speak(top_k=1, response_format="wav").headers)
    assert always | of_a_file | of_pcm <= set(server.speak(top_k=1).headers)
    assert always | of_pcm <= set(server.speak(top_k=1, stream=True).headers)


def test_the_model_list_has_its_keys(server):
    flags = {"qualified", "gate_passed", "loaded", "stream", "cloning", "markup", "instructions", "word_times"}
    limits = {"voices", "default_voice", "presets", "min_speed", "max_speed", "max_input_chars", "sampling"}
    assert flags | limits | {"id", "sample_rate"} <= set(server.http.get("/v1/models").json()["data"][0])


def test_the_mcp_tools_have_their_arguments(server):
    async def schemas():
        async with Client(f"{server.url}/mcp") as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    current = asyncio.run(schemas())
    for name, arguments in MCP_ARGUMENTS.items():
        assert set(arguments.split()) <= set(current[name].get("properties", ()))
        assert set(current[name].get("required", ())) <= {"input", "job_id"}


def test_the_workers_replies_have_their_keys(ternary_worker, tmp_path):
    assert set(ternary_worker.loaded) == {"ok", "resident", "cancel"}
    keys = {"ok", "files", "seed", "ms", "finish_reason", "segments", "gpu_bytes", "stage_ms"}
    assert set(ternary_worker.generate(SHORT, tmp_path)) == keys
