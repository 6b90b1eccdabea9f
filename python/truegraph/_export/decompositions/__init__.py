"""Operators that have no ONNX lowering, expressed through those that have one."""
