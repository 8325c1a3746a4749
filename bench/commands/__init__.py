"""Every command and every function of the Python API, timed as a whole process."""
