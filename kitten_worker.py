"""The worker that LocalRouter starts: VENV/bin/python -I kitten_worker.py"""

from kitten_speech.worker.main import main

if __name__ == "__main__":
    main()
