"""The platforms. A new one is a module beside this, and an entry here."""

from typing import Any

from tagdrift.sources.layouts import bluesky, facebook, instagram, mastodon, tiktok, weibo, x
from tagdrift.sources.layouts.platform import Layout, Platform, at

# The first that fits is taken.
PLATFORMS: tuple[Platform, ...] = tuple(
    module.PLATFORM for module in (x, bluesky, mastodon, instagram, tiktok, weibo, facebook)
)
_LAYOUTS = [layout for platform in PLATFORMS for layout in platform.layouts]


def layout_of(value: dict[str, Any]) -> Layout | None:
    keys = value.keys()
    for layout in _LAYOUTS:
        if keys >= layout.keys and at(value, *layout.inner) is not None:
            return layout
    return None
