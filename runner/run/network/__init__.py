"""The network of a hermetic run: a loopback of its own, and a proxy to the allowed hosts."""
