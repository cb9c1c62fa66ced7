"""The catalogue of exponential families, one short file each."""
