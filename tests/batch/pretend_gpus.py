"""The command, on a Ray that believes in two GPUs. Its actors load nothing, and report the device that they got."""

import functools
import os
import time

from kitten_speech.batch import cluster, local_ray
from kitten_speech.cli import main


class ReportingActor:
    def __init__(self, candidates, settings):
        self.device = candidates[0].options.device

    def load(self):
        pass

    def speak(self, row):
        time.sleep(2)  # so that one actor does not take all the rows
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return {"finish_reason": "stop", "device": self.device, "visible": visible}, {}


with local_ray.private_environment():
    import ray
ray.init = functools.partial(ray.init, num_cpus=4, num_gpus=2)
cluster.SpeechActor = ReportingActor
main()
