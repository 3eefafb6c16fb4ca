"""The workspace as a whole: what it holds, its view, and removing it."""

import os
from collections import Counter
from typing import Any, Unpack

from assay.api.options import Path, ProjectOptions
from assay.api.project import Project
from assay.api.selecting import holding
from assay.files.paths import absolute
from assay.model.problems import AssayError
from assay.project.config import WORKSPACE_NAME
from assay.workspace import wiping
from assay.workspace.collected import read_collected
from assay.workspace.layout import VIEW_NAME
from assay.workspace.selections import read_selection, selection_names
from assay.workspace.store import Store
from assay.workspace.view import ViewSettings, clear_view, refresh_view


def _existing(store: Store | None, project: Project) -> Store:
    if not store:
        raise AssayError("there is no workspace yet", project.workspace, help="`assay run` makes one")
    return store


def info(selection: str | None = None, **options: Unpack[ProjectOptions]) -> dict[str, Any]:
    """Facts about the workspace, or about one selection in it."""
    project = Project(options)
    with project.reading() as existing:
        if selection is not None:
            cases, generation = read_selection(holding(existing, selection), selection)
            listed = [f"{identity[:7]} {case.name}" for identity, case in cases.items()]
            return {"selection": selection, "options": list(generation.options), "cases": listed}
        store = _existing(existing, project)
        collected = read_collected(project.workspace)
        return {
            "root": project.root,
            "workspace": project.workspace,
            "cases": sum(len(specs) for _, specs, _ in store.cached(project.root)),
            "results": dict(Counter("not_run" if x.unfinished else str(x.status) for x in store.latest().values())),
            "selections": selection_names(store),
            "collected": list(collected.outside),
            "options": list(collected.generation.options),
        }


def rebuild_view(settings: ViewSettings, **options: Unpack[ProjectOptions]) -> str:
    """From the latest result of every case. Gives the view's path."""
    project = Project(options)
    with project.reading() as store:
        latest = _existing(store, project).latest().values()
    cases = [last for last in latest if last.directory and os.path.isdir(absolute(last.directory, project.root))]
    try:
        clear_view(project.root)
        refresh_view(project.root, cases, settings)
    except OSError as error:
        raise AssayError(f"cannot be brought up to date: {error.strerror}", VIEW_NAME) from None
    return os.path.join(project.root, VIEW_NAME)


def remove_workspace(path: Path | None = None, **options: Unpack[ProjectOptions]) -> str:
    """`path` is a project root, or its `.assay/`. Gives what was removed."""
    if path is None:
        project = Project(options)
        root, workspace = project.root, project.workspace
    else:
        root = os.path.abspath(path).removesuffix(f"/{WORKSPACE_NAME}")
        workspace = os.path.join(root, WORKSPACE_NAME)
    wiping.remove(workspace, root)
    return workspace
