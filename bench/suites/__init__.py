"""One module a suite. Each has `run(context)`, which yields figures."""
