"""One sentence's spoken form: kittenml's normalizer, shielded from what it would damage, and run only when needed."""

import regex

from kitten_speech.text import english, reference
from kitten_speech.text.markup import EMPHASIS, TAG
from kitten_speech.text.splitting import ABBREVIATIONS

_OTHER = r"(?:(?![\p{Latin}\p{Common}\p{Inherited}])[\p{L}\p{M}\p{P}]|[\u3001-\u303f\u30fb\u30fc\uff01-\uff65\u0964])"
_OTHER_SCRIPT = rf"""{_OTHER}(?:[\s\p{{M}}\u200c\u200d,.;:!?\u00b7'"\u2018-\u201d-]*{_OTHER})*\p{{M}}*"""
# A lone Greek letter among Latin ones is mathematics, and kittenml names it.
_SHIELDED = rf"{TAG.pattern}|(?!\p{{Greek}}(?![\s,]*\p{{Greek}})){_OTHER_SCRIPT}|(?<=\p{{L}})\u00b7(?=\p{{L}})|\ue002"
_SYMBOLS = r"[\p{Greek}\p{S}\p{No}\u00b7]"  # kittenml would name these in English
# Anything but plain words and sentence marks. The grammar takes a second for 500 characters, so the rest skips it.
_WRITTEN_FORM = regex.compile(
    r"""[^\p{L}\p{M}\s,.!?;:'"\u2018-\u201d\u2026\u2013\u2014()\[\]-]|\p{Lu}\.?\p{Lu}|\w[.:]\w"""
    rf"|\b(?:{'|'.join(ABBREVIATIONS.split())}|etc)\b"
)
_MASK = 0x12000  # cuneiform: letters without case, which the normalizer passes on


def spoken(sentence: str, language: str, *, english_rules: bool, locale_rules: bool) -> str:
    """Keeps the sentence's letter case, its last mark and the space after it."""
    kept: list[str] = []

    def mask(text: str) -> str:
        kept.append(text)
        return chr(_MASK + len(kept) - 1)

    def emphasized(found: regex.Match[str]) -> str:
        inner = spoken(found[1], language, english_rules=english_rules, locale_rules=locale_rules)
        return f"((({inner})))"

    first = mask("")  # takes the capital letter that kittenml would give to the sentence
    parts = regex.split(f"({EMPHASIS.pattern}|{TAG.pattern})", sentence.strip())
    words = parts[::3]
    if regex.search(r"\p{L}", sentence) and not regex.search(
        r"\p{Latin}", "".join(words) + "".join(filter(None, parts[2::3]))
    ):
        english_rules = english_rules and not regex.search(_OTHER, sentence)  # a Korean sentence's digits are Korean
    text = ""
    for part, markup in zip(words, [*parts[1::3], ""], strict=True):
        part = english.rewrite(part) if english_rules else _localized(part, language) if locale_rules else part
        part = regex.sub(r"[*_`~|\\#{}]+|<<+|>>+", " ", part)  # Markdown's leftovers
        shielded = _SHIELDED if language == "en" or english_rules else f"{_OTHER_SCRIPT}|{_SYMBOLS}"
        text += regex.sub(shielded, lambda found: mask(found[0]).center(3 if found[0] == "\ue002" else 1), part)
        text += mask(EMPHASIS.sub(emphasized, markup)) if markup else ""

    text, ending = regex.fullmatch(r"(?s)(.*?)([,;:]*)", text.strip()).groups()  # type: ignore[union-attr]
    out = reference.normalize(f"{first} {text}", spell_out=english_rules and bool(_WRITTEN_FORM.search(text)))
    if not regex.search(r"[.\u2026]$", text):
        out = out.removesuffix(".")
    out = regex.sub(f"[{first}-{chr(_MASK + len(kept) - 1)}]", lambda found: kept[ord(found[0]) - _MASK], out)
    out = " ".join(out.replace("\ue002", " ").split()).lstrip(", ")
    return out + ending + sentence[len(sentence.rstrip()) :]


def _localized(text: str, language: str) -> str:
    import kitten_text_processing as grammars

    if language not in grammars.SUPPORTED_LANGUAGES or not regex.search(r"[\p{N}\p{S}%]", text):
        return text
    try:
        return text.replace(text.strip(), grammars.normalize_text(text, locale=language))
    except Exception:  # as in kittenml: a gap in a grammar must not cost the speech
        return text
