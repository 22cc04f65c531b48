"""Words in a script that their voice cannot speak."""

from dataclasses import replace

import pytest
from support import chunks, front_end, script

from kitten_speech.core.job import Job
from kitten_speech.errors import RequestError
from kitten_speech.models import catalog
from kitten_speech.text.front_end import Script
from kitten_speech.text.pronounce import foreign

CHINESE, HINDI, RUSSIAN = "今天天气很好，我们有3个苹果。", "आज मौसम अच्छा है।", "Сегодня у нас хорошая погода."


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CHINESE, {"model": "piper"}, "Chinese script.*voice Chinese of the model kitten-tts-2.*fetch .*zh_CN-"),
        (CHINESE, {"model": "piper", "text": "reference"}, "Chinese script"),
        ("你好", {"model": "kokoro"}, "Chinese script"),
        ("我用 Python 和 Rust 写很多代码。", {"model": "kokoro"}, "Chinese script"),
        ("今日は天気がいいですね。", {"model": "kokoro"}, "Japanese script.*kitten-tts-2"),
        (HINDI, {"model": "kokoro"}, "Devanagari script.*Use the voice hf_alpha\\.$"),
        (RUSSIAN, {"model": "kokoro", "voice": "hf_alpha"}, "Cyrillic script.*voice Russian"),
        (RUSSIAN, {"model": "kyutai-tts"}, "Cyrillic script"),
        (RUSSIAN, {"model": "breeze-tts-2"}, "Cyrillic script"),
        ("Καλημέρα σε όλους", {"model": "pocket-tts"}, "Greek script"),
        ("สวัสดีครับ วันนี้อากาศดี", {}, "Thai script.*No voice is known"),
        (f"It is a very long way to go. [voice:bf_emma] {RUSSIAN}", {"model": "kokoro"}, "the voice bf_emma cannot"),
    ],
    ids=lambda each: ascii(each)[:30],
)
def test_a_text_that_is_mostly_foreign_is_refused(text, options, message):
    def chosen(source):
        return script(source, **options)

    with pytest.raises(RequestError, match=message):
        next(iter(chosen(text)))
    with pytest.raises(RequestError, match=message):
        list(chosen(iter(text)))


def test_a_long_text_is_refused_before_its_first_chunk():
    with pytest.raises(RequestError, match="Cyrillic"):
        next(iter(script("A long night.\n\n" * 400 + f"{RUSSIAN}\n\n" * 2000, model="piper")))


def test_arriving_text_is_refused_before_its_digits_are_spoken():
    with pytest.raises(RequestError, match="Chinese"):
        next(iter(script(iter(CHINESE * 3), model="piper")))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Say 你好 to her.", "Say to her."),
        ("Beijing (北京) is big.", "Beijing is big."),
        ("The word “привет” means hello.", "The word means hello."),
        ("你好！ That means hello.", "That means hello."),
        ("She wrote this on it. Всё хорошо. Then she left.", "She wrote this on it. Then she left."),
        ("It is an iPhone手机 from 「東京」。 It works.", "It is an iPhone from. It works."),
        ("Logos is λόγος in Greek, and &#20013; is not.", "Logos is in Greek, and is not."),
    ],
    ids=ascii,
)
def test_a_stray_word_is_left_out_with_a_warning_that_does_not_quote_it(text, wanted):
    for source in (text, iter(text)):
        job = Job()
        assert " ".join(chunks(source, model="piper", job=job)) == wanted
        assert job.warnings == [foreign.LEFT_OUT]


@pytest.mark.parametrize(
    ("text", "voice", "model", "kept"),
    [
        ("π", "", "piper", "Pi"),
        ("Let α, β and Δx be 5 μg or 3 Ω.", "", "piper", "α, β and delta"),
        ("Zoë, Łukasz and Nguyễn", "", "piper", "Łukasz and Nguyễn"),
        (f"{HINDI} Hello there my good friend.", "hf_alpha", "kokoro", "मौसम"),
        ("Only English here.", "hm_psi", "kokoro", "English"),
        (f"Hello. [voice:hf_beta] {HINDI}", "", "kokoro", "मौसम"),
        (CHINESE, "", "breeze-tts-2", "苹果"),
        (RUSSIAN, "Bruno", "kitten-tts-2", "погода"),
        ("[北京](/beɪˈdʒɪŋ/)", "", "piper", "[北京](/"),
        ('<phoneme ph="θɪŋ">東西</phoneme>', "", "piper", "[東西](/θɪŋ/)"),
        ('<sub alias="Beijing">北京市</sub>', "", "pocket-tts", "Beijing"),
        (f"<think>{CHINESE}</think>[Hi](https://a.example/{HINDI[:2]})", "", "piper", "Hi"),
    ],
    ids=lambda each: ascii(each)[:30],
)
def test_what_a_voice_can_speak_is_kept(text, voice, model, kept):
    job = Job()
    assert kept in " ".join(map(str, chunks(text, voice, model=model, job=job)))
    assert job.warnings == []


def test_a_lexicon_makes_a_word_speakable(tmp_path):
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("北京 = bay-jing\nМосква = /mɐˈskva/\n")
    assert chunks("北京, Москва", model="piper", lexicon=str(lexicon)) == ["Bay-jing, [Москва](/mɐˈskva/)."]
    assert chunks("北京 or Москва", model="pocket-tts", lexicon=str(lexicon)) == ["Bay-jing or."]


@pytest.mark.parametrize(("language", "text"), [("ru", RUSSIAN), ("cmn", CHINESE), ("ne", HINDI), ("", CHINESE)])
def test_a_piper_voice_speaks_the_script_of_its_language_or_any_if_that_is_unknown(language, text):
    _, entry = catalog.find("piper")
    capabilities = replace(entry.published, voices={"mine": language})
    chosen = front_end(capabilities, model="piper")
    [[passage]] = Script(text, language, chosen, Job())
    assert passage.text == text


def test_kittens_reference_text_is_left_to_its_makers():
    assert "ส" in chunks("สวัสดีครับ", text="reference")[0]


def test_the_voices_that_a_refusal_names_exist():
    for voice, model in foreign.BUILT_IN_VOICES.values():
        assert voice in catalog.find(model)[1].published.voices
