"""Waiting, in an event loop, for sockets, files, signals and other tasks."""
