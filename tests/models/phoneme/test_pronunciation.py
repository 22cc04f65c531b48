"""The step between English words and phonemes, judged by the phonemes that the models are given."""

import functools
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from support import chunks, run_cli
from train_homographs import EVERYDAY, read_everyday, read_labelled, train

from kitten_speech import Speaker, SpeechError
from kitten_speech.batch.manifest import Row
from kitten_speech.batch.settings import BatchSettings, ResumeKeys
from kitten_speech.core.request import Request
from kitten_speech.errors import LoadError
from kitten_speech.models.phoneme import espeak
from kitten_speech.models.phoneme.network import Network, Output
from kitten_speech.models.resolve import configure
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.pipeline.preview import preview
from kitten_speech.text.pronounce import data_files
from kitten_speech.text.pronounce.homographs import readings, trained_weights

DATA = Path(__file__).with_name("data")
UNSEEN = list(read_labelled(DATA / "unseen-homographs.txt"))
AMERICAN, BRITISH = {"model": "kitten-nano"}, {"model": "piper"}  # its default voice has espeak's British phonemes


@functools.cache
def configured(**options):
    return configure(None, options)


@functools.cache
def said(text, /, voice=None, **options):
    model = configured(**options or AMERICAN)
    return " ".join(preview(prepare(Request.parse({"input": text, "voice": voice}), model), model, phonemes=True))


def words_of(phonemes):
    return regex.findall(r"\w+", phonemes)


@pytest.mark.parametrize(
    ("options", "accent"),
    [
        (AMERICAN, "american"),
        (BRITISH, "british"),
        ({"model": "kokoro", "voice": "af_heart"}, "american"),
        ({"model": "kokoro", "voice": "bf_emma"}, "british"),
    ],
)
def test_nine_in_ten_unseen_sentences_have_the_right_reading(options, accent):
    right = 0
    for name, sentence in UNSEEN:
        word = next(word for word in words_of(sentence.lower()) if name in {r.name for r in readings().get(word, [])})
        heard = [each.removesuffix("ɹ") for each in words_of(said(sentence, **options))]
        sounds = {
            each.name: said(f'<phoneme ph="{getattr(each, accent)}">x</phoneme>', **options)
            for each in readings()[word]
        }
        right += sounds[name].rstrip(".").removesuffix("ɹ") in heard
    print(f"{options}: {right} of {len(UNSEEN)}, {right / len(UNSEEN):.1%}")
    assert right >= 0.9 * len(UNSEEN)


def test_the_unseen_sentences_are_not_trained_on():
    assert not {sentence for _, sentence in UNSEEN} & {sentence for _, sentence in read_labelled(EVERYDAY)}


def test_the_shipped_weights_fit_the_tables_and_the_features():
    examples = list(read_everyday())
    right = [trained_weights().choose(each.context).name == each.reading for each in examples]
    assert np.mean(right) > 0.98, "Run tools/train_homographs.py."
    assert set(trained_weights().sense) <= {each.name for listed in readings().values() for each in listed}


def test_training_learns_a_sense_from_its_sentences():
    examples = [each for each in read_everyday() if each.reading.startswith(("bass", "close"))]
    weights = train(examples[::2])
    assert np.mean([weights.choose(each.context).name == each.reading for each in examples[1::2]]) > 0.75


def test_weights_of_another_format_are_refused(tmp_path):
    (tmp_path / "weights.json").write_text('{"format": 2}')
    with pytest.raises(LoadError, match="has format 2"):
        data_files.read_trained(tmp_path / "weights.json")


