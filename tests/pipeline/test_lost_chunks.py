"""A chunk for which the model says nothing is spoken again, and then fails its request. It never just vanishes."""

import pytest
from support import load, load_standin, samples_of, utterance

from kitten_speech.errors import SpeechError
from kitten_speech.models.breeze.generation import Generation
from kitten_speech.models.kitten2.codec.base import SILENCE_TOKEN
from kitten_speech.models.kitten2.synthesis import Synthesizer

THREE = {"input": "Yes. [pause:0.1s] Pay $5. [pause:0.1s] No.", "seed": 1}
LOST = r"made no audio for 'Pay \$5\.'"


class Mute:
    """Kitten's stages, but that its first `takes` of a chunk with `word` are only `silences` codes of silence."""

    def __init__(self, loaded, monkeypatch, word, takes, silences=0):
        self.seeds = []  # of each take of that chunk
        ids, speak, mute = loaded.engine.synthesizer.prompts.token_map, Synthesizer.speak, self

        class Stages:
            def __init__(self, stages):
                self.rng, self.audio, self._tokens = stages.rng, stages.audio, stages.tokens

            def tokens(self, prompt, settings, budget, needed):
                if word in prompt.text:
                    mute.seeds.append(self.rng.seed)
                    if len(mute.seeds) <= takes:
                        return [*[ids.audio_id_base + SILENCE_TOKEN] * silences, ids.speech_end_id][:budget]
                return self._tokens(prompt, settings, budget, needed)

        def muted(self, passage, request, voice, stages, **tries):
            return speak(
                self, passage, request, voice, stages if isinstance(stages, Stages) else Stages(stages), **tries
            )

        monkeypatch.setattr(Synthesizer, "speak", muted)


def tokens_of(loaded, fields, voice):
    spoken = utterance(loaded, fields, voice)
    assert spoken.collect().finish_reason == "stop"
    return [list(segment.tokens) for segment in spoken.segments]


@pytest.mark.parametrize("silences", [0, 40, 1000], ids=["no codes", "only silence", "silence up to the budget"])
def test_kitten_speaks_it_with_another_seed_and_changes_no_other_chunk(fast_model, short_voice, monkeypatch, silences):
    before = tokens_of(fast_model, THREE, short_voice)
    mute = Mute(fast_model, monkeypatch, "Pay", takes=1, silences=silences)
    first, retaken, last = tokens_of(fast_model, THREE, short_voice)
    assert (first, last) == (before[0], before[2])
    assert len(retaken) > 10 and retaken != before[1]
    assert len(set(mute.seeds)) == 2
    mute.seeds.clear()
    assert tokens_of(fast_model, THREE, short_voice)[1] == retaken


def test_a_windowed_stream_sends_nothing_of_the_silent_take(fast_model, short_voice, monkeypatch):
    synthesizer = fast_model.engine.synthesizer
    monkeypatch.setattr(synthesizer, "options", synthesizer.options.model_copy(update={"stream_policy": "grow"}))
    mute, lengths = Mute(fast_model, monkeypatch, "Pay", takes=1, silences=100), []
    for stream in (False, True):
        mute.seeds.clear()
        lengths.append(len(samples_of(fast_model, {"input": "Pay $5.", "seed": 1, "stream": stream}, short_voice)))
    assert lengths[0] == lengths[1] > 0


def test_a_second_silence_fails_and_quotes_the_chunk(fast_model, short_voice, monkeypatch):
    mute = Mute(fast_model, monkeypatch, "Pay", takes=9)
    with pytest.raises(SpeechError, match=LOST):
        samples_of(fast_model, THREE, short_voice)
    assert len(mute.seeds) == 2


def test_eager_with_kittenmls_text_fails_at_once(eager_model, short_voice, monkeypatch):
    mute = Mute(eager_model, monkeypatch, "Pay", takes=1)
    with pytest.raises(SpeechError, match=LOST):
        samples_of(eager_model, {"input": "Pay $5.", "seed": 1}, short_voice)
    assert mute.seeds == [1]


@pytest.mark.slow
def test_eager_with_clean_text_speaks_it_again(standin, eager_model, short_voice, monkeypatch):
    loaded = load(standin, text="clean")
    mute = Mute(loaded, monkeypatch, "Pay", takes=1)
    assert all(tokens_of(loaded, THREE, short_voice))
    assert mute.seeds[0] == 1 != mute.seeds[1]


@pytest.fixture(scope="module")
def breeze(breeze_standin):
    return load_standin(breeze_standin, "breeze-tts-2", text="clean")


@pytest.mark.parametrize("silent_takes", [1, 2])
def test_breeze_speaks_it_again_and_then_fails(breeze, monkeypatch, silent_takes):
    choose_frame, takes = Generation.choose_frame, []

    def ending_at_once(generation, *arguments):
        if generation not in takes:
            takes.append(generation)
        return None if len(takes) <= silent_takes else choose_frame(generation, *arguments)

    fields = {"input": "Pay $5.", "seed": 1, "max_tokens": 4}
    first_take = samples_of(breeze, fields)
    monkeypatch.setattr(Generation, "choose_frame", ending_at_once)
    if silent_takes == 1:
        assert samples_of(breeze, fields) not in (b"", first_take)
    else:
        with pytest.raises(SpeechError, match=LOST):
            samples_of(breeze, fields)
    assert len(takes) == 2


def test_chunks_after_the_requests_own_limit_are_cut_and_not_lost(breeze):
    assert utterance(breeze, THREE | {"max_tokens": 1}).collect().finish_reason == "length"


def test_any_other_model_fails_too(piper, monkeypatch):
    from kitten_speech.models.piper.engine import PiperEngine

    sentences = PiperEngine.sentences

    def losing_one(engine, text, *arguments):
        return [] if "Pay" in text else sentences(engine, text, *arguments)

    monkeypatch.setattr(PiperEngine, "sentences", losing_one)
    with pytest.raises(SpeechError, match=LOST):
        piper.speak(THREE["input"])
