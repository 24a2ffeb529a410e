import grpc
import numpy as np
import pytest

from teachline.client import Pose, Reason, Sample
from teachline.client.inputs import image_message
from teachline.v1 import train_pb2, train_pb2_grpc
from tests.failures import refused
from tests.scenes import FRAME, TEMPLATE, encoded

WINDOW = (200, 100, 201, 221)


@pytest.fixture
def image(client, name):
    client.create_training_set(name)
    return client.create_image(name, FRAME, name="frame")


@pytest.fixture
def model(client, name, image):
    return client.create_model(name, "bracket", image.id, window=WINDOW)


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield train_pb2_grpc.TrainServiceStub(channel)


def counts(training_set):
    return [
        getattr(training_set, f"{kind}_count") for kind in ("image", "class", "model", "instance")
    ]


def test_set_is_renamed_described_and_deleted(client, name, model):
    awkward = f"../{name} '; DROP TABLE images; ä界"
    before = client.get_training_set(name)
    edited = client.update_training_set(name, new_name=awkward, description="left line")
    assert (edited.name, edited.description, counts(edited)) == (awkward, "left line", [1, 1, 1, 1])
    assert edited.create_time == before.create_time < before.update_time < edited.update_time
    assert edited in client.list_training_sets()
    client.delete_training_set(awkward)
    with refused(Reason.NOT_FOUND, "no training set"):
        client.list_images(awkward)


@pytest.mark.parametrize("bad", ["", " x", "a\nb", "x" * 129, "界" * 50_000])
def test_bad_names_are_refused(client, bad):
    with refused(Reason.INVALID_FIELD, "1 to 128 characters"):
        client.create_training_set(bad)


def test_names_are_unique(client, name, model):
    with refused(Reason.ALREADY_EXISTS):
        client.create_training_set(name)
    client.create_class(name, "other")
    with refused(Reason.ALREADY_EXISTS):
        client.rename_class(name, "other", "bracket")


def test_large_colour_picture_comes_back_whole_at_default_limits(client, name, image):
    pixels = np.random.default_rng(0).integers(0, 256, (1501, 1999, 3), np.uint8)
    added = client.create_image(name, pixels)
    assert (added.width, added.height, added.color) == (1999, 1501, True)
    assert np.array_equal(client.download_image(name, added.id), pixels)


def test_image_mask_is_set_checked_and_cleared(client, name, image):
    mask = FRAME > 128
    assert client.update_image(name, image.id, mask=mask).has_mask
    assert client.update_image(name, image.id, name="renamed").has_mask
    assert np.array_equal(client.download_image_mask(name, image.id), mask)
    with refused(Reason.INVALID_FIELD, "mask is 640x479 pixels, but the picture is 640x480"):
        client.update_image(name, image.id, name="lost", mask=mask[1:])
    assert client.get_image(name, image.id).name == "renamed"
    assert not client.update_image(name, image.id, clear_mask=True).has_mask
    with refused(Reason.NOT_FOUND, "no mask"):
        client.download_image_mask(name, image.id)


def test_model_starts_with_one_instance_at_its_centre(client, name, image, model):
    assert (model.window, model.reference_point) == (WINDOW, (300, 210))
    (instance,) = client.list_instances(name)
    assert (instance.model_id, instance.image_id) == (model.id, image.id)
    assert instance.pose == Pose((300, 210))


def test_models_share_a_class_and_follow_its_name(client, name, image, model):
    second = client.create_model(name, "bracket", image.id)
    third = client.create_model(name, "nut", image.id)
    assert client.rename_class(name, "bracket", "plate").model_count == 2
    assert [m.id for m in client.list_models(name, label="plate")] == [model.id, second.id]
    assert client.update_model(name, third.id, label="plate").label == "plate"
    assert [(c.label, c.instance_count) for c in client.list_classes(name)] == [
        ("nut", 0),
        ("plate", 3),
    ]
    client.delete_class(name, "plate")
    assert counts(client.get_training_set(name)) == [1, 1, 0, 0]


def test_moving_the_reference_point_keeps_instances_on_their_pixels(client, name, image, model):
    turned = client.create_instance(name, model.id, image.id, Pose((320, 240), 90, 0.5))
    client.update_model(name, model.id, reference_point=(340, 210))
    moved = client.get_instance(name, turned.id).pose
    assert moved.position == pytest.approx((320, 260))
    assert (moved.angle_deg, moved.scale) == (90, 0.5)


def test_mask_stays_on_its_pixels_when_the_window_changes(client, name, model):
    mask = np.zeros((221, 201), bool)
    mask[50, 60] = mask[0, 0] = True
    client.update_model(name, model.id, mask=mask)
    edited = client.update_model(name, model.id, window=(210, 90, 100, 100))
    assert edited.reference_point == model.reference_point
    assert np.argwhere(client.download_model_mask(name, model.id)).tolist() == [[60, 50]]
    assert not client.update_model(name, model.id, clear_mask=True).has_mask


