"""Arguments, results and what a model holds, taken apart and put together again."""
