"""A view: how a part is turned, and from where a simulated sensor looks at it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.rotations import X, Y, Z, turn


class View(NamedTuple):
    """The part is turned about x, then y, then z: axes of the CAD frame, through its centre.

    The sensor looks at that centre. Latitude runs from 0 on +z to 180 on -z, and longitude from
    +x towards +y. Unrolled, +z is up in its picture; at either pole, +x is to the right.
    """

    rotation_x_deg: float = 0.0
    rotation_y_deg: float = 0.0
    rotation_z_deg: float = 0.0
    latitude_deg: float = 0.0
    longitude_deg: float = 0.0
    # The sensor turns clockwise about its line of sight, as seen from behind it.
    roll_deg: float = 0.0

    def camera_from_object(self) -> NDArray[np.float64]:
        """Return the 3 x 3 rotation from the CAD frame into the sensor frame."""
        at_pole = self.latitude_deg % 180 == 0
        heading = 0.0 if at_pole else self.longitude_deg + 90
        sensor = turn(Z, heading) @ turn(X, self.latitude_deg + 180) @ turn(Z, self.roll_deg)
        part = turn(Z, self[2]) @ turn(Y, self[1]) @ turn(X, self[0])
        return sensor.T @ part
