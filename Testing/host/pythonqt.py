"""PySide6 objects behind a proxy that allows only what Slicer's PythonQt allows.

The names come from a description of Slicer's API. Where PythonQt would convert silently or only print, this raises.
"""

import enum
import inspect
import re
import weakref

from PySide6 import QtCore, QtGui, QtWidgets

PYTHON_TYPES = {"QString": str, "int": int, "bool": bool, "double": (int, float)}
CALLABLE_KINDS = ("slots", "invokables", "decorators")

classes = {}
"""Each class's description by name. `Testing.host.application` fills it."""
timers = weakref.WeakSet()


def lineage(name):
    description = classes.get(name)
    if description:
        yield description
        for base in description["bases"]:
            yield from lineage(base)


def members(class_name, kind, name):
    return [each[kind][name] for each in lineage(class_name) if name in each.get(kind, {})]


def overloads(class_name, name):
    name = name.removesuffix("_")
    return [form for kind in CALLABLE_KINDS for forms in members(class_name, kind, name) for form in forms]


def real_class(name):
    return next(getattr(module, name) for module in (QtCore, QtGui, QtWidgets) if hasattr(module, name))


def wrap(value):
    """What PythonQt would hand to Python. No PySide object gets out."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    if any(base.__module__.startswith("PySide6") for base in type(value).__mro__):
        return Proxy(value)
    return value


def unwrap(value):
    return object.__getattribute__(value, "_real") if isinstance(value, Proxy) else value


def convert(value, cpp_type):
    """An argument for PySide. Raises TypeError where PythonQt would refuse it or change it silently."""
    if cpp_type == "QStringList":
        fits = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    elif "::" in cpp_type and isinstance(value, int):
        owner, name = cpp_type.split("::")
        return (getattr(real_class(owner), name, None) or getattr(real_class(owner), name.removesuffix("s")))(value)
    elif cpp_type.startswith("vtk"):
        fits = value is None or (hasattr(value, "IsA") and value.IsA(cpp_type.rstrip("*")))
    elif cpp_type in PYTHON_TYPES:
        fits = isinstance(value, PYTHON_TYPES[cpp_type])
    elif cpp_type.rstrip("*") in classes:
        fits = isinstance(value, Proxy) or (value is None and cpp_type.endswith("*"))
    else:
        fits = True
    if not fits:
        raise TypeError(f"{value!r} is no {cpp_type}")
    return unwrap(value)


def checked(function, forms, label):
    def call(*arguments):  # PythonQt takes no keywords.
        for form in forms:
            if form["required"] <= len(arguments) <= len(form["args"]):
                try:
                    converted = [convert(*pair) for pair in zip(arguments, form["args"], strict=False)]
                except TypeError:
                    continue
                return wrap(function(*converted))
        raise TypeError(f"{label} has no overload for {arguments!r}")

    return call


def has_signal(class_name, signature):
    name, types = re.fullmatch(r"(\w+)\((.*)\)", signature).groups()
    types = types.split(",") if types else []
    forms = [form for group in members(class_name, "signals", name) for form in group]
    return any(form["args"][: len(types)] == types and len(types) >= form["required"] for form in forms)


class Proxy:
    def __init__(self, real):
        class_name = next((base.__name__ for base in type(real).__mro__ if base.__name__ in classes), None)
        vars(self).update(_real=real, _class=class_name)

    def __eq__(self, other):
        return self._real is unwrap(other)

    def __hash__(self):
        return id(self._real)

    def __getattr__(self, name):
        if members(self._class, "properties", name):
            return wrap(self._real.property(name))
        if name == "name" and isinstance(self._real, QtCore.QObject):
            return self._real.objectName()
        if name == "className":
            return lambda: self._class
        if forms := overloads(self._class, name):
            return checked(getattr(self._real, name), forms, f"{self._class}.{name}")
        raise AttributeError(f"In Slicer, {self._class} has no attribute {name!r}")

    def __setattr__(self, name, value):
        found = members(self._class, "properties", name)
        if not found or "write" not in found[0]:
            raise AttributeError(f"In Slicer, {self._class} has no writable property {name!r}")
        if not self._real.setProperty(name, convert(value, found[0]["type"])):
            raise NotImplementedError(f"The host does not imitate {self._class}.{name}")

    def connect(self, signature, slot):
        if not has_signal(self._class, signature):
            raise AttributeError(f"In Slicer, {self._class} has no signal {signature}")
        name, _, types = signature[:-1].partition("(")
        count = len(types.split(",")) if types else 0
        if inspect.isfunction(slot) or inspect.ismethod(slot):  # Only these are spared surplus arguments.
            parameters = inspect.signature(slot).parameters.values()
            if not any(each.kind is each.VAR_POSITIONAL for each in parameters):
                count = min(count, len(parameters))
        getattr(self._real, name).connect(lambda *arguments: slot(*wrap(arguments[:count])))
        return True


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
        if any(name in values for each in lineage(self._name) for values in each["enums"].values()):
            return wrap(getattr(self._real, name))
        if forms := [form for form in overloads(self._name, name) if form.get("static")]:
            return checked(getattr(self._real, name), forms, f"{self._name}.{name}")
        raise AttributeError(f"In Slicer, {self._name} has no attribute {name!r}")
