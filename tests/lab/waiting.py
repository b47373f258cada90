import time


def wait_until(condition, what=None, seconds=30):
    """Returns the condition's first true value. `what` is text, or a function that gives it."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            described = what() if callable(what) else what or condition.__qualname__
            raise TimeoutError(f"waited {seconds} s for {described}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
