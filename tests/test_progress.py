import re
import threading

from raytraits import progress


def test_a_log_gets_the_count_and_the_time_left_and_then_a_summary(monkeypatch):
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", 0.001)
    lines, told = [], threading.Event()

    class Log(progress.Progress):
        def say(self, message):
            lines.append(message)
            if re.fullmatch(r"Tuning: 2/8 fits, about \d+:\d\d:\d\d left", message):
                told.set()

    with Log().phase("Tuning", 10, "fits") as phase:
        phase.skip(2)
        phase.did()
        phase.did()
        assert told.wait(30), lines[-1:]
    assert any(line.startswith("Tuning: 2 fits in ") for line in lines)
