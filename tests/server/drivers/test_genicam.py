"""Against the simulator in the genicam package, which opens no socket."""

from pathlib import Path

import genicam
import numpy as np
import pytest
from genicam import genapi

from benchmarks.processes import teachline_server
from teachline.client import Client, Reason
from teachline.server.drivers.genicam.nodes import Nodes
from teachline.server.drivers.genicam.payload import Axis, Part, RangeScale, picture_and_range
from teachline.server.errors import ServiceError
from tests.failures import refused

SIMULATOR = Path(genicam.__file__).with_name("viky.cti")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with teachline_server(data, gentl_producers=SIMULATOR) as server, Client(server.address) as own:
        yield own


def test_three_cameras_are_found_and_stream_side_by_side(client, source):
    devices = client.discover_devices("genicam")
    assert [device.description.split("_")[-1] for device in devices] == ["red", "green", "blue"]
    for number, device in enumerate(devices):
        assert (
            client.create_source(f"{source} {number}", "genicam", device.parameters).trigger
            == "free_run"
        )
    for number in range(3):
        first, second = (client.grab(f"{source} {number}") for _ in range(2))
        assert (second.format, second.width) == ("rgba8", 400)
        assert second.sequence > first.sequence
        assert client.download_frame(second).pixels.mean(axis=(0, 1)).argmax() == number


def test_features_are_listed_set_and_kept(client, source):
    client.create_source(source, "genicam", {"device": "VikyTL_DEV_green"})
    client.grab(source)
    features = {feature.name: feature for feature in client.list_features(source)}
    assert (features["Width"].value, features["Width"].writable) == (400, True)
    assert features["PixelFormat"].choices == ("RGBa8", "Mono8")
    assert not features["PayloadSize"].writable
    assert features["FancyBallOperation"].value is None

    values = {"Width": "320", "PixelFormat": "Mono8", "AcquisitionFrameRate": 30}
    assert [one.value for one in client.set_features(source, values)] == [320, "Mono8", 30.0]
    client.set_features(source, {"FancyBallOperation": True})
    for bad, reason, cause in [
        ({"Width": 10**6}, Reason.INVALID_PARAMETER, "It can be from"),
        ({"Width": "wide"}, Reason.INVALID_PARAMETER, "integer"),
        ({"PixelFormat": "Mono9"}, Reason.INVALID_PARAMETER, "RGBa8, Mono8"),
        ({"AcquisitionStop": True}, Reason.INVALID_PARAMETER, "cannot be set"),
        ({"Zoom": 2}, Reason.NOT_FOUND, '"Zoom"'),
    ]:
        with refused(reason, cause):
            client.set_features(source, {"Height": 200, **bad})
    for _ in range(2):
        assert client.download_frame(client.grab(source)).pixels.shape == (400, 320)
        client.stop_source(source)
        assert [name for name, _ in client.start_source(source).features] == list(values)
    client.update_source(source, clear_features=True)
    assert client.grab(source).format == "rgba8"


def test_range_data_comes_as_xyz_beside_the_picture(client, source):
    client.create_source(source, "genicam", {"device": "2", "range": True})
    frame = client.grab(source)
    assert (frame.format, frame.range_format) == ("rgba8", "coord3d_abc32f")
    points = client.download_frame(frame, part="range").pixels
    assert points.shape == (400, 400, 3)
    assert (np.diff(points[..., 0], axis=1) > 0).all()
    assert (np.diff(points[..., 1], axis=0) > 0).all()
    assert np.ptp(points[..., 2]) > 0


def test_payload_that_is_not_read_is_reported_and_can_be_corrected(client, source):
    client.create_source(source, "genicam", {"device": "0"})
    client.set_features(source, {"GenDCStreamingMode": "On"})
    with client.watch_frames(source) as watch:
        assert "GenDC" in str(watch.receive().error)
    client.set_features(source, {"GenDCStreamingMode": "Off"})
    assert client.grab(source).format == "rgba8"


