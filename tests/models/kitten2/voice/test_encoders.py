"""Our voice encoders against kittenml's: each stage from identical inputs, and then from whole clips.

float32 rounds at 150 dB below a value. A stage's long sums and its chain of layers may cost 40 dB of that on either
side, which sets FLOAT32_DB. Each planted fault is a slip that would still have given a plausible voice.
"""

import copy
from functools import partial
from types import SimpleNamespace

import librosa
import numpy as np
import pytest
import soundfile
import torch
import torchaudio
from kittenml.kittentts2 import s3gen, speaker_embedding
from safetensors.torch import save_file

from kitten_speech.audio.snr import snr_db
from kitten_speech.core.job import never_cancelled
from kitten_speech.errors import LoadError
from kitten_speech.kernels import native
from kitten_speech.kernels.matmul import matmul
from kitten_speech.models.kitten2.voice import campplus, mels, network, resampling, sincnet, tokenizer
from kitten_speech.models.kitten2.voice.encoders import Encoders
from kitten_speech.models.kitten2.voice.network import Network
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.verify.kitten2 import encoders as gate
from kitten_speech.verify.kitten2.spying import spying

FLOAT32_DB = 105
CHAIN_DB = 95  # for several stages in a row
CLOSE_CALL = 1e-3  # a digit this near to a boundary may round either way
multiply = partial(matmul, native.runtime(2))


