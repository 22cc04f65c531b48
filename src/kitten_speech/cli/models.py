"""kitten-speech models"""

from kitten_speech.cli import flags
from kitten_speech.cli.console import print_table


def models(weights: flags.Weights = None) -> None:
    """List the models with their sizes and licences, and whether they are on disk."""
    from kitten_speech.hub.store import default_root
    from kitten_speech.models import catalog

    rows = [("MODEL", "SIZE", "ON DISK", "VOICES", "OWN SPEED", "CLONING", "LICENCE")]
    for info in catalog.models():
        capabilities = info.published
        on_disk = "yes" if info.on_disk(weights or default_root()) else "no"
        cloning = "yes" if capabilities.cloning else "no"
        voices = str(len(capabilities.voices))
        rows.append(
            (info.name, f"{info.megabytes} MB", on_disk, voices, capabilities.speed_text, cloning, info.licence)
        )
    print_table(rows)
