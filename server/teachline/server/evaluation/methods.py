"""The three ways to get an answer for every sample. They run in a child process."""

import statistics
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from teachline.engines.contract import LearnContext, LeavesOut, Model
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.options import Values
from teachline.engines.preprocess.marks import carry
from teachline.engines.preprocess.searches import Piped
from teachline.engines.registry import get_engine
from teachline.engines.samples import Samples
from teachline.server import fields
from teachline.server.classifiers.file import ClassifierFile
from teachline.server.evaluation import splits
from teachline.server.evaluation.examiner import Examiner
from teachline.server.evaluation.orders import EvaluationOrder, LeaveOutTest, SampleTest
from teachline.server.learning.fingerprints import fingerprint
from teachline.server.learning.teaching import teach
from teachline.v1 import evaluation_pb2 as pb

_USUAL_FOLDS, _NAMED_CLASSES = 5, 5
# The shares of the progress at which the pictures are compared, and a fold is learned.
_COMPARED, _LEARNED = 0.05, 0.7


class Tested(NamedTuple):
    """What a method says of itself, and the classes that the classifier is meant to know."""

    evaluation: pb.Evaluation
    taught: Collection[str]


def sample_test(
    order: EvaluationOrder, test: SampleTest, examiner: Examiner, context: LearnContext
) -> Tested:
    """Ask a stored version about each picture."""
    context.report(0.0, "Loading the classifier")
    file = ClassifierFile.from_bytes(test.classifier_file.read_bytes())
    model = file.load_engine() if test.pictures_processed else file.load(test.max_pixels)
    options, images = {**file.state.options, **order.parameters}, order.snapshot.samples().images
    evaluation = pb.Evaluation(
        method=pb.EVALUATION_METHOD_SAMPLE_TEST, parameters=fields.parameter_messages(options)
    )
    for picture, image in enumerate(images):
        context.report(picture / len(images), "Testing")
        examiner.examine(model, _min_score(options), order.parameters, picture, image)
        if fingerprint(image.pixels) in file.taught_pictures:
            evaluation.taught_picture_count += 1
            for sample in examiner.samples[picture]:
                sample.taught_from = True

    if count := evaluation.taught_picture_count:
        evaluation.notes.append(
            f"The classifier was taught from {count} of these {len(images)} pictures, so the "
            "figures are too good. Test on other pictures, or run a leave-out test."
        )
    elif file.provenance.training_set and not file.taught_pictures:
        evaluation.notes.append(
            f'This version does not record which pictures of set "{file.provenance.training_set}" '
            "it was taught from. If any of them are tested here, the figures are too good."
        )
    labels = examiner.truth.labels
    taught = labels if order.task == "regress" else set(file.state.labels)
    if labels - taught:
        effect = "counts as misjudged" if order.task == "read" else "ought to be rejected"
        evaluation.notes.append(
            f"The classifier was not taught {_some(labels - taught)}. Each such sample {effect}."
        )
    if taught - labels:
        evaluation.notes.append(f"The set has no sample of {_some(taught - labels)}.")
    return Tested(evaluation, taught)


def leave_out_test(
    order: EvaluationOrder, test: LeaveOutTest, examiner: Examiner, context: LearnContext
) -> Tested:
    """Ask about each picture a classifier that was learned without it."""
    samples, engine = order.snapshot.samples(), get_engine(order.engine)
    contents = []
    for picture, image in enumerate(samples.images):
        context.report(_COMPARED * picture / len(samples.images), "Looking for copies")
        contents.append(splits.bag_of(image.pixels))
    bags = splits.numbered(contents)
    splits.require_splittable(samples, bags)

    has_closed_form = isinstance(engine, LeavesOut) and order.task in ("classify", "regress")
    has_closed_form &= not test.refit
    # The closed form answers for a counter-example only as a whole, which is too easy for a scene.
    is_closed = has_closed_form and (examiner.truth.is_cropped or all(examiner.truth.marks))
    folds = bags
    if test.folds or not is_closed:
        folds = splits.assign_folds(samples, bags, test.folds or _USUAL_FOLDS, test.seed)
    method = _in_closed_form if is_closed else _by_folds
    evaluation = method(order, test, samples, folds, examiner, _part(context, _COMPARED, 1))
    evaluation.folds = max(folds) + 1
    for own, fold in zip(examiner.samples, folds, strict=True):
        for sample in own:
            sample.fold = fold + 1

    if has_closed_form and not is_closed:
        evaluation.notes.append("It was learned anew for each fold, to test the counter-examples.")
    if copies := len(bags) - len(set(bags)):
        evaluation.notes.append(
            f"Pictures that are copies of another: {copies}. Each was left out with its original."
        )
    if order.task != "regress" and (lone := splits.lone_classes(samples, folds)):
        evaluation.notes.append(
            f"Leaving out one part of the set takes every sample of {_some(lone)}, so that they "
            "count as misjudged. Mark them in more pictures."
        )
    return Tested(evaluation, examiner.truth.labels)


