"""Staging: recording Python's branches and loops as `if` and `loop` nodes instead of guards.

`plan` chooses the functions, `rewriting` makes their statements call `runtime`, and `branches` and
`loops` record each side or pass and merge the Python state that `snapshots` finds. To *speculate*
is to record code that the example may not run, inside the `sandbox`, and then to undo it.
"""
