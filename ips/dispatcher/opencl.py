"""The few calls of OpenCL 1.1 that the search needs. Nothing is released: the process just ends."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ctypes import byref, c_char, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from ips.base.errors import IpsError

# From <CL/cl.h>.
_GPU, _ACCELERATOR, _CPU = 4, 8, 2  # kinds of device, as they are preferred
_COMPUTE_UNITS, _IS_LITTLE_ENDIAN, _IS_AVAILABLE, _NAME = 0x1002, 0x1026, 0x1027, 0x102B
_PLATFORM, _SHARES_HOST_MEMORY = 0x1031, 0x1035
_CONTEXT_PLATFORM, _BUILD_LOG, _MOST_GROUP_ITEMS = 0x1084, 0x1183, 0x11B0
_READ_WRITE, _READ_ONLY, _COPY_FROM_HOST = 1, 4, 32
_ERRORS = {
    -2: "the device is not available",
    -3: "the driver has no compiler",
    -4: "the device is out of memory",
    -5: "the device is out of resources",
    -6: "the host is out of memory",
}

# Each letter is a parameter: a pointer or handle, a size, or a number of 32 or 64 bits.
_TYPES = {"p": c_void_p, "z": c_size_t, "i": c_uint32, "l": c_uint64}
_PARAMETERS = {
    "clGetPlatformIDs": "ipp",
    "clGetDeviceIDs": "plipp",
    "clGetDeviceInfo": "pizpp",
    "clCreateContext": "pipppp",
    "clCreateProgramWithSource": "pippp",
    "clBuildProgram": "pipppp",
    "clGetProgramBuildInfo": "ppizpp",
    "clCreateKernel": "ppp",
    "clGetKernelWorkGroupInfo": "ppizpp",
    "clSetKernelArg": "pizp",
    "clCreateBuffer": "plzpp",
    "clCreateCommandQueue": "pplp",
    "clEnqueueWriteBuffer": "ppizzpipp",
    "clEnqueueNDRangeKernel": "ppipppipp",
    "clEnqueueReadBuffer": "ppizzpipp",
}
_NO_EVENTS = 0, None, None
_MOST_LISTED = 64


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libOpenCL.so.1")
    except OSError as error:
        raise IpsError(f"install your GPU's OpenCL driver ({error})") from None
    for name, letters in _PARAMETERS.items():
        function = getattr(library, name)
        function.argtypes = [_TYPES[letter] for letter in letters]
        function.restype = c_void_p if name.startswith("clCreate") else c_int32
    return library


def _check(name: str, code: int) -> None:
    if code:
        raise IpsError(f"{name} failed: {_ERRORS.get(code, f'OpenCL error {code}')}")


def _call(name: str, *arguments: Any) -> None:
    _check(name, getattr(_library(), name)(*arguments))


def _create(name: str, *arguments: Any) -> int:
    code = c_int32()
    handle: int = getattr(_library(), name)(*arguments, byref(code))
    _check(name, code.value)
    return handle


def _list(name: str, *arguments: Any) -> list[int]:
    """To have none is an error in OpenCL, and one broken driver must not hide the others."""
    found, count = (c_void_p * _MOST_LISTED)(), c_uint32()
    code = getattr(_library(), name)(*arguments, _MOST_LISTED, found, byref(count))
    return [] if code else list(filter(None, found[: count.value]))


def _number(name: str, *arguments: Any, kind: Any = c_uint32) -> int:
    value = kind()
    _call(name, *arguments, ctypes.sizeof(value), byref(value), None)
    return int(value.value)


def _text(name: str, *arguments: Any) -> str:
    size = c_size_t()
    _call(name, *arguments, 0, None, byref(size))
    _call(name, *arguments, size, text := ctypes.create_string_buffer(size.value + 1), None)
    return " ".join(text.value.decode(errors="replace").split())


def _ranked_devices(kind: int) -> Iterator[tuple[bool, int, int]]:
    """Vendors count compute units differently, so a card with memory of its own comes first."""
    traits = _IS_AVAILABLE, _IS_LITTLE_ENDIAN, _SHARES_HOST_MEMORY, _COMPUTE_UNITS
    for platform in _list("clGetPlatformIDs"):
        for device in _list("clGetDeviceIDs", platform, kind):
            with suppress(IpsError):
                *needed, is_built_in, units = (
                    _number("clGetDeviceInfo", device, it) for it in traits
                )
                if all(needed):
                    yield not is_built_in, units, device


def _best_device() -> int:
    for kind in _GPU, _ACCELERATOR, _CPU:
        if best := max(_ranked_devices(kind), key=lambda it: it[:2], default=None):
            return best[2]
    raise IpsError("OpenCL finds no device: install its driver, and under systemd add gpu.conf")


@dataclass(frozen=True)
class Kernel:
    """Its last argument is a number, which is given at each run."""

    handle: int
    last_argument: int
    most_group_items: int


class Queue:
    """Its commands run in order."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def write(self, buffer: int, data: memoryview) -> None:
        """Returns at once, so the data must stay until the next `read`."""
        self._copy("clEnqueueWriteBuffer", buffer, data, waits=False)

    def run(self, kernel: Kernel, number: int, groups: int, group_items: int) -> None:
        _call("clSetKernelArg", kernel.handle, kernel.last_argument, 4, byref(c_uint32(number)))
        sizes = byref(c_size_t(groups * group_items)), byref(c_size_t(group_items))
        _call("clEnqueueNDRangeKernel", self._handle, kernel.handle, 1, None, *sizes, *_NO_EVENTS)

    def read(self, buffer: int, data: memoryview) -> None:
        self._copy("clEnqueueReadBuffer", buffer, data, waits=True)

    def _copy(self, name: str, buffer: int, data: memoryview, waits: bool) -> None:
        start = byref(c_char.from_buffer(data))
        _call(name, self._handle, buffer, waits, 0, len(data), start, *_NO_EVENTS)


