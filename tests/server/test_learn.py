import os
import re

import numpy as np
import pytest

from benchmarks.processes import teachline_server
from teachline.client import Client, Pose, Reason
from tests.conftest import teach
from tests.failures import refused
from tests.scenes import FRAME, POSE
from tests.waiting import has_ended, until

SLOW = {"learn_seconds": 600}


def child_of(client, job):
    """Wait until the plugin says which process it runs in, and at what niceness."""
    said = until(lambda: re.match(r"Process (\d+) at niceness (\d+)", client.get_job(job.id).stage))
    return int(said[1]), int(said[2])


def test_job_reports_progress_and_time_left(client, taught):
    seen = []
    parameters = {"learn_seconds": 1.5}
    version = client.learn(taught, "stencil", parameters=parameters, on_progress=seen.append)
    progress = [job.progress for job in seen]
    assert progress == sorted(progress)
    assert len(set(progress)) > 3
    assert any(job.seconds_left for job in seen)
    last = seen[-1]
    assert (last.state, last.progress, last.version) == ("succeeded", 1, version.version)
    assert last.create_time <= last.start_time < last.end_time
    assert client.list_jobs()[0] == last == client.get_job(last.id)


def test_job_runs_apart_at_low_priority_and_cancel_ends_it(client, server, taught):
    job = client.create_job(taught, "stencil", parameters=SLOW)
    queued = client.create_job(taught, "stencil")
    process_id, niceness = child_of(client, job)
    assert process_id != server.process.pid
    assert niceness == min(19, os.nice(0) + 15)
    assert client.get_job(queued.id).state == "queued"
    assert client.cancel_job(queued.id).state == client.cancel_job(job.id).state == "cancelled"
    assert has_ended(process_id)
    with refused(Reason.JOB_INTERRUPTED, "cancelled"):
        client.wait_for_job(job.id)
    with refused(Reason.NOT_FOUND):
        client.get_classifier(taught)


def test_job_learns_its_snapshot_even_if_the_set_is_deleted(client, name):
    client.create_training_set(name)
    picture = FRAME[2:]
    client.create_model(
        name, "bracket", client.create_image(name, picture).id, window=(190, 90, 220, 220)
    )
    blocker = client.create_job(name, "stencil", parameters=SLOW)
    job = client.create_job(name, "shape")
    client.delete_training_set(name)
    client.cancel_job(blocker.id)
    assert client.wait_for_job(job.id).labels == ("bracket",)
    assert len(client.find(name, FRAME).matches) == 1


def test_crashed_job_fails_alone(client, taught, bracket):
    crashing = client.create_job(taught, "stencil", parameters={"crash": True})
    following = client.create_job(taught, "stencil")
    with refused(Reason.JOB_INTERRUPTED, "died with status 9"):
        client.wait_for_job(crashing.id)
    assert client.wait_for_job(following.id).version == 1
    assert client.find(bracket, FRAME).matches


def test_marks_and_masks_reach_the_engine(client, name):
    client.create_training_set(name)
    scratched = FRAME.copy()
    scratched[105:125, 220:380] = scratched[300:315, 220:380] = 255
    image_mask = np.zeros(FRAME.shape, bool)
    image_mask[98:132, 210:390] = True
    model_mask = np.zeros((240, 240), bool)
    model_mask[203:, :] = True
    image = client.create_image(name, scratched, mask=image_mask)
    window = (180, 90, 240, 240)
    model = client.create_model(
        name, "b", image.id, window=window, reference_point=POSE[:2], mask=model_mask
    )
    client.update_model(name, model.id, reference_point=(10, 20))
    client.learn(name, "shape")
    (match,) = client.find(name, FRAME).matches
    assert match.position == pytest.approx((10, 20), abs=0.1)
    assert match.score > 0.95
    assert isinstance(match.pose, Pose)


def test_bad_requests_are_refused_before_a_job_starts(client, taught):
    job_count = len(client.list_jobs())
    with refused(Reason.NOT_FOUND, 'no engine "shap"'):
        client.create_job(taught, "shap")
    with refused(Reason.NOT_FOUND, "no training set"):
        client.create_job("nowhere", "shape")
    with refused(Reason.INVALID_PARAMETER, "finite"):
        client.create_job(taught, "shape", parameters={"max_scale": float("nan")})
    with refused(Reason.INVALID_PARAMETER, 'Unknown parameter "levels"'):
        client.create_job(taught, "shape", parameters={"levels": 3})
    client.delete_class(taught, "bracket")
    with refused(Reason.UNUSABLE_SAMPLES, "no instance"):
        client.create_job(taught, "shape")
    assert len(client.list_jobs()) == job_count


def test_featureless_window_fails_with_the_reason(client, name):
    client.create_training_set(name)
    image = client.create_image(name, FRAME, name="belt.png")
    client.create_model(name, "empty", image.id, window=(0, 0, 100, 100))
    with refused(Reason.UNUSABLE_SAMPLES, '"empty" from "belt.png": its window is featureless'):
        client.learn(name, "shape")


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_stopped_server_takes_its_jobs_along_and_marks_them(tmp_path, stop):
    with teachline_server(tmp_path, max_learn_jobs=1) as server, Client(server.address) as client:
        job = client.create_job(teach(client, "set"), "stencil", parameters=SLOW)
        process_id, _ = child_of(client, job)
        with refused(Reason.BUSY):
            client.create_job("set", "stencil")
        getattr(server.process, stop)()
        assert server.process.wait(30) == {"kill": -9, "terminate": 0}[stop]
    until(lambda: has_ended(process_id))
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        assert client.get_job(job.id).error.reason == Reason.JOB_INTERRUPTED
        assert client.get_training_set("set").instance_count == 1
