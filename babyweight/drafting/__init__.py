"""Draft the files that describe a table of your own, from the table."""
