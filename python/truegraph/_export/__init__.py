"""Export to ONNX: its arguments, the file, and verifying it."""
