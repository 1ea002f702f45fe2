"""The JSON records of a run. A step writes its record last, which marks the step complete."""
