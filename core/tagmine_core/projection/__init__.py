"""Maps of a table's rows in two or three dimensions."""
