"""What `fit` needs to know of a device, and how it moves arrays."""

import contextlib
import operator
import re
import threading
from collections.abc import Container, Iterable, Sequence
from decimal import Decimal
from typing import Any

import jax

from sluice.jax import _plugin

_UNITS = {"": 1, "b": 1} | {
    f"{prefix}{kind}": base ** (power + 1)
    for power, prefix in enumerate("kmgt")
    for kind, base in (("b", 1000), ("ib", 1024))
}
_NO_LIMIT = 1 << 60


def parse_size(size: int | float | str) -> int:
    """Bytes, from a number or from text such as "1.5GB"."""
    count: Any = size
    if isinstance(size, str):
        parts = re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*([a-zA-Z]*)\s*", size)
        unit = parts and _UNITS.get(parts[2].lower())
        count = Decimal(parts[1]) * unit if parts and unit else 0
    elif not isinstance(size, float):
        count = operator.index(size)
    if isinstance(size, bool) or not 1 <= count <= _NO_LIMIT:
        raise ValueError(
            f"`device_memory` is {size!r}, and must be a positive size such as "
            "1000000, '512MiB' or '1.5GB'"
        )
    return int(count)


def choose(arrays: Sequence[Any]) -> jax.Device:
    """The Sluice device that the arrays are on, or else the default one."""
    found = {
        device
        for x in arrays
        if isinstance(x, jax.Array)
        for device in x.sharding.device_set
        if device.platform == _plugin.PLATFORM
    }
    if len(found) > 1:
        names = ", ".join(sorted(map(str, found)))
        raise ValueError(f"the arguments are on several devices: {names}")
    default = jax.config.jax_default_device
    if isinstance(default, jax.Device) and default.platform == _plugin.PLATFORM:
        return found.pop() if found else default
    return found.pop() if found else jax.devices(_plugin.PLATFORM)[0]


def sharding(device: jax.Device, memory: str = "device") -> Any:
    """That kind of memory of the device, as JAX names it."""
    return jax.sharding.make_single_device_sharding(device, memory_kind=memory)


def bytes_free(device: jax.Device) -> int:
    """How much more the device could hold."""
    free = _plugin.client().devices[device.id].memory().bytes_free()
    return _NO_LIMIT if free is None else free


def bytes_in(arrays: Iterable[jax.Array]) -> int:
    """An array that is there twice counts once."""
    return sum({id(x): x.nbytes for x in arrays}.values())


def default_machine(device: jax.Device) -> str:
    """The built-in profile that is nearest to the device."""
    own = _plugin.client().devices[device.id]
    if own.name.startswith("cpu"):
        return "cpu"
    model = own.description.lower().replace(" ", "")
    return next((m for m in ("gh200", "a100", "rtx4090") if m in model), "h100")


def _lies_in(x: Any, place: Any) -> bool:
    return isinstance(x, jax.Array) and (
        x.sharding == place or x.sharding.is_equivalent_to(place, x.ndim)
    )


def find_resident(arrays: Sequence[Any], device: jax.Device) -> list[int]:
    """The positions of the arrays that are in the device's own memory."""
    place = sharding(device)
    return [i for i, x in enumerate(arrays) if _lies_in(x, place)]


def move(
    arrays: Sequence[Any], places: Sequence[Any], donated: Container[int] = ()
) -> list[Any]:
    """Puts each array in its place. A donated one does not stay behind.

    What leaves the device goes first, to make room for what comes to it.
    """
    moved = list(arrays)
    kept = {id(x) for i, x in enumerate(arrays) if i not in donated}
    for to_device in (False, True):
        chosen = [
            i
            for i, place in enumerate(places)
            if (place.memory_kind == "device") == to_device
            and not _lies_in(arrays[i], place)
        ]
        for i in chosen:
            may_alias = False if i in donated else None
            moved[i] = jax.device_put(arrays[i], places[i], may_alias=may_alias)
        jax.block_until_ready([moved[i] for i in chosen])
        needed = kept | {id(x) for x in moved}
        for i in chosen:
            x = arrays[i]
            if (
                i in donated
                and isinstance(x, jax.Array)
                and id(x) not in needed
            ):
                x.delete()
    return moved


class Turn:
    """Lets the fitted steps of one device run one at a time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._last_result: jax.Array | None = None

    def __enter__(self) -> "Turn":
        self._lock.acquire()
        try:
            self._wait()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def end_with(self, results: Sequence[Any], state: Container[int]) -> None:
        """The next turn starts when these are ready.

        It waits for a scalar among them that is no state, such as a loss.
        Holding anything else would cost memory, so without one this waits.
        """
        scalars = (
            x for i, x in enumerate(results) if i not in state and x.size == 1
        )
        self._last_result = next(scalars, None)
        if self._last_result is None:
            jax.block_until_ready(results)

    def _wait(self) -> None:
        if self._last_result is not None and not self._last_result.is_deleted():
            # The failure of a run belongs to whoever reads its results.
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                self._last_result.block_until_ready()
        self._last_result = None


_turns: dict[jax.Device, Turn] = {}


def turn(device: jax.Device) -> Turn:
    """The device's own."""
    return _turns.setdefault(device, Turn())
