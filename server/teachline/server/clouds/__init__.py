"""Point clouds, depth images and height maps: from what callers send to what engines take."""
