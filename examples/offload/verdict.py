"""Sets `fit` against the strategies that are made by hand."""

from collections.abc import Callable

from trial import Outcome, Rows

# Times this close are a tie, since a measured one varies from run to run.
_TIE = 0.05
# Peaks this close need no budget each.
_NEAR = 1.05

Point = tuple[float | None, float | None]  # Megabytes and milliseconds.


def measured(outcome: Outcome) -> Point:
    """On this machine."""
    return outcome.device_mb, outcome.step_ms


def predicted(outcome: Outcome) -> Point:
    """For the machine that the experiment predicts for."""
    return outcome.predicted_mb, outcome.predicted_ms


def budgets(rows: Rows, *, trains: bool) -> list[float]:
    """In MB: the peak of each rival in that task, and two below them all.

    So each rival meets a plan that was allowed just as much memory.
    """
    peaks = [
        outcome.device_mb
        for trial, outcome in rows
        if trial.is_rival and trial.trains == trains and outcome.device_mb
    ]
    chosen: list[float] = []
    for peak in sorted(peaks, reverse=True):
        if not chosen or peak * _NEAR < chosen[-1]:
            chosen.append(peak)
    return chosen + [
        share * least for least in chosen[-1:] for share in (0.7, 0.4)
    ]


def judge(rows: Rows, point: Callable[[Outcome], Point]) -> str:
    """Says which rivals stay within a budget, and take less time than `fit`.

    Leaving some of the budget unused does not excuse `fit` for being slower.
    """
    points = [
        (trial, memory, time)
        for trial, outcome in rows
        for memory, time in [point(outcome)]
        if memory is not None and time is not None
    ]
    pairs = [
        (rival, ours)
        for rival in points
        for ours in points
        if rival[0].is_rival
        and ours[0].fits
        and rival[0].trains == ours[0].trains
    ]
    if not pairs:
        return "there is nothing to compare."
    wins = [
        f"{rival.name} beats {ours.name} ({memory:.0f} against {our_memory:.0f}"
        f" MB, {time:.4g} against {our_time:.4g} ms)"
        for (rival, memory, time), (ours, our_memory, our_time) in pairs
        if memory <= (ours.budget_mb or our_memory)
        and time < (1 - _TIE) * our_time
    ]
    if wins:
        return f"{'; '.join(wins)}."
    return (
        "no strategy that keeps the algorithm beats fit on both memory and "
        f"time. Times within {_TIE:.0%} count as a tie."
    )
