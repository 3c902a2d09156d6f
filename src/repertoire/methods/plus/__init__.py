"""`amsc-plus` and its reference, with a file for each of their aids."""
