"""Which grammar each language has."""

from kitten_speech.text.normalize.locales import (
    arabic,
    east_asian,
    french,
    german,
    hindi,
    italian,
    others,
    portuguese,
    russian,
    slavic,
    spanish,
)
from kitten_speech.text.normalize.locales.grammar import Grammar

GRAMMARS: dict[str, type[Grammar]] = {
    "ar": arabic.Arabic,
    "cs": slavic.Czech,
    "da": others.Danish,
    "de": german.German,
    "es": spanish.Spanish,
    "fi": others.Finnish,
    "fr": french.French,
    "hi": hindi.Hindi,
    "hu": others.Hungarian,
    "it": italian.Italian,
    "ja": east_asian.Japanese,
    "ko": east_asian.Korean,
    "nl": others.Dutch,
    "no": others.Norwegian,
    "pl": slavic.Polish,
    "pt": portuguese.Portuguese,
    "ru": russian.Russian,
    "sv": others.Swedish,
    "tr": others.Turkish,
    "uk": slavic.Ukrainian,
    "vi": others.Vietnamese,
    "zh": east_asian.Chinese,
    **dict.fromkeys(("fa", "id", "kk", "ms", "ne"), others.Uninflected),
    **dict.fromkeys(("ca", "el", "he", "ro"), others.WithoutCases),
}


def grammar_of(locale: str) -> Grammar:
    return GRAMMARS.get(locale.partition("-")[0], others.UnitsOnly)(locale)
