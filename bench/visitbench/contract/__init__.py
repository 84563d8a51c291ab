"""The tests that every model must pass, run by `bench check`."""
