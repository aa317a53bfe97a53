"""The theorems as SymPy conditions, and the verdicts, regions and rates they give."""
