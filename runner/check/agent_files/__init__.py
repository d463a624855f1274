"""Rules for agent definitions, skills and their schemas."""
