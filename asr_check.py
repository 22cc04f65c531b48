"""Has a recognizer listen to a gate's audio: VENV/bin/python asr_check.py OUT [--url DAEMON]"""

import sys

from kitten_speech.cli.qualify import asr_main

if __name__ == "__main__":
    asr_main(sys.argv[1:])
