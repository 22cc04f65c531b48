"""The gate for lm_decode=graphs: VENV/bin/python qualify_graphs.py ROOT OUT [options]"""

import sys
from pathlib import Path

from kitten_speech.cli.qualify import main

if __name__ == "__main__":
    main(Path(__file__).resolve().parent, ["gate", "--lm-decode", "graphs", *sys.argv[1:]])
