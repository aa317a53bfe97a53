"""Simple critics that are admissible on the whole space, and so bound D on points not yet seen."""
