"""What the recorder, in C, hands to Python: operators and calls that are not simply one node."""
