"""The part of `native` that drives Numba. It is imported only when something must be compiled."""
