"""A real Ray with one logical GPU, on which stand-ins for fits and encoders run short of room."""

import os
import signal
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest
import ray
import torch
from rich.console import Console

from raytraits import RaytraitsError
from raytraits.models.exhaustion import GpuInUseError
from raytraits.models.families import RidgeShape
from raytraits.models.fit import Examples, Fit, Outcome
from raytraits.models.readings import Measures
from raytraits.models.settings import RidgeSettings
from raytraits.progress import Phase
from raytraits.runtime import cluster
from raytraits.runtime.compute import Compute
from raytraits.runtime.data import map_on_ray
from raytraits.runtime.hardware import Hardware, Placement
from raytraits.runtime.session import environment, local_ray
from raytraits.runtime.train import packed, run_on_group
from raytraits.runtime.tune import FitActor, run_experiments
from raytraits.runtime.worker import LOGICAL_GPUS, prepare_worker
from raytraits.search.queue import JobQueue
from raytraits.store.arrays import InputArray
from raytraits.store.cache import Cache
from raytraits.store.fits import VERSIONS, FitStore, Job
from tests.studies import wait_for
from tests.toys import SHAPE, toy_faces, toy_fit

IMAGES, LABELS = toy_faces()
RIDGE = RidgeShape(Measures())
ARRAYS = {SHAPE.reads: InputArray(IMAGES, None), RIDGE.reads: InputArray(LABELS, None)}


@pytest.fixture(scope="module", autouse=True)
def session():
    with environment({LOGICAL_GPUS: "1"}), local_ray(cpus=4, gpus=1):
        yield


@pytest.fixture
def said():
    return []


@pytest.fixture
def compute(said):
    with Compute(None, None, SimpleNamespace(say=said.append)) as compute:
        yield compute


def outcomes_of(fits, actor, compute, folder):
    def search(number):
        return (yield [Job(f"job{number}", fits[number], None, False)])[0]

    ended, placements = {}, {SHAPE: Placement(per_gpu=2), RIDGE: Placement()}
    searches, store = [search(number) for number in range(len(fits))], FitStore(Cache(folder))
    queue = JobQueue(
        searches, store, Phase("", len(fits), "", Console(quiet=True)), ended.__setitem__
    )
    run_experiments(queue, ARRAYS, {}, placements, compute, actor)
    return [ended[number] for number in range(len(fits))]


def test_a_fit_without_room_gets_a_whole_gpu_and_a_closed_form_gets_none(compute, tmp_path, said):
    class Crowded(FitActor):
        def fit(self, job):
            share = self.trial_resources.required_resources.get("GPU", 0)
            if 0 < share < 1:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return super().fit(job)

    ridge = Fit(
        RIDGE, "regression", ("a", "b"), RidgeSettings(), 0, Examples(np.arange(90), LABELS)
    )
    fits = [ridge, *(toy_fit(LABELS, epochs=epochs) for epochs in (1, 2, 3))]
    outcomes = outcomes_of(fits, Crowded, compute, tmp_path)
    assert [outcome.status for outcome in outcomes] == ["complete"] * 4
    assert [outcome.places[0].split(" ", 1)[1] for outcome in outcomes] == ["cpu"] + [
        "cpu (GPU 0)"
    ] * 3
    assert " ".join(said).count("now gets a whole one") == 1


def test_a_refusal_that_names_a_folder_called_studied_is_not_tried_again(compute, tmp_path, said):
    message = "The encoder's folder /home/studied/MemoryError is not on this machine."

    def refuse(*arguments):
        raise RaytraitsError(message)

    class Refusing(FitActor):
        fit = refuse

    with pytest.raises(RaytraitsError) as raised:
        outcomes_of([toy_fit(LABELS)], Refusing, compute, tmp_path)
    assert str(raised.value) == message and "starts again" not in " ".join(said)
    assert run_on_group(packed(refuse, VERSIONS), 1, "cpu").text == message
    with pytest.raises(RaytraitsError, match=f"^{message}$"):
        cluster.on_each_gpu_node(refuse, 120)


