"""From espeak's English to that of misaki, the phonemizer with which Kokoro was trained.

The two differ in their symbols, and in how they write weak vowels, secondary stress and small words. IPA that comes
with the text has only its symbols changed.
"""

from kitten_speech.models.phoneme import espeak
from kitten_speech.text.normalize.spans import compiled

Rules = dict[str, str]  # patterns and their replacements, in the order in which they apply
_VOWEL = "[AIOQWYaiuæɐɑɒɔəɛɜɪʊʌᵻ]"
_CONSONANT = "[bdfhjklmnpstvwzðŋɡɹʃʒʤʧθT]"
_WEAK = f"(?<![ˈˌ]|{_VOWEL})"  # before a vowel that has no stress
_AFTER_THE_STRESS = r"(?<=ˈ\w{0,30})"
_JOINS_THE_NEXT = r"ˌ?(?:[ʌɒ]v|ɪn|[ɔɒ]n|fɹʌm|wɪð|f[əɔ]ː?ɹ?|w[ʌɒ]z|ð?[æa]t|h[əæa]ˈ?[vzd]|[kwʃ]ˌ?ʊd|mˌ?[AI]t?|duː?|dɪd)"

_SYMBOLS: Rules = {"eɪ": "A", "aɪ": "I", "aʊ": "W", "ɔɪ": "Y", "tʃ": "ʧ", "dʒ": "ʤ"}
_SYMBOLS |= {"r": "ɹ", "x": "k", "ɬ": "l", "ʲ(?=[oə])": "j", "ʲ": "", "ʔˌ?n\u0329": "tn", "(.)\u0329": r"ᵊ\1"}
_SYMBOLS |= {r"ɐ(?!n?\b)|\Bɐ": "ə"}  # it is kept for the article
_SYMBOLS |= {r"\bʃʃ\b": "ʃˈʌʃ", r"\bmmm\b": "ˈʌmm"}  # without a vowel it invents one, as in "mommy"
_AMERICAN_SYMBOLS: Rules = {"[oə]ʊ": "O", "ɚ": "əɹ", "ɜː": "ɜɹ", "ɹɹ": "ɹ", "ː": "", "o": "ɔ", "ɾ": "T", "ʔ": "t"}
_BRITISH_SYMBOLS: Rules = {"[oə]ʊ": "Q", "eə": "ɛː", "iə": "ɪə", "æ": "a"}
_IPA: Rules = {"A": "eɪ", "I": "aɪ", "O": "oʊ", "Q": "əʊ", "W": "aʊ", "Y": "ɔɪ", "T": "ɾ", "ʧ": "tʃ", "ʤ": "dʒ"}
_IPA |= {"ᵊ(.)": "\\1\u0329"}

_HABITS: Rules = {
    rf"\b{_JOINS_THE_NEXT}\K(?=(?:ð[əɪ]|həv|bɪn|biːn|nˌ[ɑɒ]t|wˌɪʧ)\b)": " ",  # of the, would have, do not
    r"\b[əʌɒ]və\b": "əv ɐ",
    r"\bðɪ\b": "ði",
    r"\bhə([zvd])\b": r"hæ\1",
    r"\bˌɪntʊ\b": "ˈɪntuː",
    # A word of two syllables always has a main stress: about, any.
    rf"\b(?!\w*ˈ)(?=(?:\w*?{_VOWEL}ː?{_CONSONANT}+)ˌ?{_VOWEL})\w*?\Kˌ": "ˈ",
    r"\bɛ(?=[kɡ][szʧ]\w*ˈ|n\w*ˈ)": "ɪ",  # expect
    rf"{_WEAK}ɪ\b{_AFTER_THE_STRESS}": "i",  # early
    # A small word is given some stress at the start of a sentence.
    rf"(?:^|[.!?] )\"?(?!(?:ðə|ði|ɐn?|tə|ɪn)\b|\w*[ˈˌ]){_CONSONANT}*\K(?={_VOWEL})": "ˌ",
}
_AMERICAN_HABITS: Rules = {
    r"T\b": "t",  # at all
    r"ᵻ(?![dz]\b|st\b)": "ə",  # between
    rf"{_WEAK}ɪ(?=[ˈˌ]?{_VOWEL})": "i",  # deviate
    rf"(?<={_CONSONANT})ɪ(?![ŋkʃʤv]|[dz]\b|st)(?={_CONSONANT})(?:{_AFTER_THE_STRESS}|(?=\w*ˈ))": "ə",  # accident
    rf"(?<={_CONSONANT})(?=[AIWYæɑ]){_AFTER_THE_STRESS}": "ˌ",  # Thursday
    r"(?<=[bdfkpstvzɡnmT])ə(?=l[dz]?\b)|(?<=[dtszv])ə(?=n(?:[tsdz]|ts)?\b)": "ᵊ",  # table, reason
}
_BRITISH_HABITS: Rules = {
    r"ɹ\b": "",  # far away
    rf"ˌ{_AFTER_THE_STRESS}": "",  # anything
    rf"(?<={_CONSONANT})ə(?=[ln](?:[tsdz]|ts)?\b){_AFTER_THE_STRESS}": "ᵊ",
    r"\bwˈɒn(?=s?\b)": "wˈʌn",  # one, once
    r"\b(fɹ|w)ʌ(?=[mz]\b)": r"\1ɒ",  # from, was
}


def english_phonemes(text: str, language: str) -> str:
    """Return what Kokoro is given for a text. `language` is espeak's name of the accent."""
    is_american = language == "en-us"
    symbols = _SYMBOLS | (_AMERICAN_SYMBOLS if is_american else _BRITISH_SYMBOLS)
    habits = _HABITS | (_AMERICAN_HABITS if is_american else _BRITISH_HABITS)

    def phonemize(words: str) -> str:
        return _apply(habits, _apply(symbols, espeak.phonemes(words, language)))

    return _apply(symbols, espeak.phonemes_by(phonemize, text, language))


def as_ipa(phonemes: str) -> str:
    """Write misaki's symbols as the IPA from which `english_phonemes` makes them again."""
    return _apply(_IPA, phonemes)


def _apply(rules: Rules, ipa: str) -> str:
    for pattern, replacement in rules.items():
        ipa = compiled(pattern).sub(replacement, ipa)
    return ipa
