"""The part of the compiler that extends Numba. It is imported only when the cache misses."""
