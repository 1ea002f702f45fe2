"""The names of things in Google Cloud. The defaults are what infra/ and docker/ create."""

from dataclasses import dataclass, field

from babyweight.code_version import code_version
from babyweight.settings.cloud import CloudSettings

CONSOLE = "https://console.cloud.google.com"


@dataclass(frozen=True)
class Names:
    settings: CloudSettings
    code: str = field(default_factory=code_version)

    @property
    def parent(self) -> str:
        return f"projects/{self.settings.project}/locations/{self.settings.region}"

    @property
    def model(self) -> str:
        return f"{self.parent}/models/{self.settings.deployment}"

    @property
    def endpoint(self) -> str:
        return f"{self.parent}/endpoints/{self.settings.deployment}"

    @property
    def ml_image(self) -> str:
        return self.settings.ml_image or self._image("ml")

    @property
    def serving_image(self) -> str:
        return self.settings.serving_image or self._image("serving")

    @property
    def job_account(self) -> str:
        return self.settings.job_account or self.account("jobs")

    def labels(self, **more: str) -> dict[str, str]:
        return {"app": "babyweight", "deployment": self.settings.deployment, **more}

    def label_filter(self, **more: str) -> str:
        return " AND ".join(f'labels.{k}="{v}"' for k, v in self.labels(**more).items())

    def _image(self, role: str) -> str:
        # Tagged with the code's version, so the DAG never runs an image built from other code.
        s = self.settings
        return f"{s.region}-docker.pkg.dev/{s.project}/{s.name}/{role}:{self.code}"

    def account(self, role: str) -> str:
        return f"{self.settings.name}-{role}@{self.settings.project}.iam.gserviceaccount.com"
