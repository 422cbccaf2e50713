"""A running job's handler of each call that an adapter intercepts. Every call really runs."""

from fptc_tui.instrument import events
from fptc_tui.instrument.hooks import Listener, hook_inside_wrapper
from fptc_tui.live.following import fits, iterations, loops, studies
from fptc_tui.live.steps import roots

_told: set[str] = set()


def _tell_once(fault: str) -> None:
    if fault not in _told and roots and (monitor := roots[-1].monitor):
        _told.add(fault)
        monitor.say(f"{fault}, so the time left is rougher. The fault is ours, and your code runs as usual.")


LISTENER = Listener(
    {
        events.MethodLookup: hook_inside_wrapper,
        events.EstimatorCall: fits.follow_estimator,
        events.TrainingCall: fits.follow_training,
        events.LoopCall: loops.follow,
        events.StudyCall: studies.follow,
        events.IterationStart: iterations.follow,
        events.ItemsListed: iterations.keep,
    },
    _tell_once,
    reads_frames=True,
)
