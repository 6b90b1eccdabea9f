"""The tensors and numbers that a model gets under capture, and what Python does with them."""
