"""From a program to machine code: its types, what is compiled in, and its error messages."""
