"""Outside the worker, a GPU decode that does not load gives way to the next. The worker never does that."""

import json
import sys

import anyio
import pytest
from support import FAST, load_reply, prepared, read_pcm, run_cli, tool

from kitten_speech.batch.manifest import Row
from kitten_speech.batch.run import Batch
from kitten_speech.core.job import Watcher
from kitten_speech.errors import DeviceLost, LoadError
from kitten_speech.models.kitten2 import defaults, doctor
from kitten_speech.models.kitten2.family import Kitten2
from kitten_speech.models.resolve import configure, load, resolve
from kitten_speech.server.service import Service
from kitten_speech.server.tools import configured_tools, local_tools

ALL_THREE = ["cuda ternary tuned", "cuda graphs reference", "cuda eager reference"]
EAGER_ONLY_WORKER = """
import json, os, sys
decode = json.loads(os.environ["LOCALROUTER_TOOL"])["options"]["lm_decode"]
for line in sys.stdin:
    reply = {"ok": decode == "eager", "error": f"{decode} is broken.", "multiplex": True}
    print(json.dumps(reply | {"id": json.loads(line).get("id")}), flush=True)
"""


def ways_to_run(weights, options):
    return resolve(configure(weights, options), Watcher())


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(defaults, "has_gpu", lambda: True)
    monkeypatch.setattr(Kitten2, "device", lambda self, options: "cuda")


@pytest.fixture
def only_eager_loads(gpu, eager_model, monkeypatch):
    def only_eager(model):
        if model.options.lm_decode != "eager":
            raise LoadError(f"{model.options.lm_decode} is broken.")
        return eager_model

    monkeypatch.setattr("kitten_speech.models.resolve.LoadedModel", only_eager)


@pytest.mark.parametrize(
    ("given", "tried"),
    [
        ({}, ALL_THREE),
        ({"device": "cuda"}, ALL_THREE),
        ({"device": "cpu"}, ["cpu ternary tuned"]),
        ({"lm_decode": "eager"}, ["auto eager reference"]),
        ({"lm_decode": "graphs"}, ["auto graphs reference"]),
        ({"lm_decode": "ternary"}, ["cuda ternary tuned", "cpu ternary tuned"]),
        ({"lm_decode": "ternary", "device": "cuda"}, ["cuda ternary tuned"]),
        ({"audio_decode": "reference"}, ["cuda ternary reference", *ALL_THREE[1:]]),
        ({"lm_weights": "full"}, ALL_THREE[1:]),
    ],
)
def test_what_is_tried_keeps_to_what_the_user_chose(gpu, given, tried):
    candidates = [each.options for each in ways_to_run(None, given)]
    assert [f"{each.device} {each.lm_decode} {each.audio_decode}" for each in candidates] == tried


def test_the_api_logs_each_step_and_its_reason(only_eager_loads, standin, eager_model, caplog):
    assert load(ways_to_run(standin, {}), Watcher()) is eager_model
    assert [record.message for record in caplog.records] == [
        "Stepping down to lm_decode graphs and audio_decode reference on device cuda, because ternary is broken.",
        "Stepping down to lm_decode eager and audio_decode reference on device cuda, because graphs is broken.",
    ]
    with pytest.raises(LoadError, match="ternary is broken"):
        load(ways_to_run(standin, {"lm_decode": "ternary", "device": "cuda"}), Watcher())


def test_without_the_kernel_the_api_says_why_it_is_slow(monkeypatch, caplog):
    def missing():
        raise LoadError("there is no C kernel.")

    monkeypatch.setattr(defaults.native, "library", missing)
    [chosen] = ways_to_run(None, {"device": "cpu"})
    assert chosen.options.summary.startswith("lm_decode eager and audio_decode reference")
    [asked_for] = ways_to_run(None, {"device": "cpu", "lm_decode": "ternary"})
    assert asked_for.options.lm_decode == "ternary"
    assert next(each.fact for each in doctor.findings() if each.topic == "Decodes").endswith("nor the CPU kernel")
    assert caplog.messages == ["Using eager, which is over ten times slower, because there is no C kernel."]


def test_a_fault_in_the_check_leaves_no_gpu_to_step_down_on_and_names_the_next_decode(gpu, standin, monkeypatch):
    def fault(model):
        raise DeviceLost("the GPU has faulted.")

    monkeypatch.setattr("kitten_speech.models.resolve.LoadedModel", fault)
    with pytest.raises(LoadError, match=r"faulted\. Start again with lm_decode graphs"):
        load(ways_to_run(standin, {}), Watcher())


def test_a_batch_says_so_once_and_keys_its_rows_by_the_decode_that_spoke(
    only_eager_loads, standin, short_voice, tmp_path, caplog
):
    def run(**options):
        model = configure(standin, options | {"device": "cuda"})
        rows = [Row("a", prepared(model, {"input": "Hi.", "seed": 1}, short_voice))]
        return dict(+Batch.of(tmp_path, model, Watcher(), None, None, format="wav").run(rows, [], Watcher()))

    assert (run(), run(), run(lm_decode="eager")) == ({"spoken": 1}, {"kept": 1}, {"kept": 1})
    assert caplog.text.count("Stepping down") == 2
    with pytest.raises(LoadError, match="ternary is broken"):  # so the row does not pass for ternary's
        run(lm_decode="ternary")


def test_the_server_steps_down_once_but_not_with_a_config(gpu, standin, tmp_path, caplog):
    async def speak(service):
        job = await service.speak({"input": "Hi."})
        await job.wait()
        await service.supervisor(None).unload()
        return job.status

    [(entry, candidates)] = local_tools(standin, {}, Watcher())
    entry.cmd = [sys.executable, "-c", EAGER_ONLY_WORKER]
    with Service([(entry, candidates)], 1) as service:
        assert [anyio.run(speak, service) for _ in range(2)] == ["succeeded"] * 2
    entry.options = candidates[0].given_options()
    (tmp_path / "config.json").write_text(json.dumps({"tools": [entry.model_dump()]}))
    with Service(configured_tools(tmp_path / "config.json", None), 1) as service:
        assert anyio.run(speak, service) == "failed"
    assert caplog.text.count("Stepping down") == 2


@pytest.mark.thorough
def test_a_wrong_kernel_fails_its_check_and_the_command_speaks_with_graphs(standin, children_have_the_device, tmp_path):
    with children_have_the_device("wrong_kernel"):
        done = run_cli("say", "Hi.", "--weights", standin, "--threads", 2, "--audio-decode", "reference", cwd=tmp_path)
    assert done.returncode == 0, done.err
    assert done.err.count("Stepping down") == 1
    assert "to lm_decode graphs" in done.err and "logits differ from plain torch's" in done.err
    assert read_pcm(tmp_path / "speech.wav").any()


@pytest.mark.slow
def test_the_worker_refuses_instead_and_there_auto_means_the_cpu(
    standin, fast_model, children_have_the_device, monkeypatch
):
    monkeypatch.setenv("CC", "/no/compiler")
    with children_have_the_device():
        assert "apt install build-essential" in load_reply(tool(standin, **FAST, device="cuda"))["error"]
        assert load_reply(tool(standin, **FAST, device="auto", warm_voices=[]))["ok"]
