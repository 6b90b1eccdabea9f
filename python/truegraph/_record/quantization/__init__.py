"""Quantized tensors, layers and observers, recorded as operators on ordinary tensors."""
