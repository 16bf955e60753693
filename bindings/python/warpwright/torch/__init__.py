"""Lets `torch.compile(fullgraph=True)` take Warpwright's functions, once it is imported.

It registers each function whose results have a fixed shape as a custom operator, in
`torch.ops.warpwright`. Go on calling `ww.sort` and the others: the compiler finds their operators.
Eager code and `torch.cuda.graph` do not need this module.
"""

from . import _operators, _tracing

_operators.register()
_tracing.register()
