"""The shape of matrix.yaml."""

from typing import Annotated

from pydantic import Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator

from repro_matrix.spec.cell import Limits, Resolution
from repro_matrix.spec.device import DeviceModel
from repro_matrix.spec.document import Many, Model, Name, Text, Variables, matching
from repro_matrix.spec.git_source import FOLDER_NAME
from repro_matrix.spec.selector import Selector, Selectors

HIGHEST: Resolution = "highest"
Axis = Annotated[Many[Text], Field(min_length=1)]
AptPackage = Annotated[str, matching(r"[a-z0-9][a-z0-9+.-]+(=[\w.+:~*-]+)?", "a Debian package's name")]
IndexUrl = Annotated[
    str, matching(r"(https?://|\$\{)\S+", "an http(s) address, or a ${VARIABLE} that holds one")
]
Image = Annotated[str, matching(r"[a-zA-Z0-9][\w.:/@-]*", "an image's name")]
Revision = Annotated[str, matching(r"[^-\s\0][^\s\0]*", "a commit, a tag or a branch")]


class RepositoryModel(Model):
    git: Annotated[str, matching(r"[^-\0][^\0]*", "a repository's path or URL")]
    rev: Revision = "HEAD"
    extras: Many[Text] = Field(default_factory=list)
    folder: Annotated[str, matching(FOLDER_NAME, "a folder's name, such as my-repo")] | None = None


class GitProjectModel(RepositoryModel):
    siblings: Many[RepositoryModel] = Field(default_factory=list)
    without: Many[Name] = Field(default_factory=list)


def _project(value: object, _: ValidatorFunctionWrapHandler) -> str | GitProjectModel:
    """Check only the form that was written, so that an error names the right key."""
    if isinstance(value, dict):
        return GitProjectModel.model_validate(value)
    return TypeAdapter(Text).validate_python(value)


class EnvironmentModel(Model):
    python: Axis = Field(default_factory=lambda: ["auto"])
    packages: dict[str, Axis] = Field(default_factory=dict)
    conda: dict[str, Axis] = Field(default_factory=dict)
    requirements: Text | None = None
    index: Many[IndexUrl] = Field(default_factory=list)
    as_of: str | None = None
    resolution: Annotated[Many[Resolution], Field(min_length=1)] = Field(default_factory=lambda: [HIGHEST])
    force: Many[Name] = Field(default_factory=list)
    apt: Many[AptPackage] = Field(default_factory=list)
    base: Image | None = None
    devices: Axis = Field(default_factory=lambda: ["cpu"])
    default: bool = True
    env: Variables = Field(default_factory=dict)
    network: bool = False
    limits: Limits = Field(default_factory=Limits)
    data: dict[Name, Text] = Field(default_factory=dict)
    project: Annotated[Text | GitProjectModel, WrapValidator(_project)] | None = None


class MatrixModel(Model):
    version: str = "1"
    environments: Annotated[dict[Name, EnvironmentModel], Field(min_length=1)]
    devices: dict[Name, DeviceModel] = Field(default_factory=dict)
    exclude: Many[Selector] = Field(default_factory=list)
    profiles: dict[Name, Selectors] = Field(default_factory=dict)
    cases: Axis = Field(default_factory=lambda: ["cases"])
