import pytest
from support import script

from kitten_speech.models.phoneme.clauses import cut_at_clauses

pytestmark = pytest.mark.unit

REST = "the old keeper climbed the stairs to watch the ships"


def parts(text, before=0):
    [[passage]] = script(text, model="kokoro")
    found = list(cut_at_clauses(passage.text, str(passage.written), before))
    assert " ".join(found) == passage.text
    return found


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (f"When the sun set, {REST}.", "When the sun set,"),
        (f"Well, when the sun set; {REST}.", "Well, when the sun set;"),
        (f"It cost $1,250,000.50, so {REST}.", "cents,"),
        (f"On Monday, January 5, 2020, {REST}.", "twenty twenty,"),
        (f"Call one of us at 555-123-4567 before {REST}, if you can do so.", "ships,"),
        (f"After two thousand, three hundred days {REST}, as he always did.", "ships,"),
        (f"Like Martin Luther King, Jr., {REST}.", "junior,"),
        (f"He said [well then, well now](/w\u025bl, w\u025bl/) as {REST}: all of them at once.", "ships:"),
    ],
)
def test_a_long_first_sentence_is_cut_after_its_first_clause(text, first):
    assert parts(text)[0].endswith(first)


@pytest.mark.parametrize("text", ["When the sun set, he climbed the stairs.", f"{REST}.", f"Yes, {REST}, too."])
def test_a_short_sentence_or_clause_is_not_cut_off(text):
    assert len(parts(text)) == 1


def test_the_parts_grow_with_the_text_before_them():
    text = "He climbed the stairs" + ", and he climbed again" * 12 + "."
    assert [part.count("climbed") for part in parts(text)] == [1, 3, 9]
    assert len(parts(text, before=100)) == 1
