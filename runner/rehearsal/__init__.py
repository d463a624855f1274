"""Free seats: a stand-in for the CLIs, and a scripted model server for the real ones."""