@pytest.mark.parametrize(
    ("text", "american", "british"),
    [
        ("Please close the door.", "plˈiːz klˈoʊz ðə dˈɔːɹ.", "plˈiːz klˈəʊz ðə dˈɔː."),
        ("I read it last year.", "aɪ ɹˈɛd ɪt lˈæst jˈɪɹ.", "aɪ ɹˈɛd ɪt lˈast jˈiə."),
        ("Don't tear it.", "dˈoʊnt tˈɛɹ ɪt.", "dˈəʊnt tˈeəɹ ɪt."),
        ("She records the record's hiss.", "ɹɪkˈɔːɹdz ðə ɹˈɛkɚdz", "ɹɪkˈɔːdz ðə ɹˈɛkɔːdz"),
        ("An object, the object.", "ɐn ˈɑːbdʒɛkt, ðɪ ˈɑːbdʒɛkt.", "ɐn ˈɒbdʒɛkt, ðɪ ˈɒbdʒɛkt."),
        ("PLEASE CLOSE THE DOOR.", "klˈoʊz", "klˈəʊz"),
        ("# Further Reading", "ɹˈiːdɪŋ", "ɹˈiːdɪŋ"),
        ("She was upset.", "ʌpsˈɛt", "ʌpsˈɛt"),
        ("You are excused.", "ɛkskjˈuːzd", "ɛkskjˈuːzd"),
        ("Nike in Tucson.", "nˈaɪki ɪn tˈuːsˌɑːn.", "nˈaɪki ɪn tˈuːsˌɒn."),
        ("Joaquín's Chopin, NIKE's Chopins.", "wˌɑːkˈiːnz ʃˈoʊpæn, nˈaɪkiz ʃˈoʊpænz.", "wˌɑːkˈiːnz ʃˈəʊpan"),
        ("Mary of Birmingham.", "mˈɛɹi", "mˈeəɹi ɒv bˈɜːmɪŋəm."),
    ],
)
def test_homographs_and_names_in_both_accents(text, american, british):
    assert american in said(text, **AMERICAN)
    assert british in said(text, **BRITISH)


@pytest.mark.parametrize(
    ("text", "usual"),
    [
        ("IT HAD BEEN AN OLD JOKE.", "It had been an old joke."),
        ("IT IS A DOG, and I'M SURE IT'S OUR DOG.", "It is a dog, and I'm sure it's our dog."),
        ("She said that it was a BIG RED box.", "She said that it was a big red box."),
        ("WHO ARE YOU? TELL US, TOM.", "Who are you? Tell us, Tom."),
        ("WHO did that?", "Who did that?"),
        ("US OR THEM.", "Us or them."),
        ("I AM HERE.", "I am here."),
        ("DON'T GO.", "Don't go."),
        ("Take this OR that, and that's IT!", "Take this or that, and that's it!"),
        ("Nooo, that is sooo goood.", "No, that is so good."),
    ],
)
def test_words_in_capitals_are_words(text, usual):
    assert said(text) == said(usual)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("She works for the WHO.", "dˌʌbəljuːˌeɪtʃˈoʊ"),
        ("WHO officials met.", "dˌʌbəljuːˌeɪtʃˈoʊ"),
        ("THE US ARMY CALLED THE FBI.", "ðə jˌuːˈɛs ˈɑːɹmi kˈɔːld ðɪ ˌɛfbˌiːˈaɪ"),
        ("Ask our IT team at 10 AM.", "ˌaɪtˈiː tˈiːm æt tˈɛn ˌeɪˈɛm"),
        ("Two CEOs and the EPA's LEDs.", "sˌiːˌiːˈoʊz ænd ðɪ ˌiːpˌiːˈeɪz ˌɛlˌiːdˈiːz"),
        ("A GIF from the NCAA.", "ɡˈɪf fɹʌmðɪ ˌɛnsˌiːˌeɪˈeɪ"),
        ("NASA and NATO.", "nˈæsɐ ænd nˈeɪɾoʊ"),
        ("US TROOPS GIVE US TIME.", "jˌuːˈɛs tɹˈuːps ɡˈɪv ˌʌs"),
        ("PLAN A FAILED.", "plˈæn ˈeɪ"),
        ("Take a vitamin A supplement.", "ˈeɪ sˈʌplɪmənt"),
        ("Shh! Shhhh-shh.", "ʃʃ! ʃʃ ʃʃ."),
        ("Mmm, psst, brr.", "mmm, pst, bˈɜːɹ."),
        ("Use SSH and HM Revenue.", "ˌɛsˌɛsˈeɪtʃ ænd ˌeɪtʃˈɛm"),
        ("Get 'em out o' th' way.", "əm ˈaʊt ə ðə"),
        ("At th' end of th' road, th'other one.", "ðɪ ˈɛnd ʌv ðə ɹˈoʊd, ðˈʌðɚ"),
        ("W-w-what? P-please, I c-can't.", "wə wə wˈʌt? pə plˈiːz, aɪ kə kˈænt."),
        ("Th-that's wha-what.", "ðə ðæts wʌ wˈʌt."),
        ("A t-test, a T-shirt and a co-conspirator.", "tˈiːtˈɛst, ɐ tˈiːʃˈɜːt ænd ɐ kˈoʊkən"),
    ],
)
def test_letters_and_sounds(text, wanted):
    assert wanted in said(text)


