"""The language of a built-in voice, which the makers' index of voices gives only by how it names the voice."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

# The twenty that the makers list, and two more in which they have voices. IrishStoryteller would speak English.
LANGUAGES = {
    "Arabic": "ar",
    "Chinese": "zh",
    "Danish": "da",
    "Dutch": "nl",
    "English": "en",
    "Finnish": "fi",
    "French": "fr",
    "German": "de",
    "Greek": "el",
    "Hebrew": "he",
    "Hindi": "hi",
    "Indonesian": "id",
    "Italian": "it",
    "Japanese": "ja",
    "Korean": "ko",
    "Polish": "pl",
    "Portuguese": "pt",
    "Russian": "ru",
    "Spanish": "es",
    "Swahili": "sw",
    "Swedish": "sv",
    "Turkish": "tr",
}


def language_of(name: str, entry: Mapping[str, Any]) -> str:
    """Return the code that the entry states, or that of FrenchTeacher, 167_teacher_fr.wav or fr_french.wav."""
    if stated := entry.get("language"):
        return LANGUAGES.get(stated.title()) or re.split("[-_]", stated.lower())[0]
    if (first_word := re.match("[A-Z][a-z]+", name)) and first_word[0] in LANGUAGES:
        return LANGUAGES[first_word[0]]
    parts = PurePosixPath(entry.get("reference", "")).stem.split("_")
    tags = (parts[-1], parts[0]) if len(parts) > 1 else ()
    return next((tag for tag in tags if tag in LANGUAGES.values()), "en")
