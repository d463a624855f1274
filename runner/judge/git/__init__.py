"""Reading what a team did to its repositories, without trusting their settings."""
