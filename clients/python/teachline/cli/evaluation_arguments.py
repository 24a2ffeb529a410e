"""The commands that test classifiers and engines, and their options."""

from argparse import ArgumentParser
from pathlib import Path

from teachline.cli.parsing import SHARED, Commands, command, group
from teachline.cli.values import counting_number, positive_number


def add_evaluation_commands(commands: Commands) -> None:
    """Add `evaluate`, `compare` and `evaluations`."""
    summary = "test a classifier on a set, or an engine by leaving pictures out"
    evaluate = command(commands, "evaluate", summary, "evaluate:evaluate", "--version")
    evaluate.add_argument("name", nargs="?", metavar="NAME", help="the classifier to test")
    evaluate.add_argument("--engine", help="run a leave-out test of this engine instead")
    evaluate.add_argument(
        "--refit", action="store_true", help="learn for each fold, even if there is a closed form"
    )
    evaluate.add_argument(
        "--task", choices=["classify", "regress", "find", "read"], help="by default what suits"
    )
    evaluate.add_argument(
        "--processed", action="store_true", help="the pictures show what the pipeline gives"
    )
    _add_set(evaluate)
    _add_report(evaluate)
    single = evaluate.add_argument_group("with one picture")
    for argument in ("--label", "--window", "--reference", "--mask"):
        single.add_argument(argument, **SHARED[argument])
    single.add_argument("--text", help="the text that it shows")

    summary = "rank the engines that suit a set by error and time"
    compare = command(commands, "compare", summary, "evaluate:compare")
    compare.add_argument(
        "--engine", action="append", default=[], help="test only this engine; repeatable"
    )
    compare.add_argument("--json", action="store_true", help="print one line of JSON per engine")
    compare.set_defaults(name=None, processed=False, text=None)
    compare.set_defaults(label=None, window=None, reference=None, mask=None)
    _add_set(compare)
    _add_evaluations(group(commands, "evaluations", "list, show and delete stored evaluations"))


def _add_evaluations(actions: Commands) -> None:
    command(actions, "list", "list the evaluations", "evaluate:list_evaluations")
    _add_report(command(actions, "show", "show one at any threshold", "evaluate:show", "id"))
    samples = command(actions, "samples", "list misjudged samples", "evaluate:list_samples", "id")
    _add_limits(samples)
    which = samples.add_mutually_exclusive_group()
    for choice, meaning in (("all", "every sample"), ("likely_wrong_label", "doubtful labels")):
        flag = f"--{choice.replace('_', '-')}"
        which.add_argument(flag, dest="choice", action="store_const", const=choice, help=meaning)
    samples.add_argument("--truth", metavar="LABEL", help='of this class; "" for counter-examples')
    samples.add_argument("--answer", metavar="LABEL", help='taken for this class; "" for rejects')
    samples.add_argument("--max-results", **SHARED["--max-results"])
    command(actions, "delete", "delete an evaluation", "evaluate:delete", "id")


def _add_set(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--from", dest="path", type=Path, help="a picture, label file or folder")
    source.add_argument("--training-set", metavar="SET", help="a set that the server already has")
    for argument in ("--format", "--set", "--pipeline"):
        parser.add_argument(argument, **SHARED[argument])
    parser.add_argument(
        "--folds", type=counting_number, default=0, metavar="N", help="parts to leave out in turn"
    )
    parser.add_argument("--seed", type=_seed, default=0, help="for another split")


def _seed(text: str) -> int:
    return 0 if text == "0" else counting_number(text)


def _add_report(parser: ArgumentParser) -> None:
    _add_limits(parser)
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="the page to write; by default evaluation-ID.html"
    )
    parser.add_argument("--json", action="store_true", help="print the report as one line of JSON")


def _add_limits(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--min-score", type=float, metavar="S", help="the threshold; by default the classifier's"
    )
    parser.add_argument(
        "--tolerance", type=positive_number, metavar="T", help="how far off a value may be"
    )
