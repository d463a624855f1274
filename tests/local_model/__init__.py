"""`bin/try-local-model`: a live run of each real CLI against a small model on this machine."""
