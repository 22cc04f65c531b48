"""The gate and the bench: VENV/bin/python qualify.py gate|bench ROOT OUT [options]"""

import sys
from pathlib import Path

from kitten_speech.cli.qualify import main

if __name__ == "__main__":
    main(Path(__file__).resolve().parent, sys.argv[1:])
