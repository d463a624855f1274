"""The team protocol: rules about the JSON payloads of bus messages."""
