"""The Triton kernels, each with the function that launches it.

A token's results must not depend on the batch. So no kernel mixes tokens, none is tuned at run time, and none is
compiled anew for another number of tokens.
"""
