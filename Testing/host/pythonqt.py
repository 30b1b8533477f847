"""PySide6 objects behind a proxy that allows only what Slicer's PythonQt allows.

Where PythonQt would convert silently or only print, this raises.
"""

import enum
import inspect
import weakref

from PySide6 import QtCore, QtGui, QtWidgets

from Testing.host.names import CLASSES

PYTHON_TYPES = {"QString": str, "int": int, "bool": bool, "double": (int, float), "QStringList": (list, tuple)}

timers = weakref.WeakSet()


def offers(real_class, kind, name):
    return any(name in getattr(CLASSES.get(base.__name__), kind, "").split() for base in real_class.__mro__)


def real_class(name):
    return next(getattr(module, name) for module in (QtCore, QtGui, QtWidgets) if hasattr(module, name))


class EnumValue(int):
    """A plain number to the modules, which PySide gets back as its enum."""


def wrap(value):
    """What PythonQt would hand to Python. No PySide object gets out."""
    if isinstance(value, enum.Enum):
        number = EnumValue(value.value)
        number._real = value
        return number
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    if any(base.__module__.startswith("PySide6") for base in type(value).__mro__):
        return Proxy(value)
    return value


def unwrap(value):
    return vars(value)["_real"] if isinstance(value, Proxy | EnumValue) else value


def positional(function):
    """PythonQt takes no keywords, and would split a text that is given for a list into letters."""

    def call(*arguments):
        if function.__name__ in ("addItems", "setHorizontalHeaderLabels") and isinstance(arguments[0], str):
            raise TypeError(f"{arguments[0]!r} is no list")
        return wrap(function(*map(unwrap, arguments)))

    return call


class Proxy:
    def __init__(self, real):
        vars(self)["_real"] = real

    def __eq__(self, other):
        return self._real is unwrap(other)

    def __hash__(self):
        return id(self._real)

    def __getattr__(self, name):
        real = self._real
        if offers(type(real), "properties", name):
            return wrap(real.property(name))
        if name == "name" and isinstance(real, QtCore.QObject):
            return real.objectName()
        if offers(type(real), "methods", name):
            return positional(getattr(real, name))
        raise AttributeError(f"{type(real).__name__}.{name} is not in Testing/host/names.py")

    def __setattr__(self, name, value):
        described = self._real.metaObject()
        found = described.property(described.indexOfProperty(name))
        if not offers(type(self._real), "properties", name) or not found.isWritable():
            raise AttributeError(f"{type(self._real).__name__} has no writable property {name!r}")
        if not isinstance(value, PYTHON_TYPES.get(found.typeName(), object)):
            raise TypeError(f"{value!r} is no {found.typeName()}")
        self._real.setProperty(name, unwrap(value))

    def connect(self, signature, slot):
        if not offers(type(self._real), "signals", signature):
            raise AttributeError(f"{type(self._real).__name__}.{signature} is not in Testing/host/names.py")
        name, _, types = signature[:-1].partition("(")
        count = len(types.split(",")) if types else 0
        if inspect.isfunction(slot) or inspect.ismethod(slot):  # Only these are spared surplus arguments.
            parameters = inspect.signature(slot).parameters.values()
            if not any(each.kind is each.VAR_POSITIONAL for each in parameters):
                count = min(count, len(parameters))
        getattr(self._real, name).connect(lambda *arguments: slot(*wrap(arguments[:count])))
        return True


def _single_shot(milliseconds, slot):
    timer = QtCore.QTimer(QtCore.QCoreApplication.instance(), singleShot=True)
    timer.timeout.connect(slot)
    timer.start(milliseconds)
    timers.add(timer)


class ProxyClass:
    """A class in `qt` or `ctk`: its constructor, enum values and static functions."""

    def __init__(self, name, real):
        self._name, self._real = name, real

    def __call__(self, *arguments):
        if self._name.endswith("Item") and not all(isinstance(each, str) for each in arguments):
            raise TypeError(f"{self._name}{arguments!r} would be blank")
        made = self._real(*map(unwrap, arguments))
        if self._name == "QTimer":
            timers.add(made)
        return Proxy(made)

    def __getattr__(self, name):
        if name not in CLASSES[self._name].statics.split():
            raise AttributeError(f"{self._name}.{name} is not in Testing/host/names.py")
        value = getattr(self._real, name)
        if name == "singleShot":  # As a timer that `settle` waits for.
            return _single_shot
        return positional(value) if callable(value) else wrap(value)
