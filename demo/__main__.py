import os
import signal
import subprocess
import sys

from demo.narration import Missed, Narrator
from demo.story import tell_story


def main() -> int:
    if os.geteuid() != 0:
        print("The demo needs root, for namespaces and XDP: sudo make demo", file=sys.stderr)
        return 1
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    narrator = Narrator()
    try:
        tell_story(narrator)
    except KeyboardInterrupt:
        narrator.failed("Interrupted.")
        return 128 + signal.SIGINT
    except (Missed, RuntimeError, OSError, subprocess.SubprocessError) as error:
        narrator.failed(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
