"""The real worker, but for one thing: a job stops after the chunk with the word "forever", however fast the machine is.

It goes on when it is cancelled, or when the temporary folder has a file named released.
"""

import os
import time
from pathlib import Path

from kitten_speech.worker import main

RELEASED = Path(os.environ.get("TMPDIR", "/tmp"), "released")
serve = main._serve


def serve_and_hold(channel):
    from kitten_speech.worker import commands  # only now, as in the worker

    write_speech = commands.write_speech

    def write_and_hold(utterance, folder, job, **settings):
        report = utterance.on_segment

        def report_and_hold(segment):
            report(segment)
            while "forever" in segment.text and not RELEASED.exists():
                job.check()
                time.sleep(0.01)

        utterance.on_segment = report_and_hold
        return write_speech(utterance, folder, job, **settings)

    commands.write_speech = write_and_hold
    serve(channel)


main._serve = serve_and_hold
main.main()
