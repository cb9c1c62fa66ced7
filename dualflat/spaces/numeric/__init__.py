"""Run SymPy formulas on floats, with error bounds and derivatives, or on balls and rationals."""
