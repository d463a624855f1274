"""The judges and scripted humans that a cell can declare, each with its reader."""
