"""Sources of frames: their drivers' processes, their recent frames and their subscribers."""