class Context:
    def __init__(self) -> None:
        self._device = _best_device()
        self._devices = 1, byref(c_void_p(self._device))
        self.device_name = _text("clGetDeviceInfo", self._device, _NAME)
        platform = _number("clGetDeviceInfo", self._device, _PLATFORM, kind=c_size_t)
        properties = (c_size_t * 3)(_CONTEXT_PLATFORM, platform, 0)
        self._handle = _create("clCreateContext", properties, *self._devices, None, None)

    def build(self, source: bytes, options: str) -> int:
        program = _create(
            "clCreateProgramWithSource", self._handle, 1, byref(c_char_p(source)), None
        )
        try:
            _call("clBuildProgram", program, *self._devices, options.encode(), None, None)
        except IpsError as error:
            log = _text("clGetProgramBuildInfo", program, self._device, _BUILD_LOG)
            raise IpsError(
                f'"{self.device_name}" cannot build the search: {log or error}'
            ) from None
        return program

    def kernel(self, program: int, name: str, buffers: Sequence[int]) -> Kernel:
        handle = _create("clCreateKernel", program, name.encode())
        for place, buffer in enumerate(buffers):
            _call("clSetKernelArg", handle, place, ctypes.sizeof(c_void_p), byref(c_void_p(buffer)))
        about = handle, self._device, _MOST_GROUP_ITEMS
        most = _number("clGetKernelWorkGroupInfo", *about, kind=c_size_t)
        return Kernel(handle, len(buffers), most)

    def constant(self, data: bytes) -> int:
        flags = _READ_ONLY | _COPY_FROM_HOST
        return _create("clCreateBuffer", self._handle, flags, len(data), data)

    def buffer(self, size: int) -> int:
        return _create("clCreateBuffer", self._handle, _READ_WRITE, size, None)

    def queue(self) -> Queue:
        return Queue(_create("clCreateCommandQueue", self._handle, self._device, 0))
