"""The Python side of the recorder: wrappers, numbers, and the rarer operators and calls."""
