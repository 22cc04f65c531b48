"""From ARPAbet, the notation of the CMU Pronouncing Dictionary, to IPA in espeak's style."""

import itertools

import regex

from kitten_speech.text.pronounce.ipa import PRIMARY, SECONDARY, VOWELS

_CONSONANTS = dict(
    zip(
        "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split(),
        "b tʃ d ð f ɡ h dʒ k l m n ŋ p ɹ s ʃ t θ v w j z ʒ".split(),
        strict=True,
    )
)
# A vowel with the stress 0 has an entry of its own where it sounds different.
_AMERICAN = dict(
    zip(
        "AA AE AH AH0 AO AW AY EH ER ER0 EY IH IY IY0 OW OY UH UW".split(),
        "ɑː æ ʌ ə ɔː aʊ aɪ ɛ ɜː ɚ eɪ ɪ iː i oʊ ɔɪ ʊ uː".split(),
        strict=True,
    )
)
_BRITISH = _AMERICAN | {"AE": "a", "ER0": "ə", "OW": "əʊ"}
_STRESS = {"0": "", "1": PRIMARY, "2": SECONDARY}


def to_ipa(phones: list[str], spelling: str, *, american: bool) -> str:
    """Convert a word. Its spelling tells the British "lot" from "palm", which are one vowel in ARPAbet."""
    vowels = _AMERICAN if american else _BRITISH
    ipa = ""
    main = max((at for at, phone in enumerate(phones) if phone.endswith("1")), default=0)  # some entries have two
    phones = [phone.replace("1", "2") if at < main else phone for at, phone in enumerate(phones)]
    for phone, following in itertools.pairwise([*phones, ""]):
        if phone in _CONSONANTS:
            ipa += "ŋ" if phone == "N" and following in ("G", "K") else _CONSONANTS[phone]
            continue
        ipa += _STRESS[phone[-1]] + vowels.get(phone, vowels[phone[:-1]])
        if phone.startswith("ER") and following[-1:].isdigit():
            ipa += "ɹ"
    if american:
        return ipa
    if "o" in spelling.lower() and not regex.search("a(?![iy])", spelling.lower()):
        ipa = regex.sub("ɑː(?!ɹ)", "ɒ", ipa)
    for with_r, without in (("ɛɹ", "eə"), ("[ɪi]ː?ɹ", "iə"), ("ʊɹ", "ʊə"), ("ɹ", "")):
        ipa = regex.sub(f"{with_r}(?![{PRIMARY}{SECONDARY}{VOWELS}])", without, ipa)
    return ipa
