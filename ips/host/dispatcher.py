"""Starts the process that drives a GPU. It ends when its socket is closed."""

import socket

from ips.host.own_program import start_own_program

# The settings of OpenCL's loader and of the drivers, with which an operator can choose a device.
_VARIABLES = ("OCL_ICD_", "POCL_", "CUDA_", "ROCR_", "HSA_", "GPU_", "RUSTICL_", "ZE_")


class DispatcherProcess:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._process = start_own_program("ips.dispatcher", theirs, _VARIABLES)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        """Takes a few seconds at most, even if the driver hangs."""
        self._process.terminate()
        self._process.wait()
