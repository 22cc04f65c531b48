"""From espeak's English IPA to that of misaki, the phonemizer with which Kokoro was trained."""

import regex

_V = "AIOQWYaiuæɐɑɒɔəɛɜɪʊʌᵻ"
_BOTH = (
    ("[rɹ]+", "ɹ"), ("x", "k"), ("ɬ", "l"), ("ʲ(?=[oə])", "j"), ("ʲ", ""),
    ("eɪ", "A"), ("aɪ", "I"), ("aʊ", "W"), ("ɔɪ", "Y"), ("oʊ", "O"), ("tʃ", "ʧ"), ("dʒ", "ʤ"),
    ("ʔˌ?n\u0329", "tn"), ("(.)\u0329", r"ᵊ\1"),
)
_AMERICAN = (
    ("ɚɹ?", "əɹ"), ("ɜːɹ?", "ɜɹ"), ("ɪə", "iə"), ("ː", ""), ("o", "ɔ"), ("ɾ", "T"), ("ʔ", "t"),
)
_BRITISH = (("əʊ", "Q"), ("eə", "ɛː"), ("iə", "ɪə"))
_RULES = {b: [(regex.compile(p), r) for p, r in (*_BOTH, *(_BRITISH if b else _AMERICAN))] for b in (False, True)}


def to_misaki(ipa: str, *, is_british: bool) -> str:
    for pattern, replacement in _RULES[is_british]:
        ipa = pattern.sub(replacement, ipa)
    return ipa
