"""Numbers in sport, which look like ranges, fractions and decimals but are said in ways of their own."""

from kitten_speech.text.normalize.english.context import NOUN, PLURAL_NOUN, mentions, precedes
from kitten_speech.text.normalize.english.numbers import cardinal, in_pairs
from kitten_speech.text.normalize.english.units import read_unit
from kitten_speech.text.normalize.spans import Span, Value, Words, compiled, first_span, followed_by, match, preceded_by

_DASH = r"[-\u2013]"
_END = r"(?![\w%\u00b0]|[-\u2013/.,:][0-9])"
_SET = rf"([0-9]{{1,2}}){_DASH}([0-9]{{1,2}})(?: ?\(([0-9]{{1,2}})(?:[-\u2013/]([0-9]{{1,2}}))?\))?"
_RECORD_NOUN = r" (?:record|mark|start|season|overall|team|all-time|lifetime)\b"
_BECOMES = r"\b(?:improv\w+|fell|falls?|falling|drop\w*|mov\w+|slip\w*|climb\w*|sank|them|record) to "
_STANDS_AT = r"\b(?:is|are|was|were|went|gone|going|finish\w*|start\w*|sits? at|stands? at|now|just|still)(?: at)? "
_A_GAME = r"\b(?i:score|match|game|it|final|half|series)(?: \w+){1,2} "


def read_score(text: str, at: int) -> Span[Value] | None:
    if not followed_by(r"(?<![\w.]|[0-9][-\u2013/])[0-9]{1,3}[-\u2013/][0-9]", text, at):
        return None
    span = first_span((_read_wickets, _read_sets, _read_record), text, at)
    return None if span is None or read_unit(text, span.end + 1, at) else span


def _read_wickets(text: str, at: int) -> Span[Words] | None:
    """Read cricket's "154/3", and a bowler's "5-32"."""
    found = match(rf"([0-9]{{1,3}})([-\u2013/])([0-9]{{1,3}})(d| ?dec\b)?{_END}", text, at)
    if not found or followed_by(PLURAL_NOUN, text, found.end()):
        return None
    first, second = int(found[1]), int(found[3])
    is_slashed = found[2] == "/"
    if min(first, second) > 9 or max(first, second) < (11 if is_slashed else 20):
        return None
    follows_a_team = preceded_by(r"\p{Lu}\w+ (?:were|are|made|took|[a-z]+ed)(?: (?:on|to|at|with))? ", text, at)
    is_a_total = max(first, second) > 31 or preceded_by("took ", text, at)  # and so no date
    if not (mentions("cricket", text) or (is_slashed and follows_a_team and is_a_total)):
        return None
    return Span(at, found.end(), Words(f"{cardinal(first)} for {cardinal(second)}{' declared' if found[4] else ''}"))


def _read_sets(text: str, at: int) -> Span[Words] | None:
    """Read "7-6(4), 6-2", as tennis, volleyball and their like give a result."""
    found = match(rf"{_SET}(?:,? {_SET}){{0,6}}{_END}", text, at)
    if not found or followed_by(PLURAL_NOUN, text, found.end()):
        return None
    sets = compiled(_SET).findall(found[0])
    games = [(int(first), int(second)) for first, second, *_ in sets]
    is_tennis = sorted(games[0]) in ([0, 6], [1, 6], [2, 6], [3, 6], [4, 6], [5, 7], [6, 7])
    is_won = any(first > second for first, second in games)
    if len(sets) > 1:
        is_a_result = (is_tennis and is_won) or (mentions("sport", text) and (is_tennis or is_won))
    else:
        is_a_result = is_tennis and (sets[0][2] or (mentions("tennis", text) and (is_won or mentions("sport", text))))
    if not is_a_result:
        return None
    said = []
    for first, second, *tiebreak in sets:
        said.append(" ".join("love" if is_tennis and each == "0" else cardinal(int(each)) for each in (first, second)))
        if any(tiebreak):
            said.append(f"tiebreak {' '.join(cardinal(int(each)) for each in tiebreak if each)}")
    return Span(at, found.end(), Words(", ".join(said)))


def _read_record(text: str, at: int) -> Span[Words] | None:
    """Read a team's wins and losses, and perhaps its ties."""
    found = match(rf"(?P<count>[0-9]{{1,3}})(?:{_DASH}(?P<count>0|[1-9][0-9]{{0,2}})){{1,2}}{_END}", text, at)
    if not found:
        return None
    end = found.end()
    *counts, last = map(int, found.captures("count"))
    is_no_range = len(counts) > 1 or counts[0] >= last
    is_about_a_team = mentions("sport", text) or mentions("baseball", text) or preceded_by(r"\b[Tt]he(?: \p{Lu}\w+)+s\b.{1,40}", text, at)
    if followed_by(_RECORD_NOUN, text, end) or preceded_by(r"\brecord (?:of|is|was|to|at|stands at) ", text, at):
        is_a_record = is_about_a_team or is_no_range
    elif followed_by(NOUN, text, end) and not precedes("standing", text, end):
        is_a_record = False
    elif preceded_by(_BECOMES, text, at) or followed_by(r"(?<=\p{Lu}\w+ \()[^()]{3,30}\)", text, at):
        is_a_record = is_about_a_team or (is_no_range and text[at - 1] != "(")
    else:
        stands = preceded_by(_STANDS_AT, text, at) and not preceded_by(_A_GAME, text, at)
        is_a_record = stands and (len(counts) > 1 or mentions("standing", text)) and (is_about_a_team or is_no_range)
    if not is_a_record:
        return None
    *words, last_word = (cardinal(count) if count else "oh" for count in (*counts, last))
    return Span(at, end, Words(f"{', '.join(words)} and {last_word}"))


def read_average(text: str, at: int) -> Span[Words] | None:
    """Read baseball's ".287" and ".287/.350/.480", or a team's ".500"."""
    found = match(rf"(?<![\w.]|[=<>] ?|\p{{Sc}})\.(?P<each>[1-9][0-9]{{2}})(?:/\.(?P<each>[0-9]{{3}})){{0,3}}{_END}", text, at)
    if not found or read_unit(text, found.end() + 1, at) or followed_by(r" (?:inch|second|percent)", text, found.end()):
        return None
    averages = found.captures("each")
    is_even = found[0] == ".500" and preceded_by(r"\b(?:above|below|over|under|at|to) ", text, at)
    if not (len(averages) > 2 or is_even or mentions("baseball", text) or mentions("gun", text)):
        return None
    return Span(at, found.end(), Words(", ".join(in_pairs(int(each)) for each in averages)))
