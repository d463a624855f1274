"""Runs that test the judges."""
