"""The runs of a model that make up a capture."""
