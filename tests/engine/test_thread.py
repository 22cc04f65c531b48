import subprocess
import sys

import pytest

pytestmark = pytest.mark.unit

DROP_AND_EXIT = """
import threading, time
from kitten_speech.engine.thread import EngineThread

freeing = threading.Event()

class SlowToFree:
    def __del__(self):
        freeing.set()
        time.sleep(0.3)
        print("freed")

thread = EngineThread()
thread.engine = SlowToFree()
thread.submit(lambda: time.sleep(0.1))
thread.stop()
del thread
freeing.wait()
"""


def test_the_exit_waits_for_a_thread_that_is_freeing_its_engine():
    """Stopped inside torch, that thread would abort the process."""
    done = subprocess.run([sys.executable, "-c", DROP_AND_EXIT], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "freed\n")


DROP_IN_A_LATE_EXIT_HANDLER = """
import atexit, time

@atexit.register  # before the import, so that it runs after ours
def drop():
    thread.stop()
    time.sleep(0.3)
    print(thread.engine)

from kitten_speech.engine.thread import EngineThread

thread = EngineThread()
thread.engine = "kept"
thread.submit(lambda: None).result()
"""


def test_a_model_that_is_dropped_after_that_wait_is_left_to_the_end_of_the_process():
    done = subprocess.run(
        [sys.executable, "-c", DROP_IN_A_LATE_EXIT_HANDLER], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (0, "kept\n")
