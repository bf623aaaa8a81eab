"""What agents learn with: statistics, posteriors and regressions that several algorithms share."""
