"""Static rules: what can be found wrong without starting a model."""
