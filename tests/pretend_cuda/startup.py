"""Runs as a child process starts, and waits for it to import torch. A process that does not stays without it."""

import importlib
import os
import sys
import threading

_find_and_load = importlib._bootstrap._find_and_load  # every first import of a module goes through this
_modules = os.environ.get("PRETEND_CUDA_MODULES", "").split()


class _ThisThread(threading.local):
    importing = ()  # the modules whose import is under way, outermost first
    install_due = False
    modules_due = False


_thread = _ThisThread()


def _import(name, *arguments):
    outer = _thread.importing
    _thread.importing = (*outer, name)
    try:
        first_time = name not in sys.modules
        module = _find_and_load(name, *arguments)
        if first_time:
            _after_import(name, module, outer)
    finally:
        _thread.importing = outer
    if _thread.modules_due and not outer:  # only now, since they may need the module that asked for torch
        _thread.modules_due = False
        for each in _modules:
            importlib.import_module(each)
    return module


def _after_import(name, module, outer):
    if name == "kitten_speech.system.gpu":
        module.DRIVER_NODES = (os.devnull,)  # `has_gpu` asks torch only where it finds a driver
    if name == "torch":
        _thread.install_due = True
    if _thread.install_due and "pretend_cuda" not in outer:
        _thread.install_due = False
        importlib.import_module("pretend_cuda").install()
        _thread.modules_due = True


importlib._bootstrap._find_and_load = _import
