"""Turns shapes into models, instances and masks."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from teachline.engines.geometry import Window
from teachline.server import fields, images
from teachline.server.labels import areas
from teachline.server.labels.areas import Block
from teachline.server.labels.parcels import InstanceRecord, ModelRecord, PictureRecord
from teachline.server.labels.shapes import Shape

# What was drawn elsewhere is added after what was exported.
_LAST_RANK = 2**31 - 1


class Marker:
    """Collects the models of one import. It starts with those of the side file, if any."""

    def __init__(self, exported_models: Sequence[ModelRecord]) -> None:
        self.models = list(exported_models)
        # Indexes of the models that were made for plain boxes.
        self.plain: set[int] = set()
        # How many objects were "cut" at the picture's edge, and how many "masked".
        self.counts: Counter[str] = Counter()
        self._relabelled: dict[tuple[int, str], int] = {}
        self._by_look: dict[tuple[str, int, int, bytes | None], int] = {}
        for index, model in enumerate(self.models):
            self._by_look.setdefault((model.label, model.width, model.height, None), index)

    def mark(
        self, picture: PictureRecord, shapes: Sequence[Shape], exported: Sequence[InstanceRecord]
    ) -> None:
        """Add a picture's shapes. An exported instance counts only if its shape is still there."""
        placed = [(shape, areas.block_of(shape, picture)) for shape in shapes]
        samples = [(shape, block) for shape, block in placed if not shape.ignored]
        for shape, _ in samples:
            fields.name(shape.label, "A class")
        drawn = self._restore(picture, samples, exported)
        for shape, block in drawn:
            picture.instances.append(self._new_instance(shape, block, picture))
            self.counts["cut"] += areas.overhangs(shape, picture)
        ignored = [(shape, block) for shape, block in placed if shape.ignored]
        self.counts["masked"] += len(ignored)
        if ignored or (drawn and picture.mask_png):
            picture.mask_png = _mask(picture, ignored, samples, drawn)

    def _restore(
        self,
        picture: PictureRecord,
        samples: list[tuple[Shape, Block]],
        exported: Sequence[InstanceRecord],
    ) -> list[tuple[Shape, Block]]:
        """Add the exported instances whose shapes lie where they did; return the other shapes."""
        waiting: defaultdict[Block, list[tuple[Shape, InstanceRecord]]] = defaultdict(list)
        for instance in exported:
            original = areas.exported(instance, self.models[instance.model], picture)
            waiting[areas.block_of(original, picture)].append((original, instance))
        # Of two shapes in one place, the one that kept its class chooses first.
        for any_class in (False, True):
            others = []
            for shape, block in samples:
                for index, (original, instance) in enumerate(waiting[block]):
                    same_class = any_class or original.label == shape.label
                    if same_class and areas.same_outline(shape, original):
                        model = self._labelled(instance.model, shape.label)
                        values = instance.values if shape.values is None else shape.values
                        edits = {"model": model, "values": values}
                        picture.instances.append(instance.model_copy(update=edits))
                        del waiting[block][index]
                        break
                else:
                    others.append((shape, block))
            samples = others
        return samples

    def _labelled(self, index: int, label: str) -> int:
        """Return a model, or its twin in another class."""
        if self.models[index].label == label:
            return index
        if (index, label) not in self._relabelled:
            self._relabelled[index, label] = len(self.models)
            self.models.append(self.models[index].model_copy(update={"label": label}))
        return self._relabelled[index, label]

    def _new_instance(self, shape: Shape, block: Block, picture: PictureRecord) -> InstanceRecord:
        outside = ~areas.covered(shape, block, picture)
        mask_png = images.mask_to_file(outside) if outside.any() else None
        look = (shape.label, block.width, block.height, mask_png)
        index = self._by_look.setdefault(look, len(self.models))
        if index == len(self.models):
            x, y = Window.centered(block.width, block.height).reference
            reference = (block.x + x, block.y + y)
            self.models.append(
                ModelRecord(
                    label=shape.label, reference=reference, mask_png=mask_png, **block._asdict()
                )
            )
            if mask_png is None:
                self.plain.add(index)
        x, y = self.models[index].window.reference
        pose = (block.x + x, block.y + y, 0, 1)
        return InstanceRecord(model=index, pose=pose, rank=_LAST_RANK, values=shape.values)


def _mask(
    picture: PictureRecord,
    ignored: list[tuple[Shape, Block]],
    samples: list[tuple[Shape, Block]],
    drawn: list[tuple[Shape, Block]],
) -> bytes | None:
    """Return the picture's mask with the ignored shapes in it, which must hide no sample."""
    mask = np.zeros((picture.height, picture.width), np.bool_)
    for shape, block in ignored:
        mask[block.slices] |= areas.covered(shape, block, picture)
    for _, block in samples:
        mask[block.slices] = False
    if picture.mask_png:
        exported = images.mask_from_file(picture.mask_png)
        for _, block in drawn:
            # Somebody has since marked an object where the export ignored all.
            if exported[block.slices].all():
                exported[block.slices] = False
        mask |= exported
    return images.mask_to_file(mask) if mask.any() else None
