"""TorchScript under capture."""
