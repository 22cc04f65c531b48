"""Which options need the packages of the makers' code. ternary with tuned on a CPU needs none of them."""

from kitten_speech.errors import MissingPackage
from kitten_speech.models.kitten2.options import Kitten2Options
from kitten_speech.system.packages import require_package

KITTENML_VERSION = "0.9.6"
MAKERS_PACKAGES = {"torch": None, "transformers": None, "kittenml": KITTENML_VERSION}


def require_makers_packages(needed_by: str = "this") -> None:
    for name, version in MAKERS_PACKAGES.items():
        require_package(name, version, needed_by=needed_by)


def has_makers_packages() -> bool:
    try:
        require_makers_packages()
    except MissingPackage:
        return False
    return True


def require_packages(options: Kitten2Options) -> None:
    """Raise MissingPackage, and name the option that needs it."""
    if options.device == "cuda":
        require_makers_packages("device cuda")
    elif options.lm_decode != "ternary":
        require_makers_packages(f"lm_decode {options.lm_decode}")
    elif options.audio_decode != "tuned":
        require_makers_packages(f"audio_decode {options.audio_decode}")
    if options.text == "reference":  # which runs one file of kittenml, and no torch
        require_package("kittenml", KITTENML_VERSION, needed_by="text reference")
