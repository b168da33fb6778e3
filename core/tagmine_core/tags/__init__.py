"""SAGE tags: their sequencing errors, and the genes that they come from."""
