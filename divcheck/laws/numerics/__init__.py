"""From a log-density on the line to its distribution functions, convolutions and far tails."""