@pytest.fixture
def lexicon(tmp_path):
    def write(content):
        (tmp_path / "lexicon.txt").write_text(content)
        return str(tmp_path / "lexicon.txt")

    return write


@pytest.mark.parametrize(
    ("respelling", "wanted"),
    [
        ("shiv-AWN", "ʃɪvˈɔːn"),
        ("SHIV-awn", "ʃˈɪvɔːn"),
        ("shivAWN", "ʃɪvˈɔːn"),
        ("shiv AWN", "ʃˈɪv ˈɔːn"),
        ("her-MY-uh-nee", "hɚmˈaɪəni"),
        ("KYOO-bit", "kjˈuːbɪt"),
        ("AY-oh-TAIR-uh", "ˌeɪoʊtˈɛɹə"),
        ("I-van", "ˈaɪvæn"),
        ("my-SQL", "maɪˌɛskjˌuːˈɛl"),
        ("IBM", "ˌaɪbˌiːˈɛm"),
    ],
)
def test_capitals_in_a_respelling_mark_the_stress(lexicon, respelling, wanted):
    options = AMERICAN | {"lexicon": lexicon(f"Name = {respelling}")}
    assert said("We asked Name about it.", **options) == f"wiː ˈæskt {wanted} ɐbˈaʊt ɪt."
    assert said(f'<sub alias="{respelling}">Other</sub>', **options) == f"{wanted}."
    assert chunks("Ask Name.", **options) == [f"Ask {respelling}."]


def test_kokoro_is_given_a_vowel_in_a_hush_and_a_hum():
    assert said("Shh! Mmm.", model="kokoro") == "ʃˈʌʃ! ˈʌmm."


def test_a_respelling_has_its_stress_in_another_language():
    assert said('Es <sub alias="te-LE-fo-no">x</sub>.', model="kokoro", voice="ef_dora").endswith("telˈefono.")


def test_the_users_own_pronunciation_wins(lexicon):
    options = {"model": "kokoro", "lexicon": lexicon("Nike = /nˈaɪk/")}
    assert said("Please [close](/klˈoʊs/) the Nike [box](/ˈæksɪdənt/).", **options) == "plˈiz klˈOs ðə nˈIk ˈæksɪdənt."


@pytest.mark.parametrize("options", [AMERICAN, BRITISH])
def test_reference_text_is_left_to_espeak(options):
    assert regex.search("klˈ.ʊs ðə nˈaɪk ", said("Please close the Nike store.", text="reference", **options))


@pytest.mark.parametrize(("voice", "language", "column"), [("af_heart", "en-us", 1), ("bf_emma", "en-gb", 2)])
def test_kokoros_phonemes_are_three_times_as_close_to_misakis_as_espeaks(voice, language, column):
    rows = [line.split("\t") for line in (DATA / "misaki.tsv").read_text().splitlines()[1:]]
    espeaks = sum(Levenshtein.distance(espeak.phonemes(row[0], language), row[column]) for row in rows)
    ours = sum(Levenshtein.distance(said(row[0], model="kokoro", voice=voice), row[column]) for row in rows)
    print(f"{voice}: {ours} edits, and espeak {espeaks}, in {sum(len(row[column]) for row in rows)} symbols")
    assert ours < espeaks / 3


