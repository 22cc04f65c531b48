"""kitten-speech models"""

from kitten_speech.cli import flags
from kitten_speech.cli.console import print_table


def models(weights: flags.Weights = None) -> None:
    """List the models with their sizes and licences, and whether they are on disk."""
    from kitten_speech.models.catalog import MODELS
    from kitten_speech.models.store import default_root

    rows = [("MODEL", "SIZE", "ON DISK", "VOICES", "SPEED", "CLONING", "LICENCE")]
    for entry in MODELS.values():
        offered = entry.published
        on_disk, cloning = (
            "yes" if fact else "no" for fact in (entry.on_disk(weights or default_root()), offered.cloning)
        )
        voices = str(len(offered.voices))
        rows.append((entry.name, f"{entry.megabytes} MB", on_disk, voices, offered.speed_text, cloning, entry.licence))
    print_table(rows)
