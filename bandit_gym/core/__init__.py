"""What agents and environments are built from: kernels, lanes, random streams and input checks."""