def speechlike(count, rate, seed=0):
    """Syllables of a gliding tone or of hiss, on a small offset, with a stretch of digital silence."""
    random = np.random.default_rng(seed)
    time = np.arange(count) / rate
    phase = 2 * np.pi * np.cumsum(170 + 60 * np.sin(2.3 * time) + 20 * np.sin(17 * time)) / rate
    tone = sum(np.sin(n * phase) * (1.2 + np.sin(n * time + n)) / n for n in range(1, 8))
    voiced = np.sin(9 * time + 1)
    samples = 0.15 * tone * np.maximum(voiced, 0) + random.normal(0.1, 1, count) * (0.002 + 0.05 * (voiced < -0.6))
    samples[count // 3 : count // 3 + count // 10] = 0
    return samples.astype("f4")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


@pytest.fixture(scope="module")
def theirs(eager_model):
    checkpoint, reference = Checkpoint(eager_model.model), eager_model.engine.synthesizer.codec
    return SimpleNamespace(
        reference=reference,
        tokenizer=reference.codec.s3gen.tokenizer,
        campplus=reference.codec.s3gen.speaker_encoder,
        sincnet=speaker_embedding.load_speaker_embedding_model(checkpoint.speaker_file),
    )


@pytest.fixture(scope="module")
def ours(eager_model):
    checkpoint = Checkpoint(eager_model.model)
    return Encoders(checkpoint.decoder_file, checkpoint.speaker_file, multiply, never_cancelled)


def with_their_digits(theirs, run):
    """Return the result of `run`, and the values that each pass of the tokenizer rounded, as [windows, 8, tokens]."""
    calls = []
    with spying(theirs.tokenizer.quantizer, "encode", calls.append):
        result = run()
    project = theirs.tokenizer.quantizer._codebook.project_down
    return result, [(project(call.arguments[0]).tanh() * 0.999).mT.numpy() for call in calls]


def assert_same_tokens(ours, theirs, digits):
    is_clear = (np.abs(np.abs(digits[:, : len(theirs)]) - 0.5) > CLOSE_CALL).all(axis=0)
    assert ours.shape == theirs.shape
    assert is_clear.mean() > 0.9
    assert np.array_equal(ours[is_clear], theirs[is_clear])


@pytest.mark.parametrize("rate", [4000, 8000, 11025, 16000, 22050, 23920, 24000, 44100, 48000, 96000])
@pytest.mark.parametrize("count", [1, 7, 4410, 20011])
def test_the_resamplers(rate, count):
    samples = np.random.default_rng(0).standard_normal(count, "f4")
    for new_rate in (16000, 24000):
        expected = librosa.resample(samples, orig_sr=rate, target_sr=new_rate)
        assert np.array_equal(resampling.soxr_resample(samples, rate, new_rate), expected)
    # In float32, torchaudio's own filters are off by as much as the rates' ratio is awkward.
    exact = torchaudio.functional.resample(torch.tensor(samples).double(), rate, 16000).numpy()
    assert snr_db(resampling.sinc_resample(samples, rate, 16000), exact) > 125


def test_the_sinc_resampler_ends_where_torchaudios_does():
    samples = np.zeros(441 * 3000 + 215, "f4")  # which leaves 2 / 441 of a sample
    assert len(resampling.sinc_resample(samples, 44100, 16000)) == 480078
    assert len(torchaudio.functional.resample(torch.tensor(samples), 44100, 16000)) == 480078


def flow_mel(ours, theirs, count):
    samples = speechlike(count, 24000)
    return mels.flow_mel(samples, multiply), s3gen.mel_spectrogram(samples)[0]


def tokenizer_mel(ours, theirs, count):
    samples = speechlike(count, 16000)
    mel = mels.tokenizer_mel(samples, ours.tokenizer["window"], ours.tokenizer["_mel_filters"], multiply)
    return mel, theirs.tokenizer.log_mel_spectrogram(samples)


def kaldi_mel(ours, theirs, count):
    samples = speechlike(count, 16000)
    return mels.kaldi_mel(samples, multiply), s3gen.extract_feature(torch.tensor(samples)[None])[0][0].T


def resampled(ours, theirs, count):
    samples = speechlike(count, 24000)
    return resampling.sinc_resample(samples, 24000, 16000), s3gen.get_resampler(24000, 16000, "cpu")(
        torch.tensor(samples)
    )


def digits(ours, theirs, count):
    mel = theirs.tokenizer.log_mel_spectrogram(speechlike(count, 16000))
    _, [[expected]] = with_their_digits(
        theirs, lambda: theirs.tokenizer.quantize(mel[None], torch.tensor([len(mel.T)]))
    )
    return tokenizer.unrounded_digits(ours.tokenizer, mel.numpy()), expected


def x_vector(ours, theirs, count):
    features, *_ = s3gen.extract_feature(torch.tensor(speechlike(count, 16000))[None])
    return campplus.x_vector(ours.campplus, features[0].T.numpy()), theirs.campplus(features)[0]


def embedding(ours, theirs, count):
    samples = speechlike(count, 16000)
    expected = theirs.sincnet(torch.tensor(samples)[None, None])[0]
    return sincnet.speaker_embedding(ours.sincnet, samples), expected / expected.norm()


def agreement_db(stage, ours, theirs, count):
    actual, expected = stage(ours, theirs, count)
    assert actual.dtype == np.float32
    return snr_db(actual, np.asarray(expected))


@pytest.mark.parametrize("stage", [resampled, flow_mel, tokenizer_mel, kaldi_mel, digits, x_vector, embedding])
@pytest.mark.parametrize("count", [6400, 8159, 35361])  # the longest has a whole segment of CAM++, and a part of one
def test_a_stage_is_kittenmls_within_float32s_rounding(ours, theirs, stage, count):
    assert agreement_db(stage, ours, theirs, count) > FLOAT32_DB


@pytest.mark.parametrize(
    ("stage", "module", "name", "wrong"),
    [
        (resampled, resampling, "ROLLOFF", 0.989),
        (flow_mel, mels, "MELS_PER_LOG", 14.54),
        (tokenizer_mel, np, "pad", lambda samples, width, mode, pad=np.pad: pad(samples, width, "symmetric")),
        (kaldi_mel, mels, "PREEMPHASIS", 0.969),
        (digits, tokenizer, "ROTARY_BASE", 10_010),
        (digits, tokenizer, "ERFC_SLOPE", 0.3276911),
        (digits, network, "EPS", 1e-4),
        (x_vector, campplus, "SEGMENT", 99),
        (x_vector, network, "EPS", 1e-6),
        (embedding, sincnet, "LEAST_HZ", 49),
        (embedding, sincnet, "LEAK", 0.0101),
    ],
    ids=lambda value: value if isinstance(value, str) else getattr(value, "__name__", "").rpartition(".")[2],
)
def test_a_planted_fault_is_caught(ours, theirs, monkeypatch, stage, module, name, wrong):
    monkeypatch.setattr(module, name, wrong)
    assert agreement_db(stage, ours, theirs, 35361) < FLOAT32_DB


def test_every_tensor_is_read_and_none_is_neutral(ours, theirs, tmp_path, monkeypatch):
    """Or the stand-in would hide a layer that is left out."""
    soundfile.write(tmp_path / "clip.wav", speechlike(8000, 16000), 16000)
    monkeypatch.setattr("kitten_speech.models.kitten2.voice.encoders.SHORTEST_PROMPT_S", 0.5)
    calls = []
    with spying(Network, "__getitem__", lambda call: calls.append((*call.arguments, call.result.flat[:50].tolist()))):
        ours.encode(tmp_path / "clip.wav")
    for name in ("tokenizer", "campplus", "sincnet"):
        read = {tensor: start for net, tensor, start in calls if net is getattr(ours, name)}
        unused = ("num_batches_tracked", "filterbank.window_", "filterbank.n_")
        assert set(read) == {tensor for tensor in getattr(theirs, name).state_dict() if not tensor.endswith(unused)}
        assert not [tensor for tensor, start in read.items() if set(start) <= {0, 1}]


def float64_embedding(theirs, clip):
    channels, rate = soundfile.read(clip, always_2d=True)
    exact = copy.deepcopy(theirs.sincnet).double()
    exact.sincnet.conv1d[0].filterbank.n_ = 2 * np.pi * torch.arange(-125.0, 0).double()[None] / 16000
    embedding = exact(torchaudio.functional.resample(torch.tensor(channels.mean(axis=1)), rate, 16000)[None, None])[0]
    return (embedding / embedding.norm()).numpy()


@pytest.mark.parametrize(
    ("count", "rate", "channels", "subtype"),
    [
        (11111, 22050, 1, "PCM_24"),  # which is repeated a dozen times
        pytest.param(265536, 44100, 2, "PCM_16", marks=pytest.mark.slow),  # whose mel has an odd number of frames
        pytest.param(40000, 8000, 1, "ULAW", marks=pytest.mark.slow),  # which fills the prompt when it is repeated
        pytest.param(481600, 16000, 1, "FLOAT", marks=pytest.mark.slow),  # the longest, which takes two windows
    ],
)
def test_a_clip_gives_kittenmls_voice(ours, theirs, tmp_path, count, rate, channels, subtype):
    clip = tmp_path / "clip.wav"
    soundfile.write(clip, np.stack([speechlike(count, rate, seed) for seed in range(channels)], 1), rate, subtype)
    voice, (whole, [prompt]) = with_their_digits(
        theirs, lambda: theirs.reference.encode(clip, "", None, never_cancelled)
    )
    actual, expected = ours.encode(clip), voice.tensors

    def layout(tensors):
        return [(name, tensor.dtype, tensor.shape) for name, tensor in tensors.items()]

    assert layout(actual) == layout(expected)
    for name in ("prompt_mel", "x_vector"):
        assert snr_db(actual[name], expected[name]) > CHAIN_DB
    # SincNet's norms magnify the rounding of kittenml's filters in the bands that a low rate leaves empty.
    assert snr_db(actual["speaker"], float64_embedding(theirs, clip)) > CHAIN_DB
    assert snr_db(actual["speaker"], expected["speaker"]) > gate.MIN_SNR_DB
    joined = whole[0] if len(whole) == 1 else np.concatenate([whole[0][:, :-50], whole[1][:, 50:]], axis=1)
    assert_same_tokens(actual["tokens"], expected["tokens"], joined)
    assert_same_tokens(actual["prompt_tokens"], expected["prompt_tokens"], prompt)
    assert len(set(expected["tokens"])) > len(expected["tokens"]) ** 0.5  # the stand-in's tokens do follow the clip


def test_the_gate_lets_only_a_close_call_round_the_other_way():
    digits = np.zeros((8, 2), "f4")
    digits[3] = -0.499, -0.48
    tokens = tokenizer.tokens_of(digits)
    assert gate.same_tokens(tokens - [27, 0], tokens, digits)[0]
    assert not gate.same_tokens(tokens - [0, 27], tokens, digits)[0]


def test_the_bits_do_not_depend_on_the_threads(ours, eager_model):
    checkpoint, samples = Checkpoint(eager_model.model), speechlike(8000, 16000)
    other = Encoders(checkpoint.decoder_file, checkpoint.speaker_file, partial(matmul, native.runtime(3)), lambda: None)
    assert other.unrounded_digits(samples).tobytes() == ours.unrounded_digits(samples).tobytes()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_weights_of_another_precision_are_read_as_kittenml_reads_them(tmp_path, dtype):
    weight = torch.randn(3, 5).to(dtype)
    save_file({"net.weight": weight}, tmp_path / "file")
    net = Network(tmp_path / "file", "net.", multiply)
    assert net["weight"].tobytes() == weight.float().numpy().tobytes()
    with pytest.raises(LoadError, match=r"has no tensor net\.bias"):
        net["bias"]