@pytest.mark.slow
def test_kokoro_is_given_every_symbol_the_makers_style_row_and_a_streams_readings(kokoro_weights):
    vocabulary = json.loads((kokoro_weights / "kokoro/tokenizer.json").read_bytes())["model"]["vocab"]
    symbols = {number: symbol for symbol, number in vocabulary.items()}
    styles = np.fromfile(kokoro_weights / "kokoro/voices/af_heart.bin", "<f4").reshape(-1, 256)
    text = "We sat by the lake all through the little hours, and the bass, which we had caught, got away."
    with Speaker("kokoro", weights=kokoro_weights) as kokoro, patch.object(Network, "__call__") as network:
        network.side_effect = lambda *arguments: Output(1000, None, iter([np.ones(1000, np.float32)]))
        kokoro.speak(text)
        list(kokoro.stream(text))
        phonemes = kokoro.phonemes(text)
    whole, *clauses = (call.args[0] for call in network.call_args_list)
    assert "".join(map(symbols.get, whole["input_ids"][0][1:-1])) == phonemes
    assert np.array_equal(whole["style"][0], styles[len(phonemes) - 1])
    assert len(clauses) > 1 and "bˈæs" in "".join(symbols[each] for feeds in clauses for each in feeds["input_ids"][0])


def test_a_speaker_gives_the_phonemes_that_the_command_prints(piper, small_models):
    text = "Please close the door. [pause:1s] It costs $5."
    printed = run_cli("text", text, "--phonemes", "--model", "piper", "--weights", small_models).out
    assert piper.phonemes(text) + "\n" == printed and "klˈəʊz" in printed and "\n[pause:1s]\n" in printed
    with pytest.raises(SpeechError, match="nothing to speak"):
        piper.phonemes("...")


def test_words_keep_their_spelling_and_their_order_in_time(piper):
    text = "Shh, I r-read the WHO's close-up of Joaquin's OLD record."
    words = piper.speak(text, seed=1).words
    assert [word.word for word in words] == [text[word.offset : word.offset + word.length] for word in words]
    assert " ".join(word.word for word in words) == text
    assert all(word.end - word.start > 0.03 for word in words)
    assert [word.start for word in words] == sorted(word.start for word in words)


def test_only_rows_that_sound_different_have_new_keys(small_models):
    def has_a_new_key(text, /, **options):
        model = configure(small_models, options)
        row = Row("row", prepare(Request.parse({"input": text}), model))
        keys = ResumeKeys([model], BatchSettings("wav", None))
        with patch.object(type(model.family), "pronunciation_version", return_value=None):
            old = keys.key(row)
        return not keys.matches(row, old)

    assert has_a_new_key("Hello. Please close the door.", model="piper")
    assert has_a_new_key('<sub alias="shiv-AWN">Hello</sub>', model="piper")
    assert not has_a_new_key("Hello there, Mary.", model="piper")
    assert not has_a_new_key("Please close the door.", model="piper", text="reference")
    assert has_a_new_key("Hello there.", model="kokoro")


PARTS = ["close", "READ", "IT", "A", "WHO", "Nike", "s", "th", "shh", "b", "but", "Éé", "İ", "ß", "5", "I", "ooo"]
MARKS = [" ", " ", "-", "'", "’", ", ", ". ", '"', "? ", ""]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(MARKS)), min_size=1, max_size=8))
def test_no_stand_in_for_a_neighbour_is_spoken(parts):
    text = "".join(part + mark for part, mark in parts) + " end"
    phonemes = espeak.phonemes(espeak.pronounced(text, "en-us"), "en-us")
    assert "bˈɑːb" not in phonemes and "ˈænə" not in phonemes and phonemes.endswith("ˈɛnd")
