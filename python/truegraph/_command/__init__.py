"""`truegraph export`. The program hands over to `python -m truegraph._command`."""
