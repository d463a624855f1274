"""What a cell's team needs to run without its eval: a lasting world, its steps and its CLIs."""
