"""What every layer builds on: checked arguments, samples, brackets, threads and files."""
