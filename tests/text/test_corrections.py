"""What users decide themselves: a lexicon, pronunciations and SSML in the text, and who speaks."""

import pytest
from support import chunks, script, shown

from kitten_speech.core.job import Job
from kitten_speech.errors import LoadError, RequestError
from kitten_speech.models import catalog
from kitten_speech.text.passage import Pause, VoiceChange

IPA = "ʃɪvˈɔːn"
LEXICON = f"""# format: 1
# Names
Siobhan = shiv-awn
Siobhan = /{IPA}/
SQL = sequel
SQL Server = the database
US = you ess = match-case
C++ = see plus plus
W3C = W 3 C
Yahoo! Mail = yahoo mail
don = dawn
東京 = とうきょう
"""


@pytest.fixture
def lexicon(tmp_path):
    def write(content=LEXICON, encoding="utf-8"):
        path = tmp_path / f"lexicon{len(list(tmp_path.iterdir()))}.txt"
        path.write_bytes(content.encode(encoding))
        return str(path)

    return write


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Ask **SIOBHAN** about sql.", "Ask shiv-awn about sequel."),
        ("It is Siobhan's SQL\nServer.", "It is shiv-awn's the database."),
        ("MySQL and SQLite stay.", "MySQL and SQLite stay."),
        ("The US told us.", "The you ess told us."),
        ("Use C++ at the W3C.", "Use see plus plus at the W three C."),
        ("So don't, Don.", "So don't, dawn."),
        ("Say (((SQL))) <laugh>.", "Say (((sequel))) <laugh>."),
        ("私は東京に行く。", "私はとうきょうに行く。"),
    ],
)
def test_a_lexicon_respells_whole_words(lexicon, text, wanted):
    assert chunks(text, lexicon=lexicon()) == chunks(iter(text), lexicon=lexicon()) == [wanted]


def test_an_entry_may_hold_a_sentences_mark(lexicon):
    assert chunks("Try Yahoo! Mail now.", lexicon=lexicon()) == ["Try yahoo mail now."]


def test_a_phoneme_model_takes_the_ipa(lexicon):
    assert chunks("Ask Siobhan.", model="piper", lexicon=lexicon()) == [f"Ask [Siobhan](/{IPA}/)."]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ('Written,Spoken\r\nCafé,"kaf, ay"\r\n,\r\n', "utf-8-sig"),
        ("sep=;\nword;pronunciation;case\nCafé;kaf, ay;\n", "cp1252"),
        ("notes;Spoken;Written\nchecked;kaf, ay;Café\n", "utf-8"),
        ("Cafe\u0301\tkaf, ay\n", "utf-16"),
        ("\n  Café=kaf, ay  \n\n", "utf-8"),
    ],
)
def test_a_lexicon_as_people_save_it(lexicon, content, encoding):
    assert chunks("A café.", lexicon=lexicon(content, encoding)) == ["A kaf, ay."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a = b\nSiobhan shivawn", "line 2 .* not a written form"),
        ("a = b\nA = c", "line 2 .* another way"),
        ("a,b,c", "only match-case"),
        ("a = /b", "one slash at each end"),
        ("# format: 2\na = b", "reads format 1"),
        ('{"a": "b"}', "JSON"),
        ("a = " + "b" * 201, "too long"),
    ],
)
def test_a_bad_lexicon_is_refused(lexicon, content, message):
    with pytest.raises(LoadError, match=message):
        chunks("Hi.", lexicon=lexicon(content))


def test_a_lexicon_needs_clean_text(lexicon):
    assert catalog.parse_options({"lexicon": lexicon()}).text == "clean"
    with pytest.raises(LoadError, match="needs text clean"):
        catalog.parse_options({"lexicon": lexicon(), "text": "reference"})
    with pytest.raises(LoadError, match="cannot read the lexicon"):
        chunks("Hi.", lexicon="missing.txt")


@pytest.mark.parametrize(
    "text", [f"Hi [Siobhan](/{IPA}/).", 'Hi <phoneme alphabet="ipa" ph="ʃɪv.\'ɔ:n">Siobhan</phoneme>.']
)
def test_a_pronunciation_or_else_the_written_word_and_a_warning(text):
    for model, wanted, warnings in (("piper", f"Hi [Siobhan](/{IPA}/).", 0), ("kitten-tts-2", "Hi Siobhan.", 1)):
        job = Job()
        [[passage]] = script(f"{text} {text}", model=model, job=job)
        assert (shown(passage), passage.written) == (f"{wanted} {wanted}", "Hi Siobhan. Hi Siobhan.")
        assert len(job.warnings) == warnings


def test_a_link_to_a_folder_is_no_pronunciation():
    assert chunks("See [the docs](/docs/) and [more](/café/).", model="piper") == ["See the docs and more."]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            '<?xml version="1.0"?><speak version="1.1"><p><s>One</s><s>Two</s></p><p>Three</p></speak>',
            "One. Two. Three.",
        ),
        ("It was <s>bad</s> good", "It was good."),
        ('The <sub alias="World &amp; Web 2">W&amp;W</sub>', "The World and Web two."),
        ("H<sub>2</sub>O", "H two O."),
        ('Spell <say-as interpret-as="characters">cab12</say-as>', "Spell C A B one two."),
        ("Code <say-as interpret-as='digits'>120</say-as>", "Code one two zero."),
        ('Count <say-as interpret-as="cardinal">1984</say-as>', "Count one thousand nine hundred and eighty four."),
        ('Came <say-as interpret-as="ordinal">3</say-as>', "Came third."),
        ('On <say-as interpret-as="date" format="dmy">10/6/2005</say-as>', "On the tenth of june two thousand five."),
        ('At <say-as interpret-as="telephone">55 10</say-as>', "At five five, one zero."),
        ('For <say-as interpret-as="currency">$5</say-as>', "For five dollars."),
    ],
)
def test_ssml(text, wanted):
    assert chunks(text) == [wanted]


def test_another_phoneme_alphabet_is_refused():
    with pytest.raises(RequestError, match="Allowed: ipa"):
        chunks('<phoneme alphabet="x-sampa" ph="SIv">Siobhan</phoneme>')


def test_a_change_of_voice_changes_the_language_and_ends_the_emotion():
    text = "[sad] I have 3 [voice:German]: Ich habe 3. [pause:1s] [Voice: luna] So 3. Not `[voice:x]`."
    assert chunks(text) == [
        "[sad] I have three.",
        VoiceChange("German"),
        "Ich habe drei.",
        Pause(1),
        VoiceChange("luna"),
        "So three. Not voice:x.",
    ]


def test_an_unknown_voice_is_refused_before_the_first_step_of_a_book():
    with pytest.raises(RequestError, match="Did you mean Luna"):
        next(iter(script("A long night.\n\n" * 5000 + "[voice:Lunna] Hi.")))


def test_reference_text_has_none_of_this():
    assert chunks("[voice:Nobody] Hi.", text="reference") == ["Voice: Nobody, Hi."]
