"""Calls of TrainService."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from teachline.client.calls import changes
from teachline.client.folders import Sample
from teachline.client.geometry import Pose, point_message, rect_message
from teachline.client.inputs import ImageLike, as_text, image_message, mask_message
from teachline.client.labels import LabelCalls
from teachline.client.meshes import MeshCalls
from teachline.client.resources import (
    Instance,
    Model,
    TrainingClass,
    TrainingImage,
    TrainingSet,
    read,
)
from teachline.client.transport import Outbox
from teachline.v1 import image_pb2
from teachline.v1 import train_pb2 as pb


class TrainCalls(LabelCalls, MeshCalls):
    """An update changes only what is given. A mask is ignored where it is not 0."""

    async def create_training_set(self, name: str, *, description: str = "") -> TrainingSet:
        """Create an empty training set."""
        request = pb.CreateTrainingSetRequest(name=name, description=description)
        return await self._get(TrainingSet, self._train.CreateTrainingSet, request)

    async def get_training_set(self, name: str) -> TrainingSet:
        """Return one training set."""
        request = pb.GetTrainingSetRequest(name=name)
        return await self._get(TrainingSet, self._train.GetTrainingSet, request)

    async def list_training_sets(self) -> list[TrainingSet]:
        """Return all training sets."""
        request = pb.ListTrainingSetsRequest()
        return await self._list(TrainingSet, self._train.ListTrainingSets, request, "training_sets")

    async def update_training_set(
        self, name: str, *, new_name: str | None = None, description: str | None = None
    ) -> TrainingSet:
        """Rename or describe a training set."""
        changed = changes(new_name=new_name, description=description)
        request = pb.UpdateTrainingSetRequest(name=name, **changed)
        return await self._get(TrainingSet, self._train.UpdateTrainingSet, request)

    async def delete_training_set(self, name: str) -> None:
        """Delete a training set. Classifiers learned from it stay."""
        await self._call(self._train.DeleteTrainingSet, pb.DeleteTrainingSetRequest(name=name))

    async def create_image(
        self, training_set: str, image: ImageLike, *, name: str = "", mask: ImageLike | None = None
    ) -> TrainingImage:
        """Add a picture with nothing marked in it."""
        if not name and isinstance(image, str | os.PathLike):
            name = as_text(Path(image).name)
        request = pb.CreateImageRequest(
            training_set=training_set,
            name=name,
            image=image_message(image),
            mask=mask_message(mask),
        )
        return await self._get(TrainingImage, self._train.CreateImage, request)

    async def import_images(
        self,
        training_set: str,
        samples: Sequence[Sample] | str | os.PathLike[str],
        *,
        on_progress: Callable[[int, int], object] | None = None,
    ) -> TrainingSet:
        """Add samples, or a folder of class folders: all of them or, on an error, none.

        `on_progress` gets the number of pictures sent, and of all.
        """
        if isinstance(samples, str | os.PathLike):
            await self.import_labels(
                training_set, samples, format="folders", on_progress=on_progress
            )
            return await self.get_training_set(training_set)

        def requests() -> Iterator[pb.ImportImagesRequest]:
            with outbox.keeping_failure():
                for count, sample in enumerate(samples, 1):
                    yield pb.ImportImagesRequest(
                        training_set=training_set,
                        name=sample.name,
                        label=sample.label,
                        values=sample.values,
                        image=image_message(sample.image),
                        mask=mask_message(sample.mask),
                        last=count == len(samples),
                    )
                    if on_progress:
                        on_progress(count, len(samples))

        outbox = Outbox()
        try:
            response = await self._transport.call(self._train.ImportImages, requests(), None)
        finally:
            outbox.raise_failure()
        return read(TrainingSet, response.training_set)

    async def get_image(self, training_set: str, image_id: int) -> TrainingImage:
        """Return what is known of one picture."""
        request = pb.GetImageRequest(training_set=training_set, id=image_id)
        return await self._get(TrainingImage, self._train.GetImage, request)

    async def list_images(self, training_set: str) -> list[TrainingImage]:
        """Return all pictures of a set."""
        request = pb.ListImagesRequest(training_set=training_set)
        return await self._list(TrainingImage, self._train.ListImages, request, "images")

    async def update_image(
        self,
        training_set: str,
        image_id: int,
        *,
        name: str | None = None,
        mask: ImageLike | None = None,
        clear_mask: bool = False,
    ) -> TrainingImage:
        """Rename a picture, or set or clear its mask."""
        changed = changes({"mask": clear_mask}, name=name, mask=mask_message(mask))
        request = pb.UpdateImageRequest(training_set=training_set, id=image_id, **changed)
        return await self._get(TrainingImage, self._train.UpdateImage, request)

    async def delete_image(self, training_set: str, image_id: int) -> None:
        """Delete a picture and the instances in it."""
        request = pb.DeleteImageRequest(training_set=training_set, id=image_id)
        await self._call(self._train.DeleteImage, request)

    async def download_image(self, training_set: str, image_id: int) -> NDArray[np.uint8]:
        """Return a picture's pixels, grey or RGB."""
        return await self._download(training_set, image_id=image_id)

    async def download_image_mask(self, training_set: str, image_id: int) -> NDArray[np.bool_]:
        """Return where a picture is ignored."""
        return await self._download(training_set, mask_of_image_id=image_id) > 0

    async def download_model_mask(self, training_set: str, model_id: int) -> NDArray[np.bool_]:
        """Return where a model's window is ignored."""
        return await self._download(training_set, mask_of_model_id=model_id) > 0

    async def create_class(self, training_set: str, label: str) -> TrainingClass:
        """Create a class without models."""
        request = pb.CreateClassRequest(training_set=training_set, label=label)
        return await self._get(TrainingClass, self._train.CreateClass, request)

    async def list_classes(self, training_set: str) -> list[TrainingClass]:
        """Return all classes of a set."""
        request = pb.ListClassesRequest(training_set=training_set)
        return await self._list(TrainingClass, self._train.ListClasses, request, "classes")

    async def rename_class(self, training_set: str, label: str, new_label: str) -> TrainingClass:
        """Rename a class, and so all its models and meshes."""
        request = pb.UpdateClassRequest(training_set=training_set, label=label, new_label=new_label)
        return await self._get(TrainingClass, self._train.UpdateClass, request)

    async def delete_class(self, training_set: str, label: str) -> None:
        """Delete a class with its models, their instances, and its meshes."""
        request = pb.DeleteClassRequest(training_set=training_set, label=label)
        await self._call(self._train.DeleteClass, request)

    async def create_model(
        self,
        training_set: str,
        label: str,
        image_id: int,
        *,
        window: tuple[int, int, int, int] | None = None,
        reference_point: tuple[float, float] | None = None,
        mask: ImageLike | None = None,
        values: Sequence[float] = (),
    ) -> Model:
        """Create a model from a window (x, y, width, height), by default the whole picture.

        `values` is the vector label of its first instance.
        """
        request = pb.CreateModelRequest(
            training_set=training_set,
            label=label,
            image_id=image_id,
            window=rect_message(window),
            reference_point=point_message(reference_point),
            mask=mask_message(mask),
            values=values,
        )
        return await self._get(Model, self._train.CreateModel, request)

    async def get_model(self, training_set: str, model_id: int) -> Model:
        """Return one model."""
        request = pb.GetModelRequest(training_set=training_set, id=model_id)
        return await self._get(Model, self._train.GetModel, request)

    async def list_models(self, training_set: str, *, label: str = "") -> list[Model]:
        """Return the models of a set, or of one class."""
        request = pb.ListModelsRequest(training_set=training_set, label=label)
        return await self._list(Model, self._train.ListModels, request, "models")

    async def update_model(
        self,
        training_set: str,
        model_id: int,
        *,
        label: str | None = None,
        window: tuple[int, int, int, int] | None = None,
        reference_point: tuple[float, float] | None = None,
        mask: ImageLike | None = None,
        clear_mask: bool = False,
        advance: tuple[float, float] | None = None,
        clear_advance: bool = False,
    ) -> Model:
        """Change a model. Its instances stay on the pixels that they are on."""
        changed = changes(
            {"mask": clear_mask, "advance": clear_advance},
            label=label,
            advance=point_message(advance),
            window=rect_message(window),
            reference_point=point_message(reference_point),
            mask=mask_message(mask),
        )
        request = pb.UpdateModelRequest(training_set=training_set, id=model_id, **changed)
        return await self._get(Model, self._train.UpdateModel, request)

    async def delete_model(self, training_set: str, model_id: int) -> None:
        """Delete a model and its instances."""
        request = pb.DeleteModelRequest(training_set=training_set, id=model_id)
        await self._call(self._train.DeleteModel, request)

    async def create_instance(
        self,
        training_set: str,
        model_id: int,
        image_id: int,
        pose: Pose,
        *,
        values: Sequence[float] = (),
    ) -> Instance:
        """Mark one more occurrence of a model, by the pose of its reference point."""
        request = pb.CreateInstanceRequest(
            training_set=training_set,
            model_id=model_id,
            image_id=image_id,
            pose=pose.message(),
            values=values,
        )
        return await self._get(Instance, self._train.CreateInstance, request)

    async def get_instance(self, training_set: str, instance_id: int) -> Instance:
        """Return one instance."""
        request = pb.GetInstanceRequest(training_set=training_set, id=instance_id)
        return await self._get(Instance, self._train.GetInstance, request)

    async def list_instances(
        self, training_set: str, *, model_id: int = 0, image_id: int = 0
    ) -> list[Instance]:
        """Return the instances of a set, or only those of a model or in a picture."""
        request = pb.ListInstancesRequest(
            training_set=training_set, model_id=model_id, image_id=image_id
        )
        return await self._list(Instance, self._train.ListInstances, request, "instances")

    async def update_instance(
        self,
        training_set: str,
        instance_id: int,
        *,
        pose: Pose | None = None,
        model_id: int | None = None,
        values: Sequence[float] | None = None,
    ) -> Instance:
        """Move an instance, give it to another model, or set its vector label; () removes that."""
        changed = changes(pose=pose.message() if pose else None, model_id=model_id, values=values)
        request = pb.UpdateInstanceRequest(training_set=training_set, id=instance_id, **changed)
        return await self._get(Instance, self._train.UpdateInstance, request)

    async def delete_instance(self, training_set: str, instance_id: int) -> None:
        """Delete an instance."""
        request = pb.DeleteInstanceRequest(training_set=training_set, id=instance_id)
        await self._call(self._train.DeleteInstance, request)

    async def _download(self, training_set: str, **subject: int) -> NDArray[np.uint8]:
        request = pb.DownloadPixelsRequest(training_set=training_set, **subject)
        bands: list[image_pb2.Pixels] = []
        await self._transport.call_each(self._train.DownloadPixels, request, None, bands.append)
        channels = (3,) if bands[0].format == image_pb2.PIXEL_FORMAT_RGB8 else ()
        pixels = np.concatenate([np.frombuffer(band.data, np.uint8) for band in bands])
        return pixels.reshape(-1, bands[0].width, *channels)
