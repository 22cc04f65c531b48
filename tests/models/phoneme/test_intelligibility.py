"""A recognizer listens to Piper and Kokoro, with their real weights."""

import jiwer
import pytest
import regex
from support import (
    FIXTURES,
    start_worker,
)

from kitten_speech import Speaker
from kitten_speech.models.whisper import Whisper
from kitten_speech.verify.qualify.asr import word_errors

NUMBERS = "We sold 25 tickets on March 3 for $12.50 each, about 40% more than in 2019."
THREE_CHUNKS = FIXTURES["F5"]["input"] + (
    " The next morning the sun rose over a quiet town, and the baker opened his doors early. Children walked to school"
    " along the river, while their parents waited for the bus. By noon the market was full of people buying apples,"
    " bread and fresh fish."
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "voices"), [("piper", ["", ""]), pytest.param("kokoro", ["bf_emma", ""], marks=pytest.mark.thorough)]
)
def test_whisper_understands_what_the_worker_wrote(request, small_models, whisper, tmp_path, model, voices):
    if model == "kokoro":
        request.getfixturevalue("kokoro_weights")
    errors = words = 0
    with start_worker(small_models, model=model) as worker:
        for text, voice, segments in zip((NUMBERS, THREE_CHUNKS), voices, "13", strict=True):
            assert worker.generate({"input": text, "voice": voice, "seed": 1}, tmp_path)["segments"][0] == segments
            heard = whisper.transcribe(tmp_path / "speech.wav", "en")
            wrong, count = word_errors(text, heard)
            errors, words = errors + wrong, words + count
            print(f"{model}: {wrong} errors in {count} words: {heard}")
            assert wrong <= 0.2 * count
            assert heard.rstrip(".").endswith(text.rstrip(".").split()[-1])  # the final word is whole
    assert errors / words < 0.1


# Model-written, with no numbers, which a recognizer may write in digits.
OTHER_LANGUAGES = {
    "es": (
        "ef_dora em_alex",
        "Mi hermana compró pan y queso en el mercado del pueblo. Después caminamos juntos hasta la playa para ver el"
        " mar. Por la noche hacía mucho frío, así que volvimos temprano a casa.",
    ),
    "fr": (
        "ff_siwis",
        "Ma sœur a acheté du pain et du fromage au marché du village. Ensuite nous avons marché ensemble vers la plage"
        " pour voir la mer. Le soir il faisait très froid, alors nous sommes rentrés à la maison.",
    ),
    "it": (
        "if_sara im_nicola",
        "Mia sorella ha comprato pane e formaggio al mercato del paese. Poi abbiamo camminato insieme fino alla"
        " spiaggia per vedere il mare. La sera faceva molto freddo, quindi siamo tornati presto a casa.",
    ),
    "pt": (
        "pf_dora pm_alex",
        "Minha irmã comprou pão e queijo no mercado da cidade. Depois caminhamos juntos até a praia para ver o mar."
        " Durante a noite fazia muito frio, então voltamos cedo para casa.",
    ),
    "hi": (
        "hf_alpha hm_omega",
        "मेरी बहन ने बाजार से फल और दूध खरीदा। उसके बाद हम साथ में नदी देखने गए। रात को बहुत ठंड थी, इसलिए हम जल्दी घर लौट आए।",
    ),
}


@pytest.fixture(scope="module")
def multilingual_whisper():
    return Whisper("openai/whisper-small")  # the smaller ones write Hindi in another script


@pytest.mark.thorough
@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_whisper_understands_kokoros_other_languages(kokoro_weights, multilingual_whisper, tmp_path, language):
    voices, text = OTHER_LANGUAGES[language]
    speaker, heard = Speaker("kokoro", weights=kokoro_weights, threads=2), []
    for voice in voices.split():
        speaker.speak(text, voice=voice).save(tmp_path / "speech.wav")
        heard.append(multilingual_whisper.transcribe(tmp_path / "speech.wav", language))
    said, heard = (
        [" ".join(regex.findall(r"\w+", each.lower())) for each in texts] for texts in ([text] * len(heard), heard)
    )
    words = sum(len(each.split()) for each in said)
    print(f"{language}: {words} words, WER {jiwer.wer(said, heard):.1%}, CER {jiwer.cer(said, heard):.1%}: {heard}")
    assert jiwer.cer(said, heard) < (0.2 if language == "hi" else 0.05)
