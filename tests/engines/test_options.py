import pytest

from teachline.engines.errors import InvalidOptionsError
from teachline.engines.shape.options import ShapeOptions


def test_text_is_read_as_the_declared_type():
    options = ShapeOptions.parse({"max_overlap": "0.8", "contrast_reversal": "True"})
    assert (options.max_overlap, options.contrast_reversal) == (0.8, True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"min_scor": 1}, 'Unknown parameter "min_scor"; there are: min_score'),
        ({"max_overlap": "0,8"}, "max_overlap\" cannot be '0,8'"),
        ({"min_scale": float("nan")}, "min_scale.*finite"),
        ({"min_score": 1.5}, "min_score.*less than or equal to 1"),
        ({"min_angle_deg": 20, "max_angle_deg": 10}, r"min_angle_deg \(20\) is above"),
        ({"min_scale": 1.2}, r"min_scale \(1.2\) is above"),
        ({"edge_tolerance_px": 3}, "power of 2"),
        ({"channel": "pink"}, "'grey', 'red', 'green' or 'blue'"),
    ],
)
def test_bad_values_are_named(values, cause):
    with pytest.raises(InvalidOptionsError, match=cause):
        ShapeOptions.parse(values)


def test_a_request_overrides_only_per_request_options():
    learned = ShapeOptions(max_overlap=0.2, min_angle_deg=-5)
    assert learned.for_request({"max_overlap": 0.9}) == ShapeOptions(
        max_overlap=0.9, min_angle_deg=-5
    )
    with pytest.raises(InvalidOptionsError, match="fixed when learning"):
        learned.for_request({"channel": "red"})


def test_description_derives_from_the_declaration():
    specs = {spec.name: spec for spec in ShapeOptions.describe()}
    contrast = specs["min_contrast"]
    assert (contrast.type, contrast.default, contrast.unit) == ("number", None, "grey levels")
    assert (contrast.minimum, contrast.maximum, contrast.per_request) == (1, 255, True)
    assert specs["channel"].choices == ("grey", "red", "green", "blue")
