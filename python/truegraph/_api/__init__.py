"""Graphs for TensorBoard, from a call or from a result."""
