"""How results are printed. `terminal` has the means, and each other module shows one kind of result."""
