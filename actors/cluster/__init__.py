"""The three actors: the shell around the coordinator's core, the worker and the rref server."""
