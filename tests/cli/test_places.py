import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.gauges import character, characters, gauge, gauges
from tests.label_sets import save
from tests.scenes import encoded


def test_classify_class_folders(run, name):
    labelled = [("NaN" if label == "4" else label, one) for label, one in characters("247", 5)]
    save(Path("set"), {f"{label}/{n}.png": encoded(one) for n, (label, one) in enumerate(labelled)})
    pair = np.hstack([character("4", 50), character("7", 50)])
    save(Path(), {"4.png": encoded(pair[:, :31]), "pair.png": encoded(pair), "bad.png": b"x"})
    run(f"learn {name} --engine ridge --from set --set lambda=0.02")

    good, junk = map(json.loads, run(f"classify {name} 4.png frame.png --json").splitlines())
    assert (good["label"], good["rejected"], junk["rejected"]) == ("NaN", False, True)
    assert junk["label"] in ("2", "NaN", "7")
    assert good["confidence"] > 0.5 > junk["confidence"]
    assert good["timing"]["compute_ms"] > 0
    assert "frame.png: " in (printed := run(f"classify {name} frame.png"))
    assert "REJECTED" in printed
    assert "REJECTED" not in run(f"classify {name} frame.png --min-score 0")
    right = json.loads(run(f"classify {name} pair.png --json --region 31,0,31,45 --max-results 1"))
    assert (right["label"], len(right["results"][0]["classes"])) == ("7", 1)
    printed = run(f"classify {name} pair.png --at 15,22 --at 46,22 --overlay out.png")
    assert [row.split()[0] for row in printed.splitlines()[-2:]] == ["NaN", "7"]
    assert cv2.imread("out.png").std(axis=2).max() > 50
    assert "not both" in run(f"classify {name} pair.png --at 1,1 --region 0,0,9,9", status=1)
    assert "bad.png" in run(f"classify {name} bad.png 4.png", status=1)
    assert "too long" in run(f"learn {name} --engine ridge --from set --set code=aaaaa", status=1)


def test_regress_from_a_table(run, client, name):
    rows = "".join(f"{n}.png,{angle}\n" for n, ((angle,), _) in enumerate(gauges()))
    pictures = {f"{n}.png": encoded(picture) for n, (_, picture) in enumerate(gauges())}
    save(Path("dials"), {"angles.csv": "file,value\n" + rows, **pictures})
    Path("dial.png").write_bytes(encoded(gauge(-17, 99)))
    run(f"learn {name} --engine ridge --from dials")
    result = json.loads(run(f"regress {name} dial.png --json"))
    assert (result["values"], result["rejected"]) == (pytest.approx([-17], abs=1), False)
    assert "dial.png: -1" in run(f"regress {name} dial.png --region 0,0,41,41 --overlay out.png")
    first = client.list_instances(name)[0]
    assert "-1.5,2" in run(f"instances edit {name} {first.id} --values -1.5,2")
    assert "values" not in run(f"instances edit {name} {first.id} --values none")
