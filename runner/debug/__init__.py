"""Looking into runs and the machine: `ps`, `peek`, `shell`, `clean` and `doctor`."""
