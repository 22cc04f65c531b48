"""Kokoro and Piper on the C kernel, with their real weights, against onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from kitten_speech import Speaker
from kitten_speech.audio.snr import snr_db
from kitten_speech.core.job import Cancelled, Job
from kitten_speech.errors import LoadError
from kitten_speech.kernels import native
from kitten_speech.kernels.kernel_layers import KernelLayers
from kitten_speech.models.phoneme.loading import load_network
from kitten_speech.models.phoneme.options import PhonemeOptions
from kitten_speech.models.phoneme.session import RequestState
from kitten_speech.models.piper import decoder
from kitten_speech.models.piper.decoder import HifiGanDecoder

TEXTS = ["Hi.", "Shh.", "One day, a little girl named Lily found a needle in her room."]


@pytest.fixture(scope="module")
def piper_file(small_models):
    [path] = small_models.rglob("en_US-ljspeech-medium.onnx")
    return path


@pytest.fixture(scope="module")
def reference(small_models):
    return Speaker("piper", weights=small_models, threads=2, audio_decode="reference")


def load(path, audio_decode="tuned"):
    return load_network(path, PhonemeOptions(audio_decode=audio_decode, threads=2), HifiGanDecoder)


def run(network, tokens=17, job=None, **choices):
    ids = np.resize(HifiGanDecoder.example["input"], (1, tokens))
    feeds = {"input": ids, "input_lengths": np.array([tokens]), "scales": HifiGanDecoder.example["scales"]}
    return network(feeds, RequestState(np.random.default_rng(tokens), job or Job()), **choices)


def changed_copy(source, folder, change):
    model = onnx.load(source)
    change(model.graph)
    onnx.save(model, folder / source.name)
    return folder / source.name


@pytest.mark.parametrize("text", TEXTS)
def test_piper_is_tuned_by_default_and_within_50_db(piper, reference, text):
    ours, theirs = (speaker.speak(text, seed=0) for speaker in (piper, reference))
    assert 50 < snr_db(ours.samples, theirs.samples) < 100
    assert ours.words == theirs.words


@pytest.mark.slow
def test_so_is_kokoro(kokoro_weights):
    speakers = [Speaker("kokoro", weights=kokoro_weights, threads=2, audio_decode=each) for each in (None, "reference")]
    for text, voice in zip(TEXTS, ["am_onyx", "af_nicole", "bf_emma"], strict=True):
        assert 50 < snr_db(*(speaker.speak(text, voice=voice).samples for speaker in speakers)) < 100


@pytest.mark.parametrize("tokens", [3, 17, 60])
def test_windows_of_any_size_have_the_samples_of_one_run(piper_file, monkeypatch, tokens):
    network = load(piper_file)
    whole = run(network, tokens)
    [samples] = whole.pieces
    assert len(samples) == whole.length
    for first, growth in [(1, 2), (7, 1), (decoder.FIRST_WINDOW, decoder.GROWTH)]:
        monkeypatch.setattr(decoder, "FIRST_WINDOW", first)
        monkeypatch.setattr(decoder, "GROWTH", growth)
        pieces = list(run(network, tokens, windowed=True).pieces)
        assert len(pieces[0]) == min(256 * first, len(samples))
        assert np.array_equal(np.concatenate(pieces), samples)


def test_a_cancel_stops_the_decoder_between_two_layers_and_the_next_run_is_whole(piper_file, monkeypatch):
    network, job, layers, convolve = load(piper_file), Job(), [], KernelLayers.convolve
    expected = run(network).collect()

    def cancelling(net, name, *arguments, **keywords):
        layers.append(name)
        job.cancel()
        return convolve(net, name, *arguments, **keywords)

    monkeypatch.setattr(KernelLayers, "convolve", cancelling)
    with pytest.raises(Cancelled):
        run(network, job=job).collect()
    assert len(layers) <= 3
    assert np.array_equal(run(network).collect(), expected)


def another_slope(graph):
    [node] = (node for node in graph.node if node.name == "/dec/resblocks.4/LeakyRelu")
    node.attribute[0].f = 0.15


def other_names(graph):
    for tensor in graph.initializer:
        tensor.name = tensor.name.replace("dec.ups", "dec.upsamplers")
    for node in graph.node:
        node.input[:] = [name.replace("dec.ups", "dec.upsamplers") for name in node.input]


@pytest.mark.slow
@pytest.mark.parametrize(("change", "warnings"), [(another_slope, 2), (other_names, 0)])
def test_a_graph_that_differs_or_is_unknown_runs_whole(piper_file, tmp_path, caplog, change, warnings):
    path = changed_copy(piper_file, tmp_path, change)
    first, later, whole = load(path), load(path), load(path, "reference")
    assert first.decoder is later.decoder is None
    assert np.array_equal(run(later).collect(), run(whole).collect())
    assert caplog.text.count("Stepping down to audio_decode reference for en_US-ljspeech-medium.onnx") == warnings


@pytest.mark.slow
def test_an_older_export_with_a_speakers_offset_is_recognized(piper_file, tmp_path):
    def change(graph):
        for number, node in enumerate(graph.node):
            node.name = f"{node.op_type}_{number}"
        [(at, first)] = (each for each in enumerate(graph.node) if "dec.conv_pre.weight" in each[1].input)
        graph.initializer.append(onnx.numpy_helper.from_array(np.linspace(-1, 1, 256, dtype="f")[:, None], "speaker"))
        graph.node.insert(at + 1, onnx.helper.make_node("Add", ["plain", "speaker"], first.output))
        first.output[0] = "plain"

    assert load(changed_copy(piper_file, tmp_path, change)).decoder


def test_without_the_kernel_it_runs_whole_and_says_so(small_models, reference, monkeypatch, caplog):
    def missing():
        raise LoadError("the C kernel was not built.")

    monkeypatch.setattr(native, "library", missing)
    speech = Speaker("piper", weights=small_models, threads=2).speak("Hi.", seed=1)
    assert np.array_equal(speech.samples, reference.speak("Hi.", seed=1).samples)
    assert "Using audio_decode reference" in caplog.text
    with pytest.raises(LoadError, match="was not built"):
        Speaker("piper", weights=small_models, audio_decode="tuned")


@pytest.mark.parametrize("model", ["piper", "kokoro", "kitten-nano"])
def test_device_cuda_says_what_to_install_before_any_download(model):
    with pytest.raises(LoadError, match="pip install 'onnxruntime-gpu"):
        Speaker(model, device="cuda")


@pytest.mark.parametrize("starts", [True, False])
def test_device_cuda_takes_the_cuda_provider_and_never_the_cpu_in_silence(kitten08_folder, monkeypatch, starts):
    class PretendSession(onnxruntime.InferenceSession):
        def __init__(self, graph, settings=None, providers=None, **others):
            super().__init__(graph, settings, ["CPUExecutionProvider"])
            self.get_providers = lambda: providers if starts else providers[1:]

    monkeypatch.setattr(onnxruntime, "InferenceSession", PretendSession)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    if starts:
        assert Speaker("kitten-nano", weights=kitten08_folder, device="cuda").speak("Hi.").duration
    else:
        with pytest.raises(LoadError, match="could not use the GPU"):
            Speaker("kitten-nano", weights=kitten08_folder, device="cuda")
