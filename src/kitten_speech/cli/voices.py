"""kitten-speech voices"""

from kitten_speech.cli import flags


def voices(model: flags.Model = None, weights: flags.Weights = None, pins: flags.PinsFile = None) -> None:
    """List the voices and their languages. Downloads nothing."""
    from kitten_speech.local import LocalModel

    offered = LocalModel(weights, {"model": model, "pins": pins}).capabilities()
    width = max(map(len, offered.voices))
    for name, language in offered.voices.items():
        print(f"{name:{width}}  {language}{'  (default)' if name == offered.default_voice else ''}")
