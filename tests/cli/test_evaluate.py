import json
from html.parser import HTMLParser
from pathlib import Path

from tests.evaluating import QUICK, fill, named
from tests.gauges import character, characters, gauges
from tests.label_sets import save
from tests.scenes import encoded

SET = " ".join(f"--set {key}={value}" for key, value in QUICK.items())
MARKUP = '<script>"&amp;</svg><img src=x>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def folders(labelled):
    files = {f"{label}/{n}.png": encoded(picture) for n, (label, picture) in enumerate(labelled)}
    save(Path("samples"), files)


def test_leave_out_test_from_folders_is_stored_shown_and_deleted(run, client):
    folders([*characters("068", 8), ("0", character("6", 40))])
    sets = client.list_training_sets()
    printed = run(f"evaluate --engine ridge --from samples {SET}")
    evaluation = client.list_evaluations()[0]
    assert 'Leave-out test of ridge on "samples", 25 parts in closed form' in printed
    assert "Likely wrong labels 1" in " ".join(printed.split())
    assert client.list_training_sets() == sets
    assert "0/24.png" in Page(f"evaluation-{evaluation.id}.html").text

    assert "0/24.png" in run(f"evaluations samples {evaluation.id} --likely-wrong-label")
    assert run(f"evaluations samples {evaluation.id} --all --truth 8").count(".png") == 8
    report = json.loads(run(f"evaluations show {evaluation.id} --min-score 0 --json"))
    assert (report["threshold"], report["figures"]["rejected"]) == (0, 0)
    assert "closed form" in run("evaluations list")
    assert "ridge" in run(f"jobs watch {evaluation.job_id}")
    run(f"evaluations delete {evaluation.id}")
    assert "no evaluation" in run(f"evaluations show {evaluation.id}", status=1)


def test_page_needs_no_other_file_and_keeps_labels_and_names_as_text(run, client, name):
    label_of = {"0": MARKUP, "6": "Größe\u00a06"}
    labelled = [(label_of[text], picture) for text, picture in characters("06", 4)]
    client.learn(fill(client, name, named(labelled)), "ridge", parameters=QUICK)
    client.import_images(name, named([(MARKUP, character("6", 9))], prefix="<b>"))
    printed = run(f"evaluate {name} --training-set {name} --html page.html")
    assert "taught from 8 of these 9 pictures" in printed
    page = Page("page.html")
    for shown in (f'"{MARKUP}" taken for "{label_of["6"]}"', "<b>0.png", "taught from 8 of these"):
        assert shown in page.text
    assert "script" not in page.tags
    assert page.tags.count("figure") == 4
    assert page.links
    assert all(link.startswith("data:image/jpeg;base64,") for link in page.links)


def test_regression_and_one_picture(run, bracket):
    dials = {f"{n}.png": encoded(picture) for n, (_, picture) in enumerate(gauges(13))}
    table = "file,value\n" + "".join(f"{n}.png,{10 * n - 60}\n" for n in range(13))
    save(Path("dials"), {**dials, "angles.csv": table})
    assert "tolerance 3" in run(
        f"evaluate --engine ridge --from dials {SET} --tolerance 3 --html d.html"
    )
    assert "Value 1" in Page("d.html").text
    report = json.loads(run(f"evaluate {bracket} --from part.png --json"))
    assert (report["figures"]["correct"], report["evaluation"]["taught_picture_count"]) == (1, 1)


def test_compare_prints_a_line_for_each_engine(run):
    folders(characters("14", 3, sloppiness=0.3))
    printed = run("compare --from samples --engine stencil --engine correlation --folds 2 --json")
    ranked = [json.loads(row) for row in printed.splitlines()]
    # The stencil learns only the first class.
    assert [one["engine"] for one in ranked] == ["correlation", "stencil"]
    assert ranked[1]["figures"]["recall"] == 0.5


def test_mistakes_are_refused_before_the_test(run, client, bracket):
    jobs, sets = len(client.list_jobs()), client.list_training_sets()
    for line, cause in [
        ("evaluate --from part.png", "Name a classifier"),
        (f"evaluate {bracket} --engine ridge --from part.png", "but not both"),
        ("evaluate nobody --from part.png", "no classifier"),
        ("evaluate --engine cad --from part.stl", "no known poses"),
        ("evaluate --engine shape --from part.png", "two different pictures"),
        (f"evaluate {bracket} --from part.png --folds 3", "for a leave-out test"),
        (f"evaluate {bracket} --from part.png --min-score 80", "from 0 to 1"),
        (f"evaluate {bracket} --from part.png --html no/page.html", "folder that exists"),
        ("compare --from missing", "missing"),
    ]:
        assert cause in run(line, status=1)
    assert (len(client.list_jobs()), client.list_training_sets()) == (jobs, sets)
