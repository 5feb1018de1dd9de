"""The GPU as a device. Importing a module here needs numba-cuda or its simulator."""
