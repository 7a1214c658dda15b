"""Compiled training and prediction for networks, and prediction for trees. Arrays in, arrays out.

`network`, `trainer`, `features` and `forest` are ordinary Python. They own the arrays, describe
them in `records`, and call `machine_code.run_kernel`.

`kernels`, and the modules that it imports, are the source of that machine code. Only `compiler`
imports them, in a process of its own, so a fit never loads numba.
"""
