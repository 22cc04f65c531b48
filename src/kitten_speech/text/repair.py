"""Mends the characters of a text that was pasted, or printed by another program."""

import unicodedata

import regex

_EMOJI = r"(?![©®™↔‼⁉])\p{Extended_Pictographic}|[\p{Emoji_Modifier}\p{Regional_Indicator}]"
# Joiners shape Indic and Persian words, so they stay after a letter or a vowel sign.
_INVISIBLE = r"(?<![\p{L}\p{M}])[\u200c\u200d]|(?![\u200c\u200d])[\p{Cf}\p{Cs}\p{Co}\p{Cc}\ufffd\u20e3]"
_REPAIRS = [
    (r"\x1b\[[0-?]*[ -/]*[@-~]", ""),  # a terminal's colour and cursor codes, as chat programs print them
    (r"\ue200[^\ue200\ue201]{0,400}\ue201", ""),  # a citation, as copied from ChatGPT
    (r"\r\n?|[\x85\u2028]", "\n"),
    (r"[\f\v\u2029]", "\n\n"),
    (r"[\ufe00-\ufe0f]", ""),
    (rf"{_EMOJI}|[\p{{Zs}}\t]", " "),
    (rf"(?!\n)(?:{_INVISIBLE})", ""),
]
# Ligatures, mathematical alphabets, and Roman numerals as single characters.
_COMPATIBILITY_FORMS = r"[\ufb00-\ufb06\U0001d400-\U0001d7ff\u2160-\u217f]"


def repair(text: str) -> str:
    """Drop what cannot be spoken, and may break a tokenizer: emoji, invisible characters, lone surrogates."""
    for pattern, replacement in _REPAIRS:
        text = regex.sub(pattern, replacement, text)
    text = regex.sub(_COMPATIBILITY_FORMS, lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", text)
