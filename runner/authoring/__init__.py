"""Writing cells: scaffolds, frozen repositories and drafted rehearsals."""
