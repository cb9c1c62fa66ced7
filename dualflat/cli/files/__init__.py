"""Users' tables and formulas coming in, and results going out."""