def _in_closed_form(
    order: EvaluationOrder,
    test: LeaveOutTest,
    samples: Samples,
    folds: Sequence[int],
    examiner: Examiner,
    context: LearnContext,
) -> pb.Evaluation:
    engine: Any = get_engine(order.engine)
    if test.pipeline:
        samples = carry(samples, test.pipeline.load(), engine.tasks).samples
    left_out = engine.leave_out(samples, engine.options.parse(order.parameters), context, folds)
    examiner.take(left_out.outcome)
    evaluation = pb.Evaluation(
        method=pb.EVALUATION_METHOD_CLOSED_FORM,
        parameters=fields.parameter_messages(left_out.options),
    )
    evaluation.notes.append(
        "What the engine chose, the threshold included, it chose once from all samples, which "
        "flatters a small set. Refit to have it choose without each fold."
    )
    return evaluation


def _by_folds(
    order: EvaluationOrder,
    test: LeaveOutTest,
    samples: Samples,
    folds: Sequence[int],
    examiner: Examiner,
    context: LearnContext,
) -> pb.Evaluation:
    count, chosen, seconds = max(folds) + 1, [], []
    for fold in range(count):
        own = _part(context, fold / count, (fold + 1) / count, f"Fold {fold + 1} of {count}: ")
        others = splits.part_of(samples, [n for n, its in enumerate(folds) if its != fold])
        try:
            model, options, took_s = _learn(order, test, others, _part(own, 0, _LEARNED))
        except UnusableSamplesError as error:
            raise UnusableSamplesError(f"Without fold {fold + 1} of {count}: {error}") from None
        seconds.append(took_s)
        chosen.append(set(options.items()))
        pictures = [n for n, its in enumerate(folds) if its == fold]
        for done, picture in enumerate(pictures):
            own.report(_LEARNED + (1 - _LEARNED) * done / len(pictures), "Testing")
            examiner.examine(model, _min_score(options), {}, picture, samples.images[picture])
    return pb.Evaluation(
        method=pb.EVALUATION_METHOD_FOLDS,
        parameters=fields.parameter_messages(dict(set.intersection(*chosen))),
        learn_seconds=statistics.median(seconds),
    )


def _learn(
    order: EvaluationOrder, test: LeaveOutTest, samples: Samples, context: LearnContext
) -> tuple[Model, Values, float]:
    """Return a model as a search would get it, its options, and the time that learning took."""
    engine, pipeline = get_engine(order.engine), test.pipeline.load() if test.pipeline else None
    started = time.process_time()
    state, imprints = teach(engine, samples, order.parameters, pipeline, context)
    took_s = time.process_time() - started
    model = engine.load(state)
    piped = Piped(model, pipeline, imprints, state.options) if pipeline else model
    return piped, state.options, took_s


def _part(context: LearnContext, start: float, end: float, prefix: str = "") -> LearnContext:
    def report(share_done: float, stage: str) -> None:
        context.report(start + share_done * (end - start), prefix + stage)

    return replace(context, report=report)


def _min_score(options: Values) -> float:
    return float(options.get("min_score", 0.0))


def _some(labels: Collection[str]) -> str:
    named = ", ".join(f'"{label}"' for label in sorted(labels)[:_NAMED_CLASSES])
    more = len(labels) - _NAMED_CLASSES
    return f"{named} and {more} more" if more > 0 else named
