"""The gate, the bench, and a qualified tool's config entry: VENV/bin/python qualify.py --help"""

import sys
from pathlib import Path

from kitten_speech.cli.qualify import main

if __name__ == "__main__":
    main(Path(__file__).resolve().parent, sys.argv[1:])
