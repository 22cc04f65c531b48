"""Symbols that stand for words, and those among them that only part the steps of a menu."""

import functools
import unicodedata

from kitten_speech.text.normalize.english import tables
from kitten_speech.text.normalize.english.context import MODIFIER_KEY, mentions
from kitten_speech.text.normalize.punctuation import COMMA, SPACE
from kitten_speech.text.normalize.spans import Span, Words, any_of, compiled, followed_by, match, preceded_by

_COMPARISON_CUE = r"(?i)\b(?:if|when|where|while|unless|whether|until)\b[^,.;]*$"
_KEYS = {",": "comma", ".": "period", ";": "semicolon", "-": "minus", "`": "backtick", "\\": "backslash"}
_KEYS |= {"[": "left bracket", "]": "right bracket", "?": "question mark"}
_BY_CONTEXT = (
    (r"#(?=[0-9]|(?<!\w.)\p{Lu}{1,3}-?[0-9])", "number"),
    (r"<!--|<\?(?=\p{L})", " "),
    (r"(?<!\w)['\u2019]0(?=[1-9](?![\w'\u2019]))", "oh"),
    (r"(?<!\w)['\u2019](?=[0-9]{2}(?![\w'\u2019]))", " "),  # the class of '97
    (r"(?<=(?:^|\(|\p{Ll}{2} ))\u2265(?=\p{Sc}?[0-9])", "greater than or equal to"),  # its sentence has a verb
    (r"(?<=(?:^|\(|\p{Ll}{2} ))\u2264(?=\p{Sc}?[0-9])", "less than or equal to"),
    (r"(?<=\b[A-G])#", "sharp"),
    (r"[~\u2248](?<![\w)] ?\u2248) ?(?=[-\u2212]?\p{Sc}?\.?[0-9])", "about"),
    (r"~(?=/)", "tilde"),
    (r"(?<![\w.])\.\./", "dot dot slash"),
    (r"(?<![\w.])\./", "dot slash"),
    (r"(?<![^\s(/\"\u201c'])--(?=\p{Ll}{2}[\w-]*+(?<!--)(?!--))", "dash dash"),
    (r"(?<=\b\p{Lu})/(?=\p{Lu}\b)", " "),
    (r"(?<=\band)/(?=or\b)", " "),
    (r"(?<=\w)/(?=[0-9])|(?<=[0-9])/(?=\w)", " "),
    (r"(?<=[\s/]|^)\.(?=(?:NET|com|[a-z]{2,})\b)", "dot"),
)


@functools.cache
def _pattern() -> str:
    return any_of(tables.symbols())


def symbol_name(symbol: str) -> str | None:
    """Name a mathematical symbol or a Greek letter."""
    if symbol in tables.symbols():
        return tables.symbols()[symbol]
    if len(symbol) == 1 and compiled(r"\p{Greek}|\u00b5").match(symbol) and symbol.isalpha():
        name = unicodedata.name(unicodedata.normalize("NFKD", symbol)[0], "")
        return name.split()[-1].lower().replace("lamda", "lambda")
    return None


def read_menu_step(text: str, at: int) -> Span[Words] | None:
    """Read the ">" of "File > Save"."""
    if found := match(r"(?<=\w ?)[\u203a\u25b8]|(?<=\w )(?:\u00bb|>>)(?= \w)", text, at):
        return Span(at, found.end(), COMMA)
    if (arrow := match(r"-?->|\u2192", text, at)) and mentions("menu", text, 0, at):
        return Span(at, arrow.end(), COMMA)
    if not followed_by(r">(?![=>]) ?[\"\u201c]?(?:[0-9]*\p{L}[\w-]|[^\x00-\x7f])", text, at):
        return None
    if not preceded_by(r"\p{L}[\w\"\u201d)\u2026.]{1,4} {0,2}", text, at):
        return None
    before = text[:at]
    names_a_menu = mentions("menu", text, 0, at)
    are_names = followed_by(r"> ?[\"\u201c]?\p{Lu}", text, at) and preceded_by(r"\p{Lu}[^<>]{1,30}", text, at)
    is_compared = compiled(_COMPARISON_CUE).search(before) is not None and not (names_a_menu and are_names)
    is_a_chain = text.count(">") > 1 and "<" not in text
    return Span(at, at + 1, COMMA) if (names_a_menu or are_names or is_a_chain) and not is_compared else None


def read_key(text: str, at: int) -> Span[Words] | None:
    """Read the last key of "Cmd+,", which would pass for punctuation."""
    is_a_key = text[at] in _KEYS and preceded_by(rf"(?:\b{MODIFIER_KEY}|[\u2318\u2325\u21e7]) ?\+ ?", text, at)
    return Span(at, at + 1, Words(_KEYS[text[at]])) if is_a_key else None


def read_bracketed_word(text: str, at: int) -> Span[Words] | None:
    """Read the angle brackets of a key, a type or a placeholder, which are not comparisons."""
    inside = r"/?\p{L}[\w@.+/=\"', -]{0,80}(?<! )"
    opens = followed_by(rf"<{inside}>", text, at) and not followed_by(r"(?<=\w)<\w+ [^>]*>\w", text, at)
    closes = followed_by(rf"(?<=<{inside})>", text, at) and not followed_by(r"(?<=\w<\w+ [^>]*)>\w", text, at)
    if opens or closes:
        return Span(at, at + 1, SPACE)
    return None


def read_symbol(text: str, at: int) -> Span[Words] | None:
    for pattern, spoken in _BY_CONTEXT:
        if found := match(pattern, text, at):
            return Span(at, found.end(), Words(spoken))
    if found := match(r"\p{Sc}", text, at):
        currency = tables.currency(found[0])
        return Span(at, found.end(), Words(currency.singular)) if currency else None
    if followed_by(r"<<|>>|(?<=\p{L})\u00b7\p{L}", text, at):
        return None
    if found := match(_pattern(), text, at):
        return Span(at, found.end(), Words(tables.symbols()[found[0]]))
    return read_greek_letter(text, at)


def read_greek_letter(text: str, at: int) -> Span[Words] | None:
    """Read a lone Greek letter, which is mathematics. Several together are Greek."""
    found = match(r"(?<!\p{Greek}[\s,]*)[\p{Greek}\u00b5](?![\s,]*\p{Greek})", text, at)
    name = symbol_name(found[0]) if found else None
    return Span(at, at + 1, Words(name)) if name else None


def read_mathematical_symbol(text: str, at: int) -> Span[Words] | None:
    """Read a symbol in English whose numbers are left as they are: a model knows digits, but not these."""
    if followed_by(r"[=^]|(?![\x00-\x7f])\p{Sm}", text, at) and text[at] in tables.symbols():
        return Span(at, at + 1, Words(tables.symbols()[text[at]]))
    return read_greek_letter(text, at)
