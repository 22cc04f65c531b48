"""Which of Kitten's voices stands for each of OpenAI's. Both Kitten families have these eight."""

OPENAI_VOICES = {
    "alloy": "Bella",
    "ash": "Jasper",
    "ballad": "Hugo",
    "cedar": "Leo",
    "coral": "Rosie",
    "echo": "Bruno",
    "fable": "Jasper",
    "marin": "Luna",
    "nova": "Kiki",
    "onyx": "Bruno",
    "sage": "Luna",
    "shimmer": "Rosie",
    "verse": "Hugo",
}
