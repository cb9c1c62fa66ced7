"""The distributions behind the points: observations, fits, densities and samples."""
