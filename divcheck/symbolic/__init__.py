"""The theorems as SymPy conditions, and the verdicts that follow from them."""
