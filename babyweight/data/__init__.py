"""Turn a source's rows into clean ones, on Arrow batches."""
