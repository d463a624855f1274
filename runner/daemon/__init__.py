"""The daemon for long-lived agent catalogs."""