def test_settings_that_cannot_work_are_refused_and_an_absent_camera_is_lost(client, source):
    with refused(Reason.INVALID_PARAMETER, "Several cameras.*0, 1, 2"):
        client.create_source(source, "genicam")
    with refused(Reason.INVALID_PARAMETER, "no trigger"):
        client.create_source(source, "genicam", {"device": "0", "trigger": "software"})
    absent = client.create_source(source, "genicam", {"device": "9", "producer": "viky.cti"})
    assert absent.state == "lost"
    assert "those that do: 0, 1, 2" in str(absent.error)


def test_triggers_are_set_by_their_standard_names():
    def choice(name, *entries):
        listed = (
            f'<EnumEntry Name="{one}"><Value>{n}</Value></EnumEntry>'
            for n, one in enumerate(entries)
        )
        return f'<Enumeration Name="{name}">{"".join(listed)}<Value>0</Value></Enumeration>'

    names = ["TriggerSelector", "TriggerMode", "TriggerSource", "TriggerSoftware", "Fired"]
    description = f"""<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1"
        ModelName="M" VendorName="V" StandardNameSpace="None" SchemaMajorVersion="1"
        SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0"
        SubMinorVersion="0" ProductGuid="00000000-0000-0000-0000-000000000001"
        VersionGuid="00000000-0000-0000-0000-000000000002">
      <Category Name="Root">{"".join(f"<pFeature>{name}</pFeature>" for name in names)}</Category>
      {choice("TriggerSelector", "AcquisitionStart", "FrameStart")}
      {choice("TriggerMode", "Off", "On")}
      {choice("TriggerSource", "Line1", "Line2", "Software")}
      <Command Name="TriggerSoftware"><pValue>Fired</pValue><CommandValue>1</CommandValue></Command>
      <Integer Name="Fired"><Value>0</Value></Integer>
    </RegisterDescription>"""
    node_map = genapi.NodeMap()
    node_map.load_xml_from_string(description)
    nodes = Nodes(node_map)
    for mode, source in (("hardware", "Line2"), ("software", "Software"), ("free_run", "Software")):
        nodes.set_trigger(mode, "Line2")
        assert (nodes.trigger_mode(), nodes.value("TriggerSource")) == (mode, source)
    nodes.fire()
    assert nodes.value("Fired") == 1
    with pytest.raises(ServiceError, match="refuses 'Line7'"):
        nodes.set_trigger("hardware", "Line7")


def part(name, values, padding=0):
    rows = np.pad(values.reshape(len(values), -1).view(np.uint8), ((0, 0), (0, padding)))
    return Part(name, values.shape[1], len(values), padding, memoryview(rows.tobytes() + b"chunk"))


def test_parts_with_padding_scales_and_invalid_points():
    counts = np.arange(18, dtype="<u2").reshape(2, 3, 3)
    axes = (Axis(0.5, -1), Axis(0.5, -2), Axis(2, 100, invalid=2))
    expected = counts * [0.5, 0.5, 2] + [-1, -2, 100]
    expected[0, 0] = np.nan
    grey = counts[..., 0].astype(np.uint8)
    planes = [part(f"Coord3D_{one}16", counts[..., n].copy(), 2) for n, one in enumerate("ABC")]
    for parts in (planes, [part("Coord3D_ABC16", counts, 4)]):
        more = [part("Confidence8", grey), part("Mono8", grey, 5)]
        picture, ranges = picture_and_range([*parts, *more], RangeScale(axes))
        assert np.array_equal(picture.checked(99).picture(), grey)
        assert np.array_equal(ranges.millimetres(), expected, equal_nan=True)

    _, depth = picture_and_range(planes[2:], RangeScale(axes, "CalibratedC"))
    assert np.array_equal(depth.millimetres(), expected[..., 2], equal_nan=True)
    _, grid = picture_and_range(planes[2:], RangeScale(axes, "RectifiedC"))
    assert grid.millimetres()[1, 2].tolist() == [0, -1.5, 134]
    with pytest.raises(ServiceError, match="not in lengths"):
        picture_and_range(planes[2:], RangeScale(axes, "DisparityC"))
    with pytest.raises(ServiceError, match="sends RGB10p32"):
        picture_and_range([part("RGB10p32", grey)], RangeScale())
