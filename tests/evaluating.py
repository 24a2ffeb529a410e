"""Sets to test classifiers on."""

from teachline.client import Sample

QUICK = {"max_centers": 60, "code": "pp", "resolution": 5, "augmentation": "none"}


def named(labelled, prefix=""):
    return [
        Sample(picture, label, name=f"{prefix}{number}.png")
        for number, (label, picture) in enumerate(labelled)
    ]


def fill(client, name, samples):
    client.create_training_set(name)
    client.import_images(name, samples)
    return name
