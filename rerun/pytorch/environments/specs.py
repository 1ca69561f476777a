"""How users write a build of torch. Importing this must stay cheap."""

from ....scrapers.urls import origin


def is_file(spec: str) -> bool:
    return bool(origin(spec)) or spec.endswith((".whl", ".zip"))


def is_range(spec: str) -> bool:
    return ".." in spec and not is_file(spec)
