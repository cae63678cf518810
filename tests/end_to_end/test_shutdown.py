import subprocess
import sys

CODE = """
import gc
import time

from raytraits.progress import Progress
from raytraits.runtime.compute import Compute

with Compute(1, None, Progress(quiet=True)) as compute:
    compute.start()
    import ray

    @ray.remote
    def stream():
        yield

    left = [stream.remote() for _ in range(500)]
    gc.freeze()  # which makes each collection quick
    gc.set_threshold(1, 1, 1)
    with compute.closing_meanwhile():
        while ray.is_initialized():
            time.sleep(0.001)
        while left:
            (cycle := [left.pop()]).append(cycle)
            time.sleep(0.001)
print("finished")
"""


def test_garbage_from_ray_data_does_not_end_the_process_while_ray_stops():
    """Freeing a task's stream of results asks Ray's worker, which exits if it is half stopped."""
    run = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True, timeout=300)
    assert run.stdout.strip() == "finished", run.stderr[-2000:]
