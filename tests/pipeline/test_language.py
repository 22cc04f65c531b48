"""A request's or a document's language chooses its voice."""

import json

import pytest
from commands import Commands, run_here
from sample_books import epub_of, word_of, written

from kitten_speech import SpeechError
from kitten_speech.core.request import Request
from kitten_speech.documents.read import read_input
from kitten_speech.errors import RequestError
from kitten_speech.models.resolve import configure
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.server.service import Service
from kitten_speech.voices.resolver import VoiceResolver

GERMAN, ENGLISH = "Die Fähre kam um 8 Uhr an.", "The ferry came in at 8, and that was it."


def voice_of(model, **fields):
    voice = prepare(Request.parse({"input": "A", **fields}), configure(None, {"model": model})).voice
    return voice.name, voice.language


@pytest.mark.parametrize(
    ("model", "fields", "wanted"),
    [
        ("kitten-tts-2", {"language": "de"}, ("German", "de")),
        ("kitten-tts-2", {"language": "deu"}, ("German", "de")),
        ("kitten-tts-2", {"language": "Chinese"}, ("Chinese", "zh")),
        ("kitten-tts-2", {"language": "zh-Hans-CN"}, ("Chinese", "zh")),
        ("kitten-tts-2", {"language": "es_MX"}, ("Spanish", "es-MX")),
        ("kitten-tts-2", {"language": "Auto", "voice": "French"}, ("French", "fr")),
        ("kitten-tts-2", {"language": "ja"}, ("Bruno", "ja")),
        ("kitten-tts-2", {"language": "nl", "voice": "luna"}, ("Luna", "nl")),
        ("kokoro", {"lang_code": "e"}, ("ef_dora", "es")),
        ("kokoro", {"lang_code": "a"}, ("af_heart", "en")),
        ("kokoro", {"lang_code": "b"}, ("bf_alice", "en-GB")),
        ("kokoro", {"language": "en", "voice": "bf_emma"}, ("bf_emma", "en-GB")),
        ("kokoro", {"language": "pt-BR", "lang_code": "a"}, ("pf_dora", "pt")),
    ],
)
def test_a_language_chooses_a_voice(model, fields, wanted):
    assert voice_of(model, **fields) == wanted


@pytest.mark.parametrize(
    ("model", "fields", "message"),
    [
        ("kitten-tts-2", {"language": "de", "voice": "Bruno"}, "Bruno does not speak German.* use German"),
        ("kokoro", {"lang_code": "f", "voice": "af_sky+ff_siwis"}, "does not speak French"),
        ("kokoro", {"language": "de"}, "no voice for German. Allowed: en, es, fr, hi, it, pt. Models .* kitten-tts-2"),
        ("kokoro", {"language": "Elvish"}, "'Elvish' is not known"),
        ("kokoro", {"lang_code": 5}, "language"),
    ],
)
def test_a_voice_that_does_not_speak_it_is_refused(model, fields, message):
    with pytest.raises(RequestError, match=message):
        voice_of(model, **fields)


def test_a_clone_takes_the_language_and_another_tags_voice_keeps_its_own():
    class WithAda(VoiceResolver):
        def named(self, name, capabilities):
            return object() if name == "Ada" else None

    request = Request.parse({"input": "Ja. [voice:Ada] Nein. [voice:Luna] Yes.", "language": "de"})
    prepared = prepare(request, configure(None, {}), WithAda())
    assert {name: voice.language for name, voice in prepared.named_voices.items()} == {"Ada": "de", "Luna": "en"}


def test_a_language_that_the_default_model_lacks_chooses_piper():
    assert [configure(None, {}, language=each).info.name for each in ("de", "pl")] == ["kitten-tts-2", "piper"]


def epub_in(folder, language, text):
    metadata = f'<dc:language xmlns:dc="http://purl.org/dc/elements/1.1/">{language}</dc:language>'
    return epub_of(folder / "a.epub", {"a.xhtml": f"<p>{text}</p>"}, metadata)


def test_each_format_tells_its_language(tmp_path):
    def language(path):
        return read_input(path, None, parse_html=True)[2]

    def run(text, language):
        return f'<w:r><w:rPr><w:lang w:val="{language}"/></w:rPr><w:t>{text}</w:t></w:r>'

    assert language(written(tmp_path, "a.html", f'<html lang="de-AT"><p>{GERMAN}')) == "de-AT"
    assert language(word_of(tmp_path / "a.docx", f"<w:p>{run('Hi.', 'en-US')}{run(GERMAN, 'de-DE')}</w:p>")) == "de-DE"
    assert language(epub_in(tmp_path, " DE ", GERMAN)) == "de"
    assert language(epub_in(tmp_path, "en-GB", ENGLISH)) == "en"
    for template in ("en", "und", "x-unknown", ""):
        assert language(epub_in(tmp_path, template, GERMAN)) == ""


def test_a_documents_language_chooses_the_voice_unless_the_user_names_another(tmp_path):
    def run(*arguments):
        return run_here(*arguments, epub_in(tmp_path, "de", GERMAN), cwd=tmp_path)

    assert "um acht Uhr" in run("text", "-f").err
    assert "so its voice is German" in run("book", "--list").err
    assert "um eight Uhr" in run("text", "--language", "en", "-f").err
    for command in (["book", "--voice", "Bruno"], ["say", "--model", "kokoro", "-f"]):
        done = run(*command)
        assert (done.status, "is in German" in done.err, "--language" in done.err) == (2, True, True)


def test_a_language_that_changes_nothing_speaks_no_row_again(small_models, tmp_path):
    command = Commands(tmp_path, small_models)
    (tmp_path / "rows.jsonl").write_text(json.dumps({"id": "a", "input": "On 3/4/2025."}))
    counts = [
        command("batch", "rows.jsonl", "-o", "out", *more).counts
        for more in ([], ["--language", "en"], ["--language", "en-GB"])
    ]
    assert counts == [(1, 0), (0, 1), (1, 0)]


def test_python_takes_a_language(piper):
    assert piper.speak("Hi.", language="en", seed=1).samples.tobytes() == piper.speak("Hi.", seed=1).samples.tobytes()
    with pytest.raises(SpeechError, match="no voice for German"):
        piper.speak("Hallo.", language="de")


def test_the_server_takes_a_language(server, hi):
    reply = server.speak(lang_code="a", voice="alloy")
    assert (reply.content, reply.headers.get("x-ignored")) == (hi, None)
    refusal = server.speak(language="de")
    assert (refusal.status_code, "no voice for German" in refusal.text) == (400, True)
    with server.websocket(language="German") as connection:
        assert "no voice for German" in connection.until("error")[-1]["message"]


def test_a_server_takes_the_first_model_that_speaks_the_language():
    service = Service.__new__(Service)
    service.supervisors = {name: configure(None, {"model": name}) for name in ("piper", "kokoro")}
    service.usable_supervisor = lambda model: model
    asked = [
        {"language": "en"},
        {"lang_code": "e", "model": "tts-1", "voice": "nova"},
        {"language": "es", "model": "piper"},
    ]
    assert [service.route(fields)[0] for fields in asked] == ["piper", "kokoro", "piper"]
