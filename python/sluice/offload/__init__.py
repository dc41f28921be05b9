"""Makes a JAX step fit on the device, by moving parts of it to the host.

`fit` chooses what to move. The other functions are for choosing by hand.

It needs JAX and Optax, and JAX's `sluice` platform. The names in `__all__` are
the API.
"""

from sluice.offload._activations import activations
from sluice.offload._adamw import adamw
from sluice.offload._fit import BudgetError, Step, fit
from sluice.offload._memory import to_host
from sluice.offload._optimizer import optimizer
from sluice.offload._plan import Plan
from sluice.offload._stream import prefetch, stream

__all__ = [
    "BudgetError",
    "Plan",
    "Step",
    "activations",
    "adamw",
    "fit",
    "optimizer",
    "prefetch",
    "stream",
    "to_host",
]
