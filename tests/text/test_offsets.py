"""A word knows where it stands in the input, whole or arriving."""

import re

import pytest
from support import chunks, placed_words

from kitten_speech.text.passage import Pause, VoiceChange


def marked(text, source, /, **options):
    """Put each word's place between guillemets."""
    for word in reversed(list(placed_words(source, **options))):
        start, end = word.offset, word.offset + word.length
        text = f"{text[:start]}«{text[start:end]}»{text[end:]}"
    return text


@pytest.mark.parametrize(
    "wanted",
    [
        "# «Go»\r\n\r\n«go» **«go»**, *«go»*\r\n«go.»",
        "[«a»](a 'a') «a» ![«a»](a) «a» `«a»` `` «a» `` <«http://a.example»> «a»",
        "«AT&amp;T» «&quot;so&quot;» «caf&eacute;» «un**tied»** «\\#1»",
        "---\ntitle: no\n---\n<think>no. No</think>«no» <!-- no --> «no» ~~no~~ «no» <del>no</del> «no»",
        "😀 «ﬁne» «cafe\u0301» «so\u00adft» \x1b[1m«red»\x1b[0m\t«𝐁𝐨𝐥𝐝»",
        "«1». «one»\n«1». «two»\n«1». «one»",
        '<ol>«<li>»«li»</li></ol><p title="p">«p» <img src="a b" alt="«a» «b&amp;c»"></p>',
        "| «a» | «b» |\n|---|---|\n| «b» | «a» |\n\n> > «a»\n> «a»\n\n```py\n«py» «py»\n```",
        "[sad] «sad» <laugh> «laugh» [pause:1s] «pause» [voice:Luna] «Luna» (((«so» «so»)))",
        '<sub alias="Dr Who">«Dr»</sub> [«a»](/ə/) <say-as interpret-as="characters">«as»</say-as> $«x^2»$ «x»',
        "«It» «cost» «$5» «million» «on» «3/4/2020.»[1] «Take» «3»«*»«4» สวัสดี «now.»",
        "«你»«好。»«再»«见»",
    ],
)
def test_each_word_has_its_own_place(wanted):
    text = re.sub("[«»]", "", wanted)
    voice = "Chinese" if "好" in text else ""
    assert marked(text, text, voice=voice) == marked(text, iter(text), voice=voice) == wanted


def test_reference_text_has_places_too():
    assert marked("[sad] It is\r\n$5.", "[sad] It is\r\n$5.", text="reference") == "[sad] «It» «is»\r\n«$5.»"


def test_places_hold_across_the_pieces_of_a_long_text():
    text = "".join(
        f"A *w{'abcdefg'[number % 7]}* &amp; so. <!-- {'x' * 400} -->{' ' * 400}\n\n" for number in range(100)
    )
    found = [text[word.offset : word.offset + word.length] for word in placed_words(text)]
    assert found == re.findall(r"A|w\w|&amp;|so\.", text)


@pytest.mark.parametrize("tag", ["`[pause:99s]`", "&#91;voice:Luna]", "\\[pause:1s]", '&lt;break time="1s"/>'])
def test_a_tag_in_code_or_escaped_is_text(tag):
    assert len(chunks(f"Write {tag} there.")) == 1


def test_a_tag_may_start_a_line_as_a_links_definition_does():
    assert chunks("[voice:Luna]: Hi\n\n[pause:1s]: you") == [VoiceChange("Luna"), "Hi.", Pause(1), ": You."]
