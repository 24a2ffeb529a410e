"""The life of evaluation jobs and of what they store."""

import asyncio

import grpc
import numpy as np

from benchmarks.processes import teachline_server
from teachline.client import Client, Reason
from teachline.server.evaluation.figures import figures_of
from teachline.server.evaluation.file import write_result
from teachline.server.evaluation.table import Table, Verdicts
from teachline.server.store.evaluations import add_evaluations
from teachline.server.store.store import Store
from teachline.v1 import evaluation_pb2 as pb
from teachline.v1.learn_pb2_grpc import LearnServiceStub
from tests.evaluating import fill, named
from tests.failures import refused
from tests.gauges import characters
from tests.waiting import until


def test_result_outlives_its_set_and_the_server_and_leaves_no_file(tmp_path):
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        fill(client, "ones", named(characters("1", 4, sloppiness=0.2)))
        slow = client.create_evaluation_job(
            "ones", engine="stencil", parameters={"learn_seconds": 600}
        )
        job = client.create_evaluation_job("ones", engine="stencil", folds=2)
        client.delete_training_set("ones")
        until(lambda: client.get_job(slow.id).stage.startswith("Fold 1 of 4"))
        assert client.cancel_job(slow.id).state == "cancelled"
        (evaluation,) = client.wait_for_evaluations(job.id).ranked
        assert (evaluation.job_id, evaluation.figures.correct) == (job.id, 4)
        assert client.get_job(job.id).kind == "evaluation"
        with refused(Reason.INVALID_FIELD, "use wait_for_evaluations"):
            client.wait_for_job(job.id)
        samples = client.list_evaluated_samples(evaluation.id)
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        assert client.list_evaluations() == [evaluation] == [client.get_evaluation(evaluation.id)]
        assert client.list_evaluated_samples(evaluation.id) == samples
        assert all(one.thumbnail for one in samples)
        client.delete_evaluation(evaluation.id)
        with refused(Reason.NOT_FOUND, "no evaluation"):
            client.get_evaluation_report(evaluation.id)
        assert not list((tmp_path / "files").iterdir())


def store_large_result(data, count, labels):
    """Store what a test of so many samples would, which itself would take minutes."""
    random = np.random.default_rng(0)
    truths, answers = random.choice(labels, (2, count)).tolist()
    samples = [
        pb.EvaluatedSample(image_id=number, truth=truth, label=answer, accepted=True)
        for number, (truth, answer) in enumerate(zip(truths, answers, strict=True))
    ]
    for sample in samples[:1000]:
        sample.thumbnail = bytes(6000)
    table = Table.of(samples, set(labels), is_reading=False)
    evaluation = pb.Evaluation(figures=figures_of(Verdicts(table)))
    write_result(data / "draft", evaluation, table, samples)
    store = Store(data)
    file = store.files.write_held((data / "draft").read_bytes())
    asyncio.run(store.run(add_evaluations, [(evaluation, file)]))
    store.close()


def test_60000_samples_of_the_most_classes_fit_a_client_with_default_limits(tmp_path):
    store_large_result(tmp_path, 60_000, [f"{n:04}" + "\U0001f529" * 124 for n in range(5000)])
    with teachline_server(tmp_path) as server, grpc.insecure_channel(server.address) as channel:
        learn, seen = LearnServiceStub(channel), []
        report = learn.GetEvaluationReport(pb.GetEvaluationReportRequest(id=1))
        assert (report.figures.sample_count, len(report.classes)) == (60_000, 5001)
        request = pb.ListEvaluatedSamplesRequest(id=1, page_size=1000, page_token="0")
        while request.page_token:
            page = learn.ListEvaluatedSamples(request)
            seen += [one.image_id for one in page.samples]
            request.page_token = page.next_page_token
    assert seen == list(range(60_000))
