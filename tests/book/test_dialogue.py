# ruff: noqa: RUF001
import pytest

from kitten_speech.book.dialogue import quotations, with_dialogue_voice
from kitten_speech.book.plan import plan
from kitten_speech.documents.announcements import announced
from kitten_speech.documents.chapters import chapters_of
from kitten_speech.documents.plain import read_markdown

pytestmark = pytest.mark.unit
# Braces stand around what is quoted, and a bar between paragraphs.
CASES = """
{"Go,"} he said. {"Now."}
{“Go,”} he said, {“and don’t say ‘no’ again.”}
{"Go",} he said to the 6'2" man with a 5" nail.
{"Take a 5" nail,"} he said. {"Room 5"} was shut.
He said—{"Wait—"} and left.
{‘Don’t take the boys’ hats,’} said James’ aunt. {‘They’re goin’ cheap.’}
{'It's the dogs' turn,'} she said. It wasn't the cats' turn.
’Twas the ’90s, and rock ’n’ roll was the girls’ joy.
'Twas the '90s, and rock 'n' roll got 'em the girls' vote.
{'Tis true,'} he said. {'Get 'em out.'}
The {‘home’} of the boys’ team was {‘Kings’} to us.
{‘He said “go”’} was all.
{« Bonjour ! »} dit-il. {«Ça va ?»}
{„Komm her“,} sagte er. {„Sag ‚ja‘ dazu.“} Gut.
{»Komm her«,} sagte er. {»Jetzt.«} Gut.
{„Chodź”} – powiedział. {”Kom”,} sa han.
他说：{“你好。”}她说{「はい」}と。
He began. {“First this.}|{“Then that.}|{“And last.”} He sat.|All was still.
{"First this.}|{"And last."} He sat.
{‘First the boys’ hats.}|{‘And last.’} He sat.
{„Erst dies.}|{Dann das.}|{Und Schluss.“} Er ging.
{« D’abord ceci.}|{» Puis cela. »} Il partit.
{“It has no end.}|He sat down.|{“Hello,”} she said.
A stray ‘mark ends nothing.|The boys’ hats fell.
"""


@pytest.mark.parametrize("case", CASES.strip().split("\n"))
def test_quotations_are_found(case):
    paragraphs = case.replace("{", "").replace("}", "").split("|")
    marked = []
    for text, quoted in zip(paragraphs, quotations(paragraphs), strict=True):
        for start, end in reversed(quoted):
            text = f"{text[:start]}{{{text[start:end]}}}{text[end:]}"
        marked.append(text)
    assert "|".join(marked) == case


def spoken(text):
    [chapter] = plan(with_dialogue_voice(announced(chapters_of(read_markdown(text)), "en"), "Luna"), speed=1)
    return [(part.voice, part.input) for part in chapter.parts]


def test_the_narrator_goes_on_after_a_quotation_and_keeps_the_headings():
    assert spoken('# The "Inn"\n\nHe called it "home" and left.\n\n[voice:Leo] [sad] Then: "Alas." So.') == [
        *[("", 'The "Inn"'), ("", "He called it,"), ("Luna", '"home",'), ("", "and left.")],
        *[("Leo", "[sad] Then:"), ("Luna", '[sad] "Alas."'), ("Leo", "[sad] So.")],
    ]


def test_a_quotation_keeps_a_voice_that_the_text_gives_it():
    assert spoken('[voice:Leo] "Mine," [voice:] he said. "Hers."') == [
        ("Leo", '"Mine,"'),
        ("", "he said."),
        ("Luna", '"Hers."'),
    ]


def test_the_announcement_of_a_note_is_the_narrators():
    assert spoken('A cart.[^1]\n\n[^1]: Or "wain".')[1:] == [
        ("", "Note on “A cart”."),
        ("", "Or,"),
        ("Luna", '"wain".'),
    ]
