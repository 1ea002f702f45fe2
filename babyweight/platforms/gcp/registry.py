"""One Vertex AI model, with a version for each accepted run."""

import logging

from google.api_core import exceptions
from google.cloud import aiplatform_v1 as api

from babyweight.errors import UserError
from babyweight.platforms.gcp.clients import ONCE, REPEATABLE, Clients, await_operation
from babyweight.platforms.gcp.evaluations import import_evaluation
from babyweight.platforms.gcp.names import Names
from babyweight.runs.home import Home
from babyweight.runs.records.scores import Evaluated
from babyweight.settings import Settings

log = logging.getLogger(__name__)


class ModelRegistry:
    def __init__(self, settings: Settings, clients: Clients, home: Home) -> None:
        self._settings = settings
        self._clients = clients
        self._home = home
        self._names = Names(settings)

    def versions(self) -> list[api.Model]:
        try:
            return list(
                self._clients.models.list_model_versions(name=self._names.model, **REPEATABLE)
            )
        except exceptions.NotFound:
            return []

    def register(self, run: str) -> str:
        """The full name of the run's version. Without `@`, a name means the default version."""
        versions = self.versions()
        for version in versions:
            if _is_of(run, version):
                return self._path(version.version_id)
        request = api.UploadModelRequest(parent=self._names.parent, model=self._describe(run))
        if versions:
            request.parent_model = self._names.model
        else:
            request.model_id = self._settings.deployment
        return self._path(
            await_operation(self._clients.models.upload_model(request, **ONCE)).model_version_id
        )

    def attach_evaluation(self, run: str, version: str) -> None:
        """Import the run's evaluation into the registry. A failure does not stop the release."""
        try:
            scores = Evaluated.load(self._home.run(run))
            import_evaluation(self._clients.models, version, run, scores)
        except (exceptions.GoogleAPIError, UserError) as error:
            log.warning("%s may lack its evaluation in the registry: %s", version, error)

    def make_default(self, version_id: str) -> None:
        self._clients.models.merge_version_aliases(
            name=self._path(version_id), version_aliases=["default"], **REPEATABLE
        )

    def unregister(self, run: str) -> None:
        versions = self.versions()
        for version in versions:
            if not _is_of(run, version):
                continue
            if len(versions) == 1:  # Vertex AI does not delete a model's only version.
                self.delete()
            else:
                name = self._path(version.version_id)
                await_operation(self._clients.models.delete_model_version(name=name, **ONCE))

    def delete(self) -> None:
        await_operation(self._clients.models.delete_model(name=self._names.model, **ONCE))

    def _path(self, version_id: str) -> str:
        return f"{self._names.model}@{version_id}"

    def _describe(self, run: str) -> api.Model:
        scores = Evaluated.load(self._home.run(run))
        rmse, rows = f"{scores.rmse:.4f}", scores.overall.rows
        target = self._home.manifest(run).problem.target
        return api.Model(
            display_name=self._settings.deployment,
            version_description=f"Run {run}: RMSE {target.amount(scores.rmse)} on {rows:,} rows",
            version_aliases=[_alias(run)],
            labels=self._names.labels(run=run, rmse=rmse.replace(".", "_"), eval_rows=str(rows)),
            artifact_uri=str(self._home.registered(run).parent),
            container_spec=api.ModelContainerSpec(
                image_uri=Names(self._settings, self._home.manifest(run).code).serving_image,
                ports=[api.Port(container_port=8080)],
                predict_route="/predict",
                health_route="/health",
            ),
        )


def _alias(run: str) -> str:
    return f"run-{run}"


def _is_of(run: str, version: api.Model) -> bool:
    """Match by alias, as replies merge labels with the model's. Older versions have no alias."""
    described = version.version_description.startswith(f"Run {run}:")
    return described or _alias(run) in version.version_aliases