def test_windows_outside_their_picture_are_refused_and_change_nothing(client, name, image, model):
    near_the_edge = client.create_instance(name, model.id, image.id, Pose((530, 240)))
    with refused(Reason.INVALID_FIELD, "outside image"):
        client.create_model(name, "new", image.id, window=(600, 0, 50, 50))
    with refused(Reason.INVALID_FIELD, "outside image"):
        client.update_model(name, model.id, label="new", window=(200, 100, 260, 221))
    with refused(Reason.INVALID_FIELD, "outside image"):
        client.update_instance(name, near_the_edge.id, pose=Pose((530, 240), 45))
    with refused(Reason.INVALID_FIELD, r"pose\.position\.x"):
        client.create_instance(name, model.id, image.id, Pose((float("nan"), 1)))
    assert client.get_model(name, model.id).window == WINDOW
    assert counts(client.get_training_set(name)) == [1, 1, 1, 2]


def test_instances_are_moved_filtered_and_deleted(client, name, image, model):
    other_image = client.create_image(name, FRAME)
    other_model = client.create_model(name, "small", other_image.id, window=(0, 0, 20, 20))
    added = client.create_instance(name, model.id, other_image.id, Pose((300, 200), 370))
    assert added.pose.angle_deg == 10
    moved = client.update_instance(name, added.id, model_id=other_model.id, pose=Pose((50, 60)))
    assert client.list_instances(name, model_id=other_model.id)[1] == moved
    assert len(client.list_instances(name, image_id=image.id)) == 1
    client.delete_instance(name, moved.id)
    client.delete_image(name, image.id)
    assert counts(client.get_training_set(name)) == [1, 2, 2, 1]
    client.delete_model(name, other_model.id)
    assert counts(client.get_training_set(name)) == [1, 2, 1, 0]


def test_ids_of_another_set_are_not_found(client, name, image):
    client.create_training_set(f"{name}-other")
    with refused(Reason.NOT_FOUND, "no image"):
        client.delete_image(f"{name}-other", image.id)


def test_class_folders_as_people_keep_them(client, name, image, tmp_path):
    files = {
        "Größe 1/a.PNG": encoded(TEMPLATE),
        "Größe 1/deeper/b.bmp": encoded(TEMPLATE, ".bmp"),
        "Größe 1/larger.jpeg": encoded(FRAME, ".jpg"),
        "Größe 1/Thumbs.db": b"x",
        "Größe 1/._a.PNG": b"x",
        "Gro\u0308ße 2/c.tif": encoded(TEMPLATE, ".tif"),
        "_Background/belt.pgm": encoded(FRAME, ".pgm"),
        "notes.txt": b"x",
        ".git/logo.png": b"x",
    }
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    assert counts(client.import_images(name, tmp_path)) == [6, 2, 3, 4]
    classes = [(c.label, c.model_count, c.instance_count) for c in client.list_classes(name)]
    assert classes == [("Größe 1", 2, 3), ("Größe 2", 1, 1)]


def test_import_adds_all_or_nothing_and_leaves_no_file(
    client, name, image, server_data, stub, tmp_path
):
    before = set((server_data / "files").iterdir())
    good = Sample(FRAME[5:], "part")
    with refused(Reason.INVALID_IMAGE, "cut.png: The PNG file is damaged or truncated"):
        client.import_images(name, [good, Sample(encoded(FRAME)[:-500], "part", "cut.png")])
    with refused(Reason.INVALID_FIELD, "Cannot read .*gone.png"):
        client.import_images(name, [good, Sample(tmp_path / "gone.png", "part")])
    unfinished = train_pb2.ImportImagesRequest(training_set=name, image=image_message(FRAME[7:]))
    with pytest.raises(grpc.RpcError, match="marked `last`"):
        stub.ImportImages(iter([unfinished]))
    assert counts(client.get_training_set(name)) == [1, 0, 0, 0]
    assert set((server_data / "files").iterdir()) <= before


def test_file_stays_until_its_last_user_is_deleted(client, name, image, server_data):
    before = set((server_data / "files").iterdir())
    first, second = (client.create_image(name, FRAME[3:]) for _ in range(2))
    (file,) = set((server_data / "files").iterdir()) - before
    client.delete_image(name, first.id)
    assert np.array_equal(client.download_image(name, second.id), FRAME[3:])
    client.delete_training_set(name)
    assert not file.exists()


def test_long_descriptions_shorten_pages(client, name):
    names = [f"{name}-{number}" for number in range(300)]
    for one in names:
        client.create_training_set(one, description="\N{NUT AND BOLT}" * 4096)
    assert set(names) <= {listed.name for listed in client.list_training_sets()}
    for one in names:
        client.delete_training_set(one)


def test_lists_page_without_gaps(client, name, image, stub):
    client.import_images(name, [Sample(np.full((2, 2), n % 256, np.uint8)) for n in range(520)])
    ids = [listed.id for listed in client.list_images(name)]
    assert ids == sorted(set(ids))
    assert len(ids) == 521
    first = stub.ListImages(train_pb2.ListImagesRequest(training_set=name))
    client.delete_image(name, first.images[-1].id)
    request = train_pb2.ListImagesRequest(training_set=name, page_token=first.next_page_token)
    assert stub.ListImages(request).images[0].id == ids[100]
    with pytest.raises(grpc.RpcError, match="page_token"):
        stub.ListImages(train_pb2.ListImagesRequest(training_set=name, page_token="x"))
