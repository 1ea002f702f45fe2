"""See the data in time: divide it into spans, and judge the new ones against the history."""