def test_a_fit_whose_process_ends_is_said_to_have_died(compute, tmp_path, said):
    class Dying(FitActor):
        def fit(self, job):
            if not (tmp_path / "once").exists():
                (tmp_path / "once").touch()
                os._exit(1)
            return super().fit(job)

    assert outcomes_of([toy_fit(LABELS)], Dying, compute, tmp_path)[0].status == "complete"
    said = " ".join(said)
    assert "starts again: its process or node died" in said and "whole one" not in said
    assert "died" in run_on_group(packed(lambda worker: os._exit(1), VERSIONS), 1, "cpu").text


def test_a_fit_that_rays_memory_monitor_kills_starts_again(compute, tmp_path, said, monkeypatch):
    """The actor really dies, and Ray's answer is replaced by the one that its monitor causes."""
    real_get = ray.get

    def get(*arguments, **options):
        try:
            return real_get(*arguments, **options)
        except ray.exceptions.ActorDiedError:
            raise ray.exceptions.OutOfMemoryError("The node ran low on memory.") from None

    class Killed(FitActor):
        def fit(self, job):
            if not (tmp_path / "once").exists():
                (tmp_path / "once").touch()
                os._exit(1)
            return super().fit(job)

    monkeypatch.setattr(ray, "get", get)
    assert outcomes_of([toy_fit(LABELS)], Killed, compute, tmp_path)[0].status == "complete"
    assert "starts again: its process or node died" in " ".join(said)


@pytest.mark.parametrize("error", [MemoryError(), GpuInUseError("A GPU is full.")])
def test_embedding_goes_on_with_fewer_processes_and_then_names_the_cause(error):
    def alone(number):
        if ray.get_runtime_context().get_assigned_resources()["GPU"] < 1:
            raise error
        return number

    def never(number):
        raise error

    assert sorted(map_on_ray(alone, range(8), 1, actors=4, per_gpu=4)) == list(range(8))
    with pytest.raises(RaytraitsError, match=r"out of memory.*smaller encoder|^A GPU is full\.$"):
        list(map_on_ray(never, range(8), 1, actors=1, per_gpu=1))


def test_embedding_says_that_other_work_holds_the_gpus(compute, said):
    holder = ray.util.placement_group([{"GPU": 1}])
    ray.get(holder.ready())
    try:
        wait_for(lambda: not ray.available_resources().get("GPU"))
        compute.say_if_gpus_are_held("embedding")
        assert cluster.on_each_gpu_node(lambda: 1, 1) == []
    finally:
        ray.util.remove_placement_group(holder)
    assert "Waiting for a GPU: embedding needs one" in " ".join(said)


def test_a_worker_computes_without_tf32():
    def allows_tf32():
        prepare_worker(VERSIONS)
        return attrgetter("backends.cudnn.allow_tf32")(torch)  # Ray cannot send that submodule

    assert ray.get(ray.remote(allows_tf32).remote()) is False


def test_idle_actors_stay_and_a_job_that_meets_dead_ones_loses_no_attempt(
    compute, tmp_path, said, monkeypatch
):
    class Named(FitActor):
        def fit(self, job):
            if job.key.startswith("together"):
                (tmp_path / job.key).touch()
                wait_for(lambda: len(list(tmp_path.glob(f"{job.key[:-1]}?"))) == 4)
            return Outcome("complete", places=(str(os.getpid()),))

    def search():
        def jobs(name, count):
            return [Job(f"{name}{number}", fit, None, False) for number in range(count)]

        first = {one.places[0] for one in (yield jobs("together-a", 4))}
        yield jobs("alone", 1)
        assert {one.places[0] for one in (yield jobs("together-b", 4))} == first
        for pid in first:
            os.kill(int(pid), signal.SIGKILL)
        assert (yield jobs("after", 1))[0].status == "complete"

    monkeypatch.setattr(compute, "_callers_session", False)
    compute.hardware = Hardware(4, 0)
    fit, store = toy_fit(LABELS), FitStore(Cache(tmp_path / "cache"))
    queue = JobQueue([search()], store, Phase("", 0, "", Console(quiet=True)), lambda *_: None)
    run_experiments(queue, ARRAYS, {}, {SHAPE: Placement()}, compute, Named)
    assert queue.done and not said
