import numpy as np
import psutil
import pytest

from teachline.client import Pose, Reason, Region, Sample
from teachline.engines.geometry import Pose as At
from teachline.engines.text.fonts import Style
from tests.failures import refused
from tests.scenes import DIGITS, line, printed

PITCH = 31.5


@pytest.fixture
def marked(client, name):
    """A picture of 4 7 4 7 4 whose first two characters are models: its id and theirs."""
    client.create_training_set(name)
    image = client.create_image(name, line("47474")).id
    four = client.create_model(name, "4", image, window=(45, 78, 31, 45))
    seven = client.create_model(name, "7", image, window=(76, 78, 32, 45))
    return image, four.id, seven.id


def column(one):
    return round((one.pose.position[0] - 60) / PITCH)


def test_rough_click_snaps_within_the_expectation_radius(client, name, marked):
    image, four, _ = marked
    instance = client.snap_instance(name, four, image, Pose((128, 95)))
    assert instance.pose.position == pytest.approx((60 + 2 * PITCH, 100), abs=0.3)
    assert instance.fit > 0.95
    assert instance in client.list_instances(name)
    with refused(Reason.POOR_MATCH, "nothing was added"):
        client.snap_instance(name, four, image, Pose((196, 91)), expectation_radius=4)
    far = client.snap_instance(name, four, image, Pose((196, 91)), expectation_radius=11)
    assert column(far) == 4


def test_snap_keeps_the_clicks_turn_and_scale(client, name, marked):
    image = client.create_image(name, printed(("4", At(200, 100, 40, 1.5)))).id
    instance = client.snap_instance(name, marked[1], image, Pose((204, 97), 40, 1.5))
    assert instance.pose.position == pytest.approx((200, 100), abs=0.5)
    assert (instance.pose.angle_deg, instance.pose.scale) == (40, 1.5)


def test_poor_match_is_reported_before_it_is_added(client, name, marked):
    image, four, _ = marked
    with refused(Reason.POOR_MATCH, "correlates only"):
        client.snap_instance(name, four, image, Pose((155, 100)))
    assert len(client.list_instances(name)) == 2
    assert client.snap_instance(name, four, image, Pose((155, 100)), min_score=0).fit < 0.7
    with refused(Reason.INVALID_FIELD, "outside"):
        client.snap_instance(name, four, image, Pose((-300, 100)), min_score=0)


def test_suggestions_are_accepted_or_rejected_for_good(client, name, marked):
    image, four, _ = marked
    found = sorted(client.suggest_instances(name, image), key=column)
    assert [(one.label, column(one)) for one in found] == [("4", 2), ("7", 3), ("4", 4)]
    assert len(client.suggest_instances(name, image, model_id=four, max_results=1)) == 1
    (added,) = client.resolve_suggestions(name, accept=found[:1], reject=found[1:2])
    assert (added.model_id, added.pose) == (four, found[0].pose)
    assert [column(one) for one in client.suggest_instances(name, image)] == [4]
    mask = np.zeros((200, 520), np.uint8)
    mask[:, 172:] = 1
    client.update_image(name, image, mask=mask)
    assert client.suggest_instances(name, image) == []


def test_typed_text_teaches_each_character_and_shares_models(client, name):
    client.create_training_set(name)
    page = printed(
        ("01234 56789", At(60, 50, 3)), ("7007", At(60, 140, 3)), style=Style(slant=0.15)
    )
    added = client.teach_line(name, client.create_image(name, page).id, "01234 56789\n7007")
    labels = {model.id: model.label for model in client.list_models(name)}
    assert "".join(labels[one.model_id] for one in added) == DIGITS + "7007"
    assert added[-3].model_id == added[-2].model_id
    assert added[3].pose.position == pytest.approx(At(60, 50, 3).apply(3 * PITCH, 0), abs=1)
    client.learn(name, "pattern")
    assert client.read(name, line("9152"), expect="9152").verified


def test_typed_text_that_does_not_fit_adds_nothing(client, name):
    client.create_training_set(name)
    image = client.create_image(name, line("2031058")).id
    blank = client.create_image(name, np.full((90, 300), 200, np.uint8)).id
    for picture, text in (
        (image, "2031"),
        (image, "203105"),
        (image, "20310587"),
        (image, "WXYKAHN"),
        (blank, "1"),
    ):
        with refused(Reason.UNUSABLE_SAMPLES, text):
            client.teach_line(name, picture, text)
    with refused(Reason.INVALID_FIELD, "empty"):
        client.teach_line(name, image, " \n")
    assert client.get_training_set(name).class_count == 0
    assert len(client.teach_line(name, image, "2031", region=Region((107, 100), 126, 60))) == 4


def test_typing_again_replaces_the_marks(client, name):
    client.create_training_set(name)
    image = client.create_image(name, line("2031")).id
    client.teach_line(name, image, "2081")
    corrected = client.teach_line(name, image, "2031")
    assert client.list_instances(name) == corrected
    assert sorted(model.label for model in client.list_models(name)) == list("0123")
    with refused(Reason.ALREADY_EXISTS, f"Instance {corrected[0].id} "):
        client.snap_instance(name, corrected[0].model_id, image, Pose((62, 101)))


def test_typing_on_from_an_instance_follows_advance_vectors(client, name, marked):
    image, _, seven = marked
    client.set_advance(name, (PITCH, 0))
    (before,) = client.list_instances(name, model_id=seven)
    with refused(Reason.POOR_MATCH, '"7"'):
        client.teach_line(name, image, "477", after_instance_id=before.id)
    with refused(Reason.UNUSABLE_SAMPLES, '"5" has no model'):
        client.teach_line(name, image, "45", after_instance_id=before.id)
    added = client.teach_line(name, image, "4 4", after_instance_id=before.id)
    assert list(map(column, added)) == [2, 4]


def test_advance_is_set_globally_or_by_model(client, name, marked):
    _, four, seven = marked
    client.set_advance(name, (22, 0))
    client.update_model(name, seven, advance=(63, 0))
    assert [model.advance for model in client.list_models(name)] == [(22, 0), (63, 0)]
    assert client.update_model(name, four, clear_advance=True).advance is None
    with refused(Reason.INVALID_FIELD, "one pixel"):
        client.set_advance(name, (0, 0))
    client.learn(name, "pattern")
    assert client.read(name, line("79749"), region=Region((60, 100), 8, 8)).tokens[0].text == "77?"


def test_import_of_lines_adds_all_or_nothing(client, name, marked):
    before = client.get_training_set(name)
    lines = [Sample(line("123"), "123"), Sample(line("56"), "56789", name="short.png")]
    with refused(Reason.UNUSABLE_SAMPLES, "short.png"):
        client.import_lines(name, lines)
    after = client.get_training_set(name)
    for count in ("image_count", "class_count", "model_count", "instance_count"):
        assert getattr(after, count) == getattr(before, count)


def test_aids_outlive_the_death_of_their_process(server, client, name, marked):
    assert client.suggest_instances(name, marked[0])
    for child in psutil.Process(server.process.pid).children():
        child.kill()
        psutil.wait_procs([child])
    assert client.suggest_instances(name, marked[0])
