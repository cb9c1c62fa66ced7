"""Mixtures of one family, fitted to raw observations by EM."""
