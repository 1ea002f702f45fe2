"""From the settings to a platform. A new platform is added here."""

from collections.abc import Callable
from typing import Any

from babyweight.platforms.interface import Platform
from babyweight.settings import Settings


def open_platform(
    settings: Settings, google_clients: Callable[[Settings], Any] | None = None
) -> Platform:
    if settings.platform == "gcp":
        from babyweight.platforms.gcp.clients import Clients
        from babyweight.platforms.gcp.platform import GoogleCloudPlatform

        return GoogleCloudPlatform(settings, (google_clients or Clients)(settings))
    from babyweight.platforms.local.platform import LocalPlatform

    return LocalPlatform(settings)
