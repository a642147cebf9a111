"""The benchmarks: `make bench`. docs/reference/measurements.md gives the method."""
