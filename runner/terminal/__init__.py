"""The pty host and its clients. `registry`, `client` and `keys` import nothing slow."""
