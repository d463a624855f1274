"""What any program needs: errors, text, files, locks, globs and redaction."""
