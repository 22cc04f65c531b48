"""kitten-speech models"""

from kitten_speech.cli import flags
from kitten_speech.cli.console import print_table


def models(weights: flags.Weights = None) -> None:
    """List the models with their sizes and licences, and whether they are on disk."""
    from kitten_speech.hub.store import default_root
    from kitten_speech.models import catalog
    from kitten_speech.models.resolve import configure

    root = weights or default_root()
    rows = [("MODEL", "SIZE", "ON DISK", "VOICES", "OWN SPEED", "CLONING", "LICENCE")]
    for info in catalog.models():
        capabilities = info.published
        on_disk = "yes" if info.on_disk(root) else "no"
        if info.uses_other_revision(root) and info.on_disk(root):
            capabilities = configure(weights, {"model": info.name}).capabilities
        cloning = "yes" if capabilities.cloning else "no"
        voices = str(len(capabilities.voices))
        rows.append(
            (info.name, f"{info.megabytes} MB", on_disk, voices, capabilities.speed_text, cloning, info.licence)
        )
    print_table(rows)
