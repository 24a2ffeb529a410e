"""Small label files, and plain views of what a training set holds."""

import json

import numpy as np

from tests.scenes import encoded


def noise(seed=0, width=60, height=40):
    return np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)


PNG = encoded(noise())


def save(folder, files):
    for name, content in files.items():
        if isinstance(content, dict | list):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def coco(*annotations, path="a.png", width=60, height=40):
    return {
        "images": [{"id": 7, "file_name": path, "width": width, "height": height}],
        "categories": [{"id": 3, "name": "nut"}],
        "annotations": [{"image_id": 7, "category_id": 3, **one} for one in annotations],
    }


def voc(*boxes, path="a.png", extra=""):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>nut</name>{extra}<bndbox>{edges.format(*box)}</bndbox></object>"
        for box in boxes
    )
    return f"<annotation><filename>{path}</filename>{objects}</annotation>"


def labelme(*shapes, path="a.png", **fields):
    listed = [{"label": "nut", "shape_type": kind, "points": points} for kind, points in shapes]
    return {"shapes": listed, "imagePath": path, "imageData": None, **fields}


def marks(client, name):
    """Return the label, left, top, width and height of each instance, as if it were upright."""
    models, found = {model.id: model for model in client.list_models(name)}, []
    for one in client.list_instances(name):
        model = models[one.model_id]
        x, y = np.subtract(one.pose.position, model.reference_point) + model.window[:2]
        found.append((model.label, x, y, *model.window[2:]))
    return found


def everything(client, name):
    """Return all that can be asked of a set, with indexes for ids."""
    images, models = client.list_images(name), client.list_models(name)
    image_ids, model_ids = [one.id for one in images], [one.id for one in models]
    return {
        "description": client.get_training_set(name).description,
        "classes": client.list_classes(name),
        "images": [
            (
                one.name,
                client.download_image(name, one.id).tolist(),
                one.has_mask and client.download_image_mask(name, one.id).tolist(),
            )
            for one in images
        ],
        "models": [
            (
                *(one.label, one.window, one.reference_point, one.advance),
                one.has_mask and client.download_model_mask(name, one.id).tolist(),
            )
            for one in models
        ],
        "instances": [
            (model_ids.index(one.model_id), image_ids.index(one.image_id), one.pose, one.values)
            for one in client.list_instances(name)
        ],
    }
